//! What the route table needs, as a pure function of the Nodes, their next hops and the table.

use std::{collections::HashMap, sync::Arc};

use azure_cloud::{
    family::Family,
    network::{ChildEdit, Route, RouteTableEdit},
    tags::Tags,
};
use ipnet::IpNet;

use super::{
    Settings,
    names::{self, RouteNames},
    next_hops::{Identity, NextHops},
};
use crate::cluster::{Listing, NodeInfo};

#[derive(Debug, Default)]
pub struct Plan {
    /// Nodes whose routes are all in the table.
    pub routed: Vec<Arc<NodeInfo>>,
    /// Nodes that lack a route which no write could give them, and why.
    pub stuck: Vec<(Arc<NodeInfo>, String)>,
    pub changes: Vec<Change>,
    /// Routes to parts of the cluster CIDR that no Node accounts for.
    pub stale: Vec<String>,
    /// Working routes with an old-style name. They are not worth a write of their own.
    renames: ChildEdit<Route>,
}

/// What one Node needs. It goes into a write whole or not at all.
#[derive(Debug)]
pub struct Change {
    pub node: Arc<NodeInfo>,
    pub routes: ChildEdit<Route>,
}

impl Plan {
    /// The write for these of the plan's changes, if one is needed.
    pub fn edit(&self, changes: &[&Change], tags: Option<Tags>) -> Option<RouteTableEdit> {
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

/// Where one pod CIDR of one Node stands.
enum State<'a> {
    Routed {
        legacy: Option<&'a Route>,
    },
    Needs {
        route: Route,
        replacing: Option<&'a Route>,
    },
    Stuck(String),
    /// Azure has not said where the route should lead, so nothing is touched.
    Unknown,
}

struct Planner<'a> {
    settings: &'a Settings,
    hops: &'a NextHops,
    by_prefix: HashMap<IpNet, &'a Route>,
    /// By name in lower case.
    by_name: HashMap<String, &'a Route>,
    /// ARM takes one route for a prefix, even where two Nodes have the same pod CIDR.
    holders: HashMap<IpNet, &'a NodeInfo>,
}

pub fn plan(nodes: &Listing<NodeInfo>, hops: &NextHops, routes: &[Route], settings: &Settings) -> Plan {
    let by_prefix: HashMap<_, _> = routes.iter().filter_map(|route| Some((route.prefix?, route))).collect();
    let mut holders = HashMap::<_, &NodeInfo>::new();
    for (node, block) in nodes.values().flat_map(|node| node.pod_blocks().map(move |block| (&**node, block)))
    {
        let rank = |node: &NodeInfo| {
            (
                !by_prefix.get(&block).is_some_and(|route| RouteNames::of(node, block).include(route)),
                node.created,
            )
        };
        let holder = holders.entry(block).or_insert(node);
        if holder.name != node.name && rank(node) < rank(holder) {
            *holder = node;
        }
    }
    let by_name = routes.iter().map(|route| (route.name.to_ascii_lowercase(), route)).collect();
    let planner = Planner { settings, hops, by_prefix, by_name, holders };
    let mut plan = Plan::default();
    for node in nodes.values().filter(|node| !node.pod_cidrs.is_empty()) {
        if node.is_unmanaged() {
            plan.routed.push(node.clone());
        } else {
            planner.add(node, &mut plan);
        }
    }

    plan.stale =
        routes.iter().filter(|route| planner.is_stale(route)).map(|route| route.name.clone()).collect();
    plan
}

impl<'a> Planner<'a> {
    /// A route for a whole cluster CIDR is an operator's, unless a single Node had all of it.
    fn owns(&self, route: &Route) -> bool {
        let is_part = |range: &IpNet, prefix: IpNet| {
            range.contains(&prefix)
                && (range.prefix_len() < prefix.prefix_len() || names::spells_prefix(route))
        };
        route
            .prefix
            .is_some_and(|prefix| self.settings.cluster_cidrs.iter().any(|range| is_part(range, prefix)))
    }

    fn is_stale(&self, route: &Route) -> bool {
        self.owns(route) && route.prefix.is_some_and(|prefix| !self.holders.contains_key(&prefix))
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

    fn add(&self, node: &Arc<NodeInfo>, plan: &mut Plan) {
        let (mut routes, mut is_routed, mut obstacle) = (ChildEdit::default(), true, None);
        for block in node.pod_blocks() {
            let state = self.state(node, block);
            is_routed &= matches!(state, State::Routed { .. });
            match state {
                State::Routed { legacy: Some(old) } => {
                    plan.renames.remove.push(old.name.clone());
                    plan.renames.put.push(Route { name: self.free_name(node, block), ..old.clone() });
                }
                State::Needs { route, replacing } => {
                    routes.remove.extend(replacing.map(|old| old.name.clone()));
                    routes.put.push(route);
                }
                State::Stuck(reason) => obstacle = Some(format!("No route for {block}: {reason}")),
                State::Routed { legacy: None } | State::Unknown => {}
            }
        }
        plan.routed.extend(is_routed.then(|| node.clone()));
        plan.stuck.extend(obstacle.map(|reason| (node.clone(), reason)));
        plan.changes.extend((!routes.is_empty()).then(|| Change { node: node.clone(), routes }));
    }

    fn state(&self, node: &NodeInfo, block: IpNet) -> State<'a> {
        if let Some(holder) = self.holders.get(&block).filter(|holder| holder.name != node.name) {
            return State::Stuck(format!("Node {} has the same pod CIDR", holder.name));
        }
        let held = self.by_prefix.get(&block).copied();
        let names = RouteNames::of(node, block);
        let own = held.filter(|route| names.include(route));
        let hop = self.hops.get(&node.name).filter(|hop| hop.asked_of == Identity::of(node));
        let legacy = own.filter(|own| names::is_old_style(own) && !names.is_cut());
        let addresses = match (hop.map(|hop| &hop.addresses), own) {
            (Some(Ok(addresses)), _) => addresses,
            (_, Some(own)) if node.internal_ips().any(|address| own.next_hop == Some(address)) => {
                return State::Routed { legacy };
            }
            (Some(Err(reason)), None) => return State::Stuck(reason.clone()),
            _ => return State::Unknown,
        };
        let works =
            held.and_then(|route| route.next_hop).is_some_and(|next_hop| addresses.contains(&next_hop));
        if let Some(foreign) = held.filter(|held| own.is_none() && !self.owns(held)) {
            let reason = format!("route {}, which is not this cluster's, has that prefix", foreign.name);
            return if works { State::Routed { legacy: None } } else { State::Stuck(reason) };
        }
        // Upstream could write no route for so long a name, so an operator may have.
        if works && (own.is_some() || names.is_cut()) {
            return State::Routed { legacy };
        }
        let family = Family::of(block.addr());
        let Some(next_hop) = addresses.iter().copied().find(|address| Family::of(*address) == family) else {
            return State::Stuck(format!("the VM's primary interface has no {family} address"));
        };
        let name = self.free_name(node, block);
        let replacing = held.filter(|held| !held.name.eq_ignore_ascii_case(&name));
        State::Needs { route: Route { name, prefix: Some(block), next_hop: Some(next_hop) }, replacing }
    }
}
