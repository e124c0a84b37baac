//! Which nodes a pool of addresses should list.
//!
//! | Node | Cluster pool | Pool of a Local Service that has an endpoint on it |
//! |---|---|---|
//! | Worker | Joins | Joins |
//! | Control plane | Leaves, unless the config lets it in | Stays, or joins if the config lets it in |
//! | Unmanaged | Leaves, unless it was so at the start | Stays |
//! | Excluded | Leaves | Leaves |
//!
//! Where that would leave traffic with nowhere to go, the pool falls back on more nodes.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    net::IpAddr,
};

use super::{
    Report, Wanted,
    roster::{Member, Roster},
    spread::Home,
};
use crate::load_balancer::{
    notice::Notice,
    plan::{known_node::NodeRole, world::World},
};

/// A node with its address in the pool's family.
type Backend<'r, 'a> = (IpAddr, &'r Member<'a>);

pub struct Selection<'s, 'a> {
    pub world: &'s World<'a>,
    pub wanted: &'s Wanted<'a>,
    pub roster: &'s Roster<'a>,
    /// What the pool lists now.
    pub listed: &'s HashSet<IpAddr>,
}

impl<'s, 'a> Selection<'s, 'a> {
    /// The addresses that the pool should have, each with its node's name.
    pub fn members(&self, report: &mut Report) -> BTreeMap<IpAddr, &'a str> {
        let backends = match self.endpoint_hosts() {
            Some(hosts) => self.for_endpoints(hosts),
            None => self.for_cluster(report),
        };
        // Of two Nodes with one address, the first names the entry.
        backends.into_iter().rev().map(|(ip, member)| (ip, member.node.name.as_str())).collect()
    }

    /// The nodes of a Local Service's endpoints. `None` while it has no slice, when every node may be one.
    fn endpoint_hosts(&self) -> Option<Vec<Backend<'s, 'a>>> {
        let slices = self.wanted.local_to.iter().map(|key| self.world.cluster.endpoints.get(key));
        let slices = slices.collect::<Option<Vec<_>>>().filter(|slices| !slices.is_empty())?;
        let names: BTreeSet<_> = slices.into_iter().flatten().collect();
        Some(names.into_iter().filter_map(|name| self.backend(self.roster.named(name)?)).collect())
    }

    fn backend(&self, member: &'s Member<'a>) -> Option<Backend<'s, 'a>> {
        Some((member.address(self.wanted.family)?, member))
    }

    fn all_nodes(&self) -> impl Iterator<Item = Backend<'s, 'a>> {
        self.roster.0.iter().filter_map(|member| self.backend(member))
    }

    /// Upstream leaves the control plane out whatever the config says, and a pool that it filled stays so
    /// until the control plane gains a node.
    fn admits_control_plane(&self) -> bool {
        let lists =
            |role| self.all_nodes().any(|(ip, member)| member.role == role && self.listed.contains(&ip));
        let is_new = |member: &Member<'_>| member.role == NodeRole::ControlPlane && !member.had_role_at_start;
        !self.world.config.load_balancer.exclude_control_plane
            && (lists(NodeRole::ControlPlane) || !lists(NodeRole::Worker) || self.roster.0.iter().any(is_new))
    }

    fn for_endpoints(&self, hosts: Vec<Backend<'s, 'a>>) -> Vec<Backend<'s, 'a>> {
        let has_control_plane = hosts.iter().any(|(_, member)| member.role == NodeRole::ControlPlane);
        let admits_control_plane = has_control_plane && self.admits_control_plane();
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            hosts.into_iter().partition(|(ip, member)| match member.role {
                NodeRole::Worker => true,
                NodeRole::ControlPlane => admits_control_plane || self.listed.contains(ip),
                NodeRole::Unmanaged => self.listed.contains(ip),
                NodeRole::Excluded => false,
            });
        let is_ready = |(_, member): &Backend<'_, '_>| {
            let unready = |key| self.world.cluster.unready_endpoint_nodes.get(key);
            self.wanted
                .local_to
                .iter()
                .any(|key| unready(key).is_none_or(|hosts| !hosts.contains(&member.node.name)))
        };
        // Only these nodes answer for the Service, so leaving them all out would be an outage.
        if !members.iter().any(is_ready) {
            others.retain(|other| is_reachable(other.1) && (members.is_empty() || is_ready(other)));
            members.extend(others);
        }
        members
    }

    fn for_cluster(&self, report: &mut Report) -> Vec<Backend<'s, 'a>> {
        let admits_control_plane = self.admits_control_plane();
        let is_usable = |(ip, member): &Backend<'_, '_>| match member.role {
            NodeRole::Worker => true,
            NodeRole::ControlPlane => admits_control_plane,
            NodeRole::Unmanaged => member.had_role_at_start && self.listed.contains(ip),
            NodeRole::Excluded => false,
        };
        let entry = self.entry();
        let is_managed = |(_, member): &Backend<'_, '_>| member.role != NodeRole::Unmanaged;
        let mut assigned: Vec<_> = self
            .all_nodes()
            .filter(is_usable)
            .filter(|backend| self.is_assigned(backend, entry, report))
            .collect();
        let is_undecided = || self.roster.0.iter().any(|member| member.home == Some(Home::Unread));
        if assigned.iter().any(is_managed) || is_undecided() {
            // A node that has just registered answers no probe yet, so those that it replaces wait for it.
            if !assigned.iter().any(|(_, member)| member.node.ready) {
                let serving =
                    self.all_nodes().filter(|(ip, member)| member.node.ready && self.listed.contains(ip));
                assigned.extend(serving.filter(|backend| is_usable(backend) || !is_managed(backend)));
            }
            return assigned;
        }

        let mut usable: Vec<_> = self.all_nodes().filter(is_usable).collect();
        if !self.carries_traffic() {
            usable.retain(|(ip, _)| self.listed.contains(ip));
        } else if usable.iter().any(is_managed) {
            report.notices.push(self.fallback_notice());
        } else {
            let unmanaged =
                self.all_nodes().filter(|backend| !is_managed(backend) && is_reachable(backend.1));
            usable.extend(unmanaged);
        }
        usable
    }

    /// With several load balancers, the index of the configuration whose cluster pool this is.
    fn entry(&self) -> Option<usize> {
        let stem = self.world.stem_of(&self.wanted.id.top());
        let mut entries = self.world.config.load_balancer.entries.iter();
        entries
            .position(|entry| entry.name.eq_ignore_ascii_case(&stem))
            .filter(|_| self.wanted.local_to.is_empty())
    }

    fn is_assigned(&self, (ip, member): &Backend<'_, '_>, entry: Option<usize>, report: &mut Report) -> bool {
        match member.home.zip(entry) {
            None => true,
            Some((Home::Entry(home), entry)) => home == entry,
            Some((Home::Undecided, _)) => self.listed.contains(ip),
            Some((Home::Unread | Home::Unreadable, _)) => {
                report.is_in_step = false;
                self.listed.contains(ip)
            }
            Some((Home::Nowhere, _)) => {
                if report.notices.is_empty() {
                    let message = format!(
                        "no load balancer that exists may hold node {}: see the nodeSelectors in the cloud config",
                        member.node.name
                    );
                    report.notices.push(Notice::warning("FailedToFindLoadBalancerForNode", message));
                }
                false
            }
        }
    }

    /// A paused Service and an orphan are no pool's users, but their rules still send traffic.
    fn carries_traffic(&self) -> bool {
        let (id, balancer) = (&self.wanted.id, self.world.balancer(&self.wanted.id.top()));
        !self.wanted.users.is_empty()
            || balancer
                .is_some_and(|balancer| balancer.rules.iter().any(|rule| rule.pool.as_ref() == Some(id)))
    }

    fn fallback_notice(&self) -> Notice {
        let message = format!(
            "no node is assigned to load balancer {}, so it uses the nodes of the others: \
             see its primaryVMSet and nodeSelector in the cloud config",
            self.wanted.id.top().name()
        );
        Notice::warning("BackendPoolFallback", message)
    }
}

fn is_reachable(member: &Member<'_>) -> bool {
    member.is_azure_vm || !member.node.is_unmanaged()
}
