//! Why a Service is not ready or removed yet, and the words in which its owner is told.

use std::fmt;

use azure_cloud::arm::{ArmError, ResourceId};

use super::{Write, private_link::private_link_remedy};

#[derive(Clone, Debug, PartialEq)]
pub enum Blocker {
    /// This passes by itself.
    Waiting(WaitingOn),
    /// This lasts until somebody changes the Service, the config or Azure.
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub enum WaitingOn {
    Finalizer,
    PublicIpCreation(ResourceId),
    LoadBalancerWrite(ResourceId),
    TimedOutWrite(ResourceId),
    Text(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The Service's spec or annotations have this mistake.
    InvalidSpec(String),
    /// `write` is the write's headline.
    WriteFailed {
        write: String,
        error: Box<ArmError>,
    },
    OverLimit {
        write: String,
        limit: String,
    },
    /// Azure takes this change again and again, and never shows it.
    WriteNotKept {
        change: String,
    },
    RepairsBackingOff {
        changes: String,
    },
    /// Why the Lease that AKS shares cannot be taken.
    LockUnavailable(String),
    Text(String),
}

impl Blocker {
    pub(super) fn waiting(text: impl Into<String>) -> Self {
        Self::Waiting(WaitingOn::Text(text.into()))
    }

    pub(super) fn failed(text: impl Into<String>) -> Self {
        Self::Failed(Failure::Text(text.into()))
    }
}

impl Failure {
    pub fn of_write(write: &Write, error: &ArmError) -> Self {
        Self::WriteFailed { write: write.headline(), error: Box::new(error.without_request_id()) }
    }
}

impl fmt::Display for WaitingOn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finalizer => f.write_str("its finalizer"),
            Self::PublicIpCreation(id) => write!(f, "public IP {} to be created", id.name()),
            Self::LoadBalancerWrite(id) => write!(f, "load balancer {} to be written", id.name()),
            Self::TimedOutWrite(id) => {
                write!(f, "a write of {} that timed out and may still land", id.short())
            }
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidSpec(text) | Self::LockUnavailable(text) | Self::Text(text) => f.write_str(text),
            Self::WriteFailed { write, error } => {
                write!(f, "cannot {write}: {error}")?;
                private_link_remedy(error).map_or(Ok(()), |remedy| write!(f, " {remedy}"))
            }
            Self::OverLimit { write, limit } => write!(f, "cannot {write}: {limit}"),
            Self::WriteNotKept { change } => write!(f, "Azure accepts this but does not keep it: {change}"),
            Self::RepairsBackingOff { changes } => write!(
                f,
                "another writer keeps undoing this Service's settings in Azure, so repairs are spaced out: {changes}"
            ),
        }
    }
}
