//! What a plan says of one Service.

use std::{collections::BTreeSet, net::IpAddr};

use super::{blocker::Blocker, inputs::UsedResources};
use crate::load_balancer::notice::Notice;

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub state: State,
    /// Beside those that the Service has by itself.
    pub notices: Vec<Notice>,
    pub used_resources: UsedResources,
    /// Ready, and nothing that it gave up is left.
    pub is_settled: bool,
    pub pools_in_sync: bool,
}

impl Outcome {
    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Blocked(Blocker::Waiting(_)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Ready(Vec<IpAddr>),
    Removed,
    Blocked(Blocker),
}

/// Whether a status shows these addresses. Their order is no reason to write it.
pub fn is_published(addresses: &[IpAddr], published: &[IpAddr]) -> bool {
    BTreeSet::from_iter(addresses) == BTreeSet::from_iter(published)
}
