//! The entries of a Service that is invalid, held back or waiting. It keeps what it has.

use std::{collections::BTreeMap, net::IpAddr};

use azure_cloud::{
    family::Family,
    network::{Protocol, SecurityRule},
};

use super::wants::{Asker, by_protocol, node_ports, opens_any, spec_ports};
use crate::load_balancer::{intent::Goal, plan::Obstacle};

impl Asker<'_, '_> {
    pub fn keep(&mut self, is_changing: &[bool]) {
        let (case, access) = (self.case, self.access);
        let is_stuck = matches!(case.obstacle, Some(Obstacle::Failed(_)))
            && matches!(case.service.goal, Goal::Serve(_) | Goal::Invalid(_))
            && !case.is_being_surveyed;
        // What Azure has just refused must not be asked for again.
        let may_ask = is_stuck && !self.world.memory.held.contains_key(&case.service.uid);
        let fails_closed = is_stuck && access.has_bad_range && !access.rules_disabled;
        if fails_closed && may_ask {
            // Ranges in two places have no one meaning, so such a Service only loses sources.
            let is_ambiguous = access.contradiction.is_some();
            self.fail_closed(is_ambiguous);
            if !is_ambiguous {
                return;
            }
        }

        let has_own_ports =
            case.service.goal == Goal::Foreign || case.rules().any(|rule| rule.frontend_port == 0);
        let ports = if has_own_ports {
            spec_ports(case, false)
        } else {
            by_protocol(case.rules().map(|rule| (rule.protocol, rule.frontend_port)))
        };
        let is_on_nodes = access.on_nodes || case.rules().any(|rule| !rule.floating_ip);
        let (node_ports, nodes) =
            if is_on_nodes { (node_ports(case), self.table.nodes.clone()) } else { Default::default() };
        let mut on_nodes = BTreeMap::new();
        for address in &case.addresses() | &nodes {
            let is_node = nodes.contains(&address);
            let is_shared = self.table.nodes.contains(&address)
                || self.table.holders[&address].iter().any(|&other| is_changing[other]);
            let is_its = |rule: &SecurityRule| {
                !is_shared
                    || opens_any(rule, &node_ports)
                    || (opens_any(rule, &ports) && !is_node)
                    || (!rule.allows && access.deny_all && (!is_node || access.on_nodes))
            };
            let is_allowed = |rule: &SecurityRule| {
                !fails_closed || !rule.allows || rule.sources.iter().all(|source| access.names(source))
            };
            for rule in
                self.table.held_for(address).into_iter().filter(|rule| is_its(rule) && is_allowed(rule))
            {
                self.table.keep(rule, address);
                on_nodes.extend((is_node && may_ask).then_some((&rule.name, (rule, Family::of(address)))));
            }
        }
        on_nodes.into_values().for_each(|(rule, family)| self.follow_pools(rule, family));
    }

    /// Its pools go on following the nodes, and a member that is not opened would pass probes yet drop traffic.
    fn follow_pools(&mut self, rule: &SecurityRule, family: Family) {
        let reports = self.case.rules().filter_map(|rule| self.pools.reports.get(rule.pool.as_ref()?));
        let members = reports
            .flat_map(|report| &report.addresses)
            .copied()
            .filter(|address| Family::of(*address) == family);
        self.table.want(self.position, rule.clone(), members);
    }

    /// Applies the ranges that can be read to whatever the load balancer runs now.
    fn fail_closed(&mut self, only_deny: bool) {
        let mut flows = BTreeMap::<Vec<IpAddr>, Vec<(Protocol, u16)>>::new();
        for rule in self.case.rules() {
            let address = self.world.frontend(&rule.frontend).and_then(|frontend| frontend.private_address());
            match self.live_flow(rule) {
                Some((addresses, port)) => flows.entry(addresses).or_default().push((rule.protocol, port)),
                // An HA ports rule, of which only the listed ports are ever opened.
                None => flows
                    .entry(Vec::from_iter(address))
                    .or_default()
                    .extend(self.case.service.hints.ports.iter().map(|port| (port.protocol, port.number))),
            }
        }
        for (addresses, ports) in flows {
            let destinations =
                addresses.iter().chain(&self.case.service.hints.additional_ips).copied().collect();
            self.open(&by_protocol(ports.into_iter().filter(|_| !only_deny)), &destinations, false);
        }
    }
}
