//! Two clusters of one name share their pools, so a member that is no Node of ours reveals the other cluster.

use std::collections::HashSet;

use azure_cloud::{arm::ResourceId, network::Pool};

use crate::load_balancer::{
    plan::observed::{Observed, is_cluster_pool},
    snapshot::TypedResource,
};

pub const REASON: &str =
    "the cluster's pool has members that are not its Nodes, so another cluster may share its name";

fn cluster_pools<'w>(observed: &'w Observed<'_>) -> impl Iterator<Item = &'w Pool> {
    let load_balancers =
        observed.load_balancers.iter().filter(|load_balancer| observed.is_named_ours(load_balancer));
    load_balancers
        .flat_map(|load_balancer| &load_balancer.pools)
        .filter(|pool| is_cluster_pool(observed, &pool.id))
}

/// Our own next write of the pool removes them, so this is asked throughout the grace period.
pub fn are_listed_by_address(observed: &Observed<'_>) -> bool {
    let ours: HashSet<_> = observed.cluster.nodes.values().flat_map(|known| &known.internal_ips).collect();
    cluster_pools(observed).flat_map(|pool| &pool.addresses).any(|entry| !ours.contains(&entry.ip))
}

/// Every scale-out looks like this for some minutes, so it must not restart the grace period.
pub fn are_listed_by_interface(observed: &Observed<'_>) -> bool {
    let member_of = |id: &ResourceId| match observed.azure.cached(id).and_then(TypedResource::vm) {
        Some(vm) if id.is_top_level() => vm.primary_interface.clone(),
        _ => Some(id.clone()),
    };
    let ours: HashSet<_> =
        observed.cluster.nodes.values().filter_map(|known| member_of(known.vm.as_ref()?)).collect();
    let mut interfaces =
        cluster_pools(observed).flat_map(|pool| &pool.interface_members).map(ResourceId::parent);
    interfaces.any(|interface| !ours.contains(&interface) && !ours.contains(&interface.parent()))
}
