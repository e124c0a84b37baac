//! What the route table needs, as a pure function of the Nodes, their next hops and the table.
//!
//! `cidr_state.rs` judges each pod CIDR, and `ownership.rs` the routes that no Node needs.

use std::{collections::HashMap, sync::Arc};

use azure_cloud::{
    network::{ChildEdit, Route, RouteTableEdit},
    tags::Tags,
};
use ipnet::IpNet;

use super::{
    cidr_state::{CidrState, Evidence},
    names::{self, RouteNames},
    next_hops::NextHops,
    ownership::{Ownership, pod_cidr_owners},
    seen::SeenRoutes,
    settings::Settings,
};
use crate::cluster::{Listing, NodeInfo};

#[derive(Debug, Default)]
pub struct Plan {
    /// Nodes whose routes are all in the table.
    pub routed: Vec<Arc<NodeInfo>>,
    /// Nodes that lack a route which no write could give them, and why.
    pub unroutable: Vec<(Arc<NodeInfo>, String)>,
    /// The routes of Nodes that an operator has pointed elsewhere.
    pub redirected: Vec<(Arc<NodeInfo>, Route)>,
    pub changes: Vec<NodeChange>,
    /// The routes that a provider wrote and a Node now has, each with whether it leads to that Node.
    pub in_use: Vec<(Route, bool)>,
    /// The nodes' subnets may change what becomes of some route.
    pub needs_subnets: bool,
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

struct Planner<'a> {
    evidence: Evidence<'a>,
    by_prefix: HashMap<IpNet, &'a Route>,
    /// By name in lower case.
    by_name: HashMap<String, &'a Route>,
    /// The Node that gets the route for each pod CIDR.
    owners: HashMap<IpNet, &'a NodeInfo>,
}

pub fn plan(
    nodes: &Listing<NodeInfo>,
    hops: &NextHops,
    routes: &[Route],
    subnets: &[IpNet],
    seen: &SeenRoutes,
    settings: &Settings,
) -> Plan {
    let by_prefix: HashMap<_, _> = routes.iter().filter_map(|route| Some((route.prefix?, route))).collect();
    let owners = pod_cidr_owners(nodes, &by_prefix);
    let by_name = routes.iter().map(|route| (route.name.to_ascii_lowercase(), route)).collect();
    let evidence = Evidence { hops, subnets, ownership: Ownership::new(nodes, seen, settings) };
    let planner = Planner { evidence, by_prefix, by_name, owners };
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

impl Planner<'_> {
    fn is_stale(&self, route: &Route) -> bool {
        route.prefix.is_some_and(|prefix| !self.owners.contains_key(&prefix))
            && self.evidence.ownership.is_cluster_route(route, self.evidence.hops)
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
            let (existing, names) = (self.by_prefix.get(&block).copied(), RouteNames::of(node, block));
            let state = match self.owners.get(&block).filter(|owner| owner.name != node.name) {
                Some(owner) => CidrState::Unroutable(format!("Node {} has the same pod CIDR", owner.name)),
                None => self.evidence.state(node, block, existing),
            };
            let works = matches!(state, CidrState::Routed(_));
            let in_use =
                existing.filter(|route| names.matches(route) || works && names::name_ends_with_prefix(route));
            plan.in_use.extend(in_use.map(|route| (route.clone(), works)));
            is_routed &= works || matches!(state, CidrState::Redirected(_));
            match state {
                CidrState::Routed(old)
                    if names.matches(old) && names::is_old_style(old) && !names.is_shortened() =>
                {
                    plan.renames.remove.push(old.name.clone());
                    plan.renames.put.push(Route { name: self.free_name(node, block), ..old.clone() });
                }
                CidrState::Redirected(route) => {
                    plan.needs_subnets |= route.next_hop.is_some();
                    plan.redirected.push((node.clone(), route.clone()));
                }
                CidrState::NeedsRoute { next_hop } => {
                    let name = self.free_name(node, block);
                    let replaced = existing.filter(|old| !old.name.eq_ignore_ascii_case(&name));
                    routes.remove.extend(replaced.map(|old| old.name.clone()));
                    routes.put.push(Route { name, prefix: Some(block), next_hop: Some(next_hop) });
                }
                CidrState::Taken(route) => {
                    plan.needs_subnets |=
                        route.next_hop.is_some() && self.evidence.ownership.may_be_leftover(route);
                    failure = Some(format!(
                        "No route for {block}: route {}, which is not this cluster's, has that prefix",
                        route.name
                    ));
                }
                CidrState::Unroutable(reason) => failure = Some(format!("No route for {block}: {reason}")),
                CidrState::AwaitsSubnet => plan.needs_subnets = true,
                CidrState::Routed(_) | CidrState::AwaitsVm => {}
            }
        }
        plan.routed.extend(is_routed.then(|| node.clone()));
        plan.unroutable.extend(failure.map(|reason| (node.clone(), reason)));
        plan.changes.extend((!routes.is_empty()).then(|| NodeChange { node: node.clone(), routes }));
    }
}
