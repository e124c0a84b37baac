//! The config keys that shape load balancers.

use kube::core::Selector;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sku {
    Basic,
    #[default]
    Standard,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PoolType {
    /// Machines join a pool through their network interfaces.
    #[default]
    NodeIpConfiguration,
    /// A pool lists the addresses of its nodes.
    NodeIp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedProbe {
    pub port: u16,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExtendedLocation {
    pub name: String,
}

/// One item of `multipleStandardLoadBalancerConfigurations`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadBalancerEntry {
    pub name: String,
    pub primary_vm_set: String,
    pub allow_service_placement: bool,
    pub service_label_selector: Option<Selector>,
    pub service_namespace_selector: Option<Selector>,
    pub node_selector: Option<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadBalancerConfig {
    pub sku: Sku,
    /// Replaces the cluster name in the names of load balancers.
    pub name: Option<String>,
    pub resource_group: String,
    pub pool_type: PoolType,
    pub preconfigured_public_pools: bool,
    pub preconfigured_internal_pools: bool,
    pub exclude_control_plane: bool,
    pub disable_outbound_snat: bool,
    pub maximum_rule_count: usize,
    /// Set when `clusterServiceLoadBalancerHealthProbeMode` is `shared`.
    pub shared_probe: Option<SharedProbe>,
    pub mutate_ip_tags: bool,
    pub use_migration_api: bool,
    /// The edge zone, when both of its keys are set.
    pub extended_location: Option<ExtendedLocation>,
    /// Empty unless the SKU is Standard and several load balancers are configured.
    pub entries: Vec<LoadBalancerEntry>,
}
