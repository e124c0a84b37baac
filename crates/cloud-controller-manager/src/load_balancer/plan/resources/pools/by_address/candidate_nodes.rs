//! The nodes that pools of addresses choose from, worked out once for all pools.

use std::net::IpAddr;

use azure_cloud::family::Family;

use super::assignment::{Assignment, assign_nodes};
use crate::{
    cluster::NodeInfo,
    load_balancer::plan::{
        known_node::{KnownNode, NodeRole},
        observed::Observed,
    },
};

pub struct CandidateNode<'a> {
    pub info: &'a NodeInfo,
    pub role: NodeRole,
    pub had_role_at_start: bool,
    /// Whether its provider ID names an Azure VM.
    pub is_azure_vm: bool,
    /// Only with several load balancers, and only for a node that a cluster pool may list.
    pub assignment: Option<Assignment>,
    ipv4: Option<IpAddr>,
    ipv6: Option<IpAddr>,
}

impl CandidateNode<'_> {
    pub fn address(&self, family: Family) -> Option<IpAddr> {
        if family == Family::V4 { self.ipv4 } else { self.ipv6 }
    }
}

/// Every Node, in the order of their names.
pub struct CandidateNodes<'a>(pub Vec<CandidateNode<'a>>);

impl<'a> CandidateNodes<'a> {
    pub fn of(observed: &Observed<'a>) -> Self {
        let nodes = || observed.cluster.nodes.values().filter(|known| !known.is_deleted);
        let needs_assignment = |known: &KnownNode| match known.role {
            NodeRole::Worker | NodeRole::Unmanaged => true,
            NodeRole::ControlPlane => !observed.config.load_balancer.exclude_control_plane,
            NodeRole::Excluded => false,
        };
        let assign =
            || assign_nodes(observed, &Vec::from_iter(nodes().filter(|known| needs_assignment(known))));
        let mut assignments = observed.has_multiple_load_balancers().then(assign).into_iter().flatten();
        let candidate = |known: &'a KnownNode| {
            let [ipv4, ipv6] = Family::BOTH.map(|family| known.internal_ip(family));
            let assignment = if needs_assignment(known) { assignments.next() } else { None };
            CandidateNode {
                info: &known.node,
                role: known.role,
                had_role_at_start: known.had_role_at_start,
                is_azure_vm: known.vm.is_some(),
                assignment,
                ipv4,
                ipv6,
            }
        };
        Self(nodes().map(candidate).collect())
    }

    pub fn named(&self, name: &str) -> Option<&CandidateNode<'a>> {
        self.0.binary_search_by_key(&name, |candidate| &candidate.info.name).ok().map(|index| &self.0[index])
    }
}
