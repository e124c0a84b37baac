//! Which routes belong to this cluster, and which Node gets the route for a pod CIDR.
//!
//! Routes have no tags, so ownership goes by name and prefix. With `--cluster-cidr=10.244.0.0/16`:
//!
//! | Prefix | Name | The cluster's? |
//! |---|---|---|
//! | `10.244.1.0/24` | `node-1____102441024` | Yes, unless the Nodes lie outside the cluster CIDR |
//! | `10.244.1.0/24` | `to-firewall` or `node-1` | Only if it was seen as a Node's route. It may be a leftover |
//! | `172.16.0.0/24` | `node-1____172160024` | Only if it was seen as a Node's route, or leads to Node `node-1`. It may be a leftover, or another cluster's |
//! | `10.244.0.0/16`, `10.0.0.0/8` or a service tag | `to-firewall` | No |
//!
//! A route of the cluster is deleted when no Node has its prefix. One that may be a leftover stays until a
//! Node needs its prefix; see `cidr_state.rs`.

use std::collections::HashMap;

use azure_cloud::network::Route;
use ipnet::IpNet;

use super::{
    names::{self, RouteNames},
    next_hops::{NextHops, known_addresses},
    seen::SeenRoutes,
    settings::Settings,
};
use crate::{
    cluster::{Listing, NodeInfo},
    nodes::pod_cidrs::check_ranges,
};

pub struct Ownership<'a> {
    nodes: &'a Listing<NodeInfo>,
    /// Empty if the Nodes lie outside `--cluster-cidr`, which may then be another cluster's.
    ranges: &'a [IpNet],
    pub seen: &'a SeenRoutes,
}

impl<'a> Ownership<'a> {
    pub fn new(nodes: &'a Listing<NodeInfo>, seen: &'a SeenRoutes, settings: &'a Settings) -> Self {
        let fits = check_ranges(nodes, &settings.cluster_cidrs, &settings.node_filter).is_ok();
        Self { nodes, ranges: if fits { &settings.cluster_cidrs } else { &[] }, seen }
    }

    pub fn is_cluster_route(&self, route: &Route, hops: &NextHops) -> bool {
        self.is_in_range(route) || self.seen.contains(route) || self.leads_to_namesake(route, hops)
    }

    /// Whether it is named like a Node's route, for a part of the cluster CIDR.
    pub fn is_in_range(&self, route: &Route) -> bool {
        let is_inside = |prefix| self.ranges.iter().any(|range| range.contains(&prefix));
        route.prefix.is_some_and(is_inside) && names::name_ends_with_prefix(route)
    }

    pub fn may_be_leftover(&self, route: &Route) -> bool {
        let is_part = |prefix| self.ranges.iter().any(|range| range.contains(&prefix) && *range != prefix);
        names::name_ends_with_prefix(route) || names::is_old_style(route) && route.prefix.is_some_and(is_part)
    }

    /// True of the old route of a Node that has registered again with another pod CIDR.
    fn leads_to_namesake(&self, route: &Route, hops: &NextHops) -> bool {
        let node = self.nodes.get(names::node_name(route).to_ascii_lowercase().as_str());
        let addresses = node.and_then(|node| known_addresses(hops, node)?.as_ref().ok());
        names::name_ends_with_prefix(route)
            && addresses
                .zip(route.next_hop)
                .is_some_and(|(addresses, next_hop)| addresses.contains(&next_hop))
    }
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
