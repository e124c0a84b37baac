//! Which routes belong to this cluster, and which Node gets the route for a pod CIDR.
//!
//! Routes have no tags, so ownership goes by prefix. With `--cluster-cidr=10.244.0.0/16`:
//!
//! | Prefix | Name | The cluster's? |
//! |---|---|---|
//! | `10.244.1.0/24` | Any | Yes: it is part of the cluster CIDR |
//! | `10.244.0.0/16` | `node-1____102440016` | Yes: one Node had the whole range |
//! | `10.244.0.0/16` | `to-firewall` | No: an operator's route for all pods |
//! | `10.0.0.0/8`, `172.16.0.0/24` or a service tag | Any | No: it is wider than the cluster CIDR, or outside it |
//!
//! A route of the cluster is deleted when no Node has its prefix.

use std::collections::HashMap;

use azure_cloud::network::Route;
use ipnet::IpNet;

use super::{
    names::{self, RouteNames},
    settings::Settings,
};
use crate::cluster::{Listing, NodeInfo};

pub fn is_cluster_route(route: &Route, settings: &Settings) -> bool {
    let Some(prefix) = route.prefix else { return false };
    settings.cluster_cidrs.iter().any(|range| {
        range.contains(&prefix)
            && (range.prefix_len() < prefix.prefix_len() || names::name_ends_with_prefix(route))
    })
}

/// ARM allows one route for a prefix. If two Nodes have the same pod CIDR, the one that the existing route
/// is named for keeps it, and otherwise the older one gets it.
pub fn pod_cidr_owners<'a>(
    nodes: &'a Listing<NodeInfo>,
    by_prefix: &HashMap<IpNet, &Route>,
) -> HashMap<IpNet, &'a NodeInfo> {
    let mut owners = HashMap::<_, &NodeInfo>::new();
    for (node, block) in nodes.values().flat_map(|node| node.pod_blocks().map(move |block| (&**node, block)))
    {
        let rank = |node: &NodeInfo| {
            (
                !by_prefix.get(&block).is_some_and(|route| RouteNames::of(node, block).matches(route)),
                node.created,
            )
        };
        let owner = owners.entry(block).or_insert(node);
        if owner.name != node.name && rank(node) < rank(owner) {
            *owner = node;
        }
    }
    owners
}
