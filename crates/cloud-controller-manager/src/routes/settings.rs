//! The settings of the route controller.

use std::time::Duration;

use ipnet::IpNet;
use kube::core::Selector;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Routes to parts of these ranges are ours if they are named like a Node's.
    pub cluster_cidrs: Vec<IpNet>,
    /// `--route-reconciliation-period`: how often the table is read for other people's changes.
    pub period: Duration,
    /// Nodes outside it are routed where possible, but never marked as unavailable: they may have no VM.
    pub node_filter: Selector,
}
