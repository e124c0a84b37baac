//! What the route table needs, as a pure function of the Nodes, their next hops and the table.
//!
//! For each pod CIDR of a managed Node, the first row that fits applies. A route "works" if it leads to an
//! address of the Node's VM.
//!
//! | The VM's addresses | The route for that prefix | Result |
//! |---|---|---|
//! | Any | Another Node owns the same pod CIDR | Unroutable |
//! | Not known | Is named for the Node, and leads to one of its internal IPs | Routed |
//! | The read failed | Is missing, or is not named for the Node | Unroutable |
//! | Not known | Any other | Left alone |
//! | Known | Is not named for the Node, and is not the cluster's (see `ownership.rs`) | Routed if it works, else unroutable |
//! | Known | Works, and is named for the Node or the Node's name is too long for a route | Routed |
//! | Known, none in the CIDR's family | Any other | Unroutable |
//! | Known | Any other, or missing | Written |

use std::{collections::HashMap, sync::Arc};

use azure_cloud::{
    family::Family,
    network::{ChildEdit, Route, RouteTableEdit},
    tags::Tags,
};
use ipnet::IpNet;

use super::{
    names::{self, RouteNames},
    next_hops::{NextHops, NodeIdentity},
    ownership::{is_cluster_route, pod_cidr_owners},
    settings::Settings,
};
use crate::cluster::{Listing, NodeInfo};

#[derive(Debug, Default)]
pub struct Plan {
    /// Nodes whose routes are all in the table.
    pub routed: Vec<Arc<NodeInfo>>,
    /// Nodes that lack a route which no write could give them, and why.
    pub unroutable: Vec<(Arc<NodeInfo>, String)>,
    pub changes: Vec<NodeChange>,
    /// The names of the cluster's routes that belong to no Node.
    pub stale: Vec<String>,
    /// Working routes with an old-style name. They are not worth a write of their own.
    renames: ChildEdit<Route>,
}

/// What one Node needs. It goes into a write whole or not at all.
#[derive(Debug)]
pub struct NodeChange {
    pub node: Arc<NodeInfo>,
    pub routes: ChildEdit<Route>,
}

impl Plan {
    /// The write for a batch of the changes, if one is needed. It also removes stale routes and renames old
    /// ones.
    pub fn edit(&self, changes: &[&NodeChange], tags: Option<Tags>) -> Option<RouteTableEdit> {
        let mut edit =
            RouteTableEdit { routes: ChildEdit { put: Vec::new(), remove: self.stale.clone() }, tags };
        if edit.is_empty() && changes.is_empty() {
            return None;
        }
        for routes in changes.iter().map(|change| &change.routes).chain([&self.renames]) {
            edit.routes.put.extend_from_slice(&routes.put);
            edit.routes.remove.extend_from_slice(&routes.remove);
        }
        Some(edit)
    }
}

/// The state of one pod CIDR of one Node.
enum CidrState<'a> {
    Routed {
        legacy: Option<&'a Route>,
    },
    NeedsRoute {
        route: Route,
        replacing: Option<&'a Route>,
    },
    Unroutable(String),
    /// Azure has not said where the route should lead, so nothing is touched.
    Unknown,
}

struct Planner<'a> {
    settings: &'a Settings,
    hops: &'a NextHops,
    by_prefix: HashMap<IpNet, &'a Route>,
    /// By name in lower case.
    by_name: HashMap<String, &'a Route>,
    /// The Node that gets the route for each pod CIDR.
    owners: HashMap<IpNet, &'a NodeInfo>,
}

pub fn plan(nodes: &Listing<NodeInfo>, hops: &NextHops, routes: &[Route], settings: &Settings) -> Plan {
    let by_prefix: HashMap<_, _> = routes.iter().filter_map(|route| Some((route.prefix?, route))).collect();
    let owners = pod_cidr_owners(nodes, &by_prefix);
    let by_name = routes.iter().map(|route| (route.name.to_ascii_lowercase(), route)).collect();
    let planner = Planner { settings, hops, by_prefix, by_name, owners };
    let mut plan = Plan::default();
    for node in nodes.values().filter(|node| !node.pod_cidrs.is_empty()) {
        if node.is_unmanaged() {
            plan.routed.push(node.clone());
        } else {
            planner.add_node(node, &mut plan);
        }
    }

    plan.stale =
        routes.iter().filter(|route| planner.is_stale(route)).map(|route| route.name.clone()).collect();
    plan
}

