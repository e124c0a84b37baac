//! The read-only state that drift detection and scheduling consult while they choose writes.

use std::time::Instant;

use super::{
    azure_cache::AzureCache, cluster_tracker::ClusterTracker, in_flight::InFlight,
    quarantine::BatchQuarantine, retries::Retries,
};
use crate::load_balancer::snapshot::Tick;

pub struct View<'a> {
    pub tracker: &'a ClusterTracker,
    pub azure: &'a AzureCache,
    pub in_flight: &'a InFlight,
    pub retries: &'a Retries,
    pub quarantine: &'a BatchQuarantine,
    pub tick: Tick,
    pub now: Instant,
}
