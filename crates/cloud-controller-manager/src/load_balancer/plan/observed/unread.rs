//! A read that is pending or has failed, and what that means for a Service.

use azure_cloud::arm::{ArmError, ErrorKind};

use crate::load_balancer::{
    plan::blocker::{Blocker, Failure, WaitingOn},
    snapshot::{Query, is_missing},
};

/// Why the result of a query cannot be relied on.
#[derive(Clone, Debug)]
pub enum Unread<'a> {
    Pending,
    Failed(Query, &'a ArmError),
}

impl Unread<'_> {
    /// Azure says that there is no such thing.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Failed(_, error) if is_missing(error))
    }

    pub fn is_throttled(&self) -> bool {
        matches!(self, Self::Failed(_, error) if error.kind == ErrorKind::Throttled)
    }

    /// Missing, forbidden or misspelt, so that nothing of ours can have been put there.
    pub fn is_out_of_reach(&self) -> bool {
        let Self::Failed(_, error) = self else { return false };
        is_missing(error) || error.status == Some(403) || error.kind == ErrorKind::Refused
    }
}

impl From<Unread<'_>> for Blocker {
    fn from(unread: Unread<'_>) -> Self {
        let Unread::Failed(query, error) = unread else { return WaitingOn::AzureRead.into() };
        Self::Failed(match query {
            Query::Zones => Failure::ZonesUnreadable { error: error.to_string() },
            Query::Namespace(name) => {
                Failure::NamespaceUnreadable { name: name.to_string(), error: error.to_string() }
            }
            Query::List(id) | Query::Get(id) => {
                Failure::ResourceUnreadable { id, error: error.without_request_id().to_string() }
            }
        })
    }
}
