//! A history as plain data. Any step may be left out: one that no longer applies does nothing.

use std::fmt;

pub use super::traits::{Trait, Traits};
use crate::simulator::MachineKind;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub setup: Setup,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Setup {
    pub pools: Pools,
    pub dual_stack: bool,
    pub shared_probe: bool,
    pub config_tags: bool,
    /// A load balancer takes two frontends and three rules.
    pub tight_limits: bool,
    /// Security group writes outlast load balancer writes, which is the rarer order.
    pub slow_security_group: bool,
    pub traits: Traits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pools {
    #[default]
    ByAddress,
    ByInterface,
    SeveralBalancers,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub edit: Edit,
    pub then: Pause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pause {
    Millis(u64),
    /// Until no call is running and none is about to start.
    UntilIdle,
}

/// Services and nodes go by their number.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Create(usize, Vec<Change>),
    Update(usize, Vec<Change>),
    Delete(usize),
    /// Deletes a Service and removes its finalizer by hand.
    ForceDelete(usize),
    AddNode(MachineKind),
    RemoveNode(usize),
    ExcludeNode(usize, bool),
    SetReady(usize, bool),
    SetEndpoints(usize, Vec<usize>),
    Other(OtherWriter),
    Inject(Trouble),
    Stop,
    /// Stops the controller first, if it runs.
    Start,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// A key without its prefix. See `Estate::resolve` for values that start with `@`.
    Set(&'static str, &'static str),
    Unset(&'static str),
    Ports(&'static [(&'static str, i64)]),
    Families(&'static [Family]),
    Local(bool),
    Affinity(bool),
    SourceRanges(&'static str),
    LoadBalancerIp(&'static str),
    IsBalancer(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    V4,
    V6,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OtherWriter {
    AddsSecurityRule,
    /// A rule named like ours, for an address that this cluster does not know.
    AddsOtherClustersRule,
    AddsProbe,
    AddsOutboundRule,
    AddsUnknownField,
    ScalesOut,
    DropsOurRule,
    DropsOurSecurityRule,
    /// Takes the resource lock for five seconds.
    HoldsLock,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trouble {
    pub failure: Failure,
    /// Empty for every method.
    pub method: &'static str,
    pub path: &'static str,
    pub times: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Throttled,
    Unavailable,
    Forbidden,
    Refused,
    LostReply,
    OperationFails,
    OperationRefused,
}

impl History {
    /// Each edit waits for the one before it to be dealt with.
    pub fn unhurried(setup: Setup, edits: impl IntoIterator<Item = Edit>) -> Self {
        Self { setup, steps: edits.into_iter().map(|edit| Step { edit, then: Pause::UntilIdle }).collect() }
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.setup)?;
        self.steps.iter().try_for_each(|step| writeln!(f, "  {:?}, then {:?}", step.edit, step.then))
    }
}

impl Family {
    pub fn of(address: std::net::IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }
}
