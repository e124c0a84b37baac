//! The nodes that pools of addresses choose from, worked out once for all pools.

use std::net::IpAddr;

use azure_cloud::family::Family;

use super::spread::{self, Home};
use crate::{
    cluster::NodeInfo,
    load_balancer::plan::{KnownNode, known_node::NodeRole, world::World},
};

pub struct Member<'a> {
    pub node: &'a NodeInfo,
    pub role: NodeRole,
    pub had_role_at_start: bool,
    /// Whether its provider ID names an Azure VM.
    pub is_azure_vm: bool,
    /// Only with several load balancers, and only for a node that a cluster pool may hold.
    pub home: Option<Home>,
    ipv4: Option<IpAddr>,
    ipv6: Option<IpAddr>,
}

impl Member<'_> {
    pub fn address(&self, family: Family) -> Option<IpAddr> {
        if family == Family::V4 { self.ipv4 } else { self.ipv6 }
    }
}

/// Every Node, in the order of their names.
pub struct Roster<'a>(pub Vec<Member<'a>>);

impl<'a> Roster<'a> {
    pub fn of(world: &World<'a>) -> Self {
        let nodes = || world.cluster.nodes.values().filter(|known| !known.is_deleted);
        let needs_home = |known: &KnownNode| match known.role {
            NodeRole::Worker | NodeRole::Unmanaged => true,
            NodeRole::ControlPlane => !world.config.load_balancer.exclude_control_plane,
            NodeRole::Excluded => false,
        };
        let assign = || spread::homes(world, &Vec::from_iter(nodes().filter(|known| needs_home(known))));
        let mut homes = world.has_several_balancers().then(assign).into_iter().flatten();
        let member = |known: &'a KnownNode| {
            let [ipv4, ipv6] = Family::BOTH.map(|family| known.internal_ip(family));
            let home = if needs_home(known) { homes.next() } else { None };
            Member {
                node: &known.node,
                role: known.role,
                had_role_at_start: known.had_role_at_start,
                is_azure_vm: known.vm.is_some(),
                home,
                ipv4,
                ipv6,
            }
        };
        Self(nodes().map(member).collect())
    }

    pub fn named(&self, name: &str) -> Option<&Member<'a>> {
        self.0.binary_search_by_key(&name, |member| &member.node.name).ok().map(|at| &self.0[at])
    }
}