impl<'a> Planner<'a> {
    fn is_stale(&self, route: &Route) -> bool {
        is_cluster_route(route, self.settings)
            && route.prefix.is_some_and(|prefix| !self.owners.contains_key(&prefix))
    }

    /// A write replaces the route of the same name, and two prefixes can be spelled alike.
    fn free_name(&self, node: &NodeInfo, block: IpNet) -> String {
        let names = RouteNames::of(node, block);
        let usual = names.usual();
        match self.by_name.get(&usual.to_ascii_lowercase()) {
            Some(other) if other.prefix != Some(block) && !self.is_stale(other) => names.fallback(),
            _ => usual,
        }
    }

    fn add_node(&self, node: &Arc<NodeInfo>, plan: &mut Plan) {
        let (mut routes, mut is_routed, mut failure) = (ChildEdit::default(), true, None);
        for block in node.pod_blocks() {
            let state = self.state(node, block);
            is_routed &= matches!(state, CidrState::Routed { .. });
            match state {
                CidrState::Routed { legacy: Some(old) } => {
                    plan.renames.remove.push(old.name.clone());
                    plan.renames.put.push(Route { name: self.free_name(node, block), ..old.clone() });
                }
                CidrState::NeedsRoute { route, replacing } => {
                    routes.remove.extend(replacing.map(|old| old.name.clone()));
                    routes.put.push(route);
                }
                CidrState::Unroutable(reason) => failure = Some(format!("No route for {block}: {reason}")),
                CidrState::Routed { legacy: None } | CidrState::Unknown => {}
            }
        }
        plan.routed.extend(is_routed.then(|| node.clone()));
        plan.unroutable.extend(failure.map(|reason| (node.clone(), reason)));
        plan.changes.extend((!routes.is_empty()).then(|| NodeChange { node: node.clone(), routes }));
    }

    fn state(&self, node: &NodeInfo, block: IpNet) -> CidrState<'a> {
        if let Some(owner) = self.owners.get(&block).filter(|owner| owner.name != node.name) {
            return CidrState::Unroutable(format!("Node {} has the same pod CIDR", owner.name));
        }
        let existing = self.by_prefix.get(&block).copied();
        let names = RouteNames::of(node, block);
        let own = existing.filter(|route| names.matches(route));
        let hop = self.hops.get(&node.name).filter(|hop| hop.identity == NodeIdentity::of(node));
        let legacy = own.filter(|own| names::is_old_style(own) && !names.is_shortened());
        let addresses = match (hop.map(|hop| &hop.addresses), own) {
            (Some(Ok(addresses)), _) => addresses,
            (_, Some(own)) if node.internal_ips().any(|address| own.next_hop == Some(address)) => {
                return CidrState::Routed { legacy };
            }
            (Some(Err(reason)), None) => return CidrState::Unroutable(reason.clone()),
            _ => return CidrState::Unknown,
        };
        let works =
            existing.and_then(|route| route.next_hop).is_some_and(|next_hop| addresses.contains(&next_hop));
        if let Some(foreign) =
            existing.filter(|existing| own.is_none() && !is_cluster_route(existing, self.settings))
        {
            let reason = format!("route {}, which is not this cluster's, has that prefix", foreign.name);
            return if works { CidrState::Routed { legacy: None } } else { CidrState::Unroutable(reason) };
        }
        // Upstream cannot write a route for so long a Node name, so an operator may have written this one.
        if works && (own.is_some() || names.is_shortened()) {
            return CidrState::Routed { legacy };
        }
        let family = Family::of(block.addr());
        let Some(next_hop) = addresses.iter().copied().find(|address| Family::of(*address) == family) else {
            return CidrState::Unroutable(format!("the VM's primary interface has no {family} address"));
        };
        let name = self.free_name(node, block);
        let replacing = existing.filter(|existing| !existing.name.eq_ignore_ascii_case(&name));
        CidrState::NeedsRoute {
            route: Route { name, prefix: Some(block), next_hop: Some(next_hop) },
            replacing,
        }
    }
}
