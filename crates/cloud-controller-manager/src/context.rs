//! What a controller is given to work with.

use std::sync::Arc;

use azure_cloud::{arm::ArmClient, compute::Machines, config::CloudConfig};

use crate::{
    cluster::{NodeInfo, Watched},
    progress::Progress,
};

#[derive(Clone)]
pub struct Context {
    pub config: Arc<CloudConfig>,
    pub arm: ArmClient,
    /// Shared, so that the controllers together stay within the quota of each list.
    pub machines: Arc<Machines>,
    pub cluster_name: String,
    /// Acts as this controller.
    pub kube: kube::Client,
    /// Acts as the provider, for the resource lock and the out-of-service taint.
    pub provider_kube: kube::Client,
    /// Acts as the process, for watches.
    pub watch_kube: kube::Client,
    /// Every Node, from one watch that all controllers share.
    pub nodes: Watched<NodeInfo>,
    pub progress: Progress,
}
