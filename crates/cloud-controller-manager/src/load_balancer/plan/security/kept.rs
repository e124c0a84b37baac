//! The entries of a Service that is invalid, held back or waiting. It keeps what it has.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use azure_cloud::{
    family::Family,
    network::{Protocol, SecurityRule},
};
use ipnet::IpNet;

use super::{
    rules,
    wants::{Asker, by_protocol, is_anothers, is_unproven, node_ports, opens_any, spec_ports},
};
use crate::load_balancer::{
    intent::Goal,
    plan::{Blocker, Quarantine, case::Case},
};

impl Asker<'_, '_> {
    pub fn keep(&mut self, cases: &[Case<'_>], is_changing: &[bool]) {
        let (case, access) = (self.case, self.access);
        let is_stuck = matches!(case.blocker, Some(Blocker::Failed(_)))
            && matches!(case.service.goal, Goal::Serve(_) | Goal::Invalid(_))
            && !case.is_being_surveyed;
        // What Azure has just refused must not be asked for again.
        let hold = self.world.engine.quarantined.get(&case.service.uid);
        let (may_ask, may_narrow) =
            (is_stuck && hold.is_none(), matches!(hold, Some(Quarantine::Refused(_))));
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
            // The rules of a paused Service may have been removed by hand, to be put back later.
            let listed = case.service.lenient.ports.iter().filter(|_| case.service.is_paused());
            let ruled = case.rules().map(|rule| (rule.protocol, rule.frontend_port));
            by_protocol(ruled.chain(listed.map(|port| (port.protocol, port.number))))
        };
        let is_on_nodes = access.on_nodes
            || case.rules().chain(self.arriving.iter().copied()).any(|rule| !rule.floating_ip);
        let (node_ports, nodes) =
            if is_on_nodes { (node_ports(case), self.table.nodes.clone()) } else { Default::default() };
        // A load balancer that has not succeeded may run rules for node ports that it does not show.
        let is_in_doubt = is_on_nodes && (is_unproven(case) || !self.arriving.is_empty());
        let unproven: BTreeSet<_> = (self.table.group.rules.iter())
            .filter(|rule| is_in_doubt && rule.allows && !is_anothers(rule, case, cases))
            .map(|rule| &rule.name)
            .collect();
        let mut on_nodes = BTreeMap::new();
        for address in &case.addresses() | &nodes {
            let is_node = nodes.contains(&address);
            let is_shared = self.table.nodes.contains(&address)
                || self.table.holders[&address].iter().any(|&other| is_changing[other]);
            let is_its = |rule: &SecurityRule| {
                !is_shared
                    || opens_any(rule, &node_ports)
                    || (is_node && unproven.contains(&rule.name))
                    || (opens_any(rule, &ports) && !is_node)
                    || (!rule.allows && access.deny_all && (!is_node || access.on_nodes))
            };
            let is_allowed = |rule: &SecurityRule| {
                !fails_closed || !rule.allows || rule.sources.iter().all(|source| access.names(source))
            };
            for rule in self.table.held_for(address).into_iter().filter(|rule| is_its(rule)) {
                if !is_allowed(rule) {
                    if may_ask || may_narrow {
                        self.narrow(rule, address);
                    }
                    continue;
                }
                self.table.keep(rule, address);
                on_nodes.extend(
                    (is_node && may_ask && (!rule.allows || opens_any(rule, &node_ports)))
                        .then_some((&rule.name, (rule, Family::of(address)))),
                );
            }
        }
        on_nodes.into_values().for_each(|(rule, family)| self.follow_pools(rule, family));
    }

    /// Replaces a rule that lets in too much by one for the valid ranges that it let in. Only address ranges go
    /// in, so whatever Azure refused, such as an unknown service tag, stays out.
    fn narrow(&mut self, rule: &SecurityRule, address: IpAddr) {
        let family = Family::of(address);
        let common = |source: &String, range: IpNet| match source.parse::<IpNet>() {
            Ok(source) if range.contains(&source) => Some(source),
            Ok(source) => source.contains(&range).then_some(range),
            Err(_) => (source == "Internet").then_some(range),
        };
        let ranges = self.access.ranges.iter().filter(|range| Family::of(range.addr()) == family);
        let sources: BTreeSet<_> = ranges
            .flat_map(|range| rule.sources.iter().filter_map(|source| common(source, *range)))
            .map(|source| source.to_string())
            .collect();
        if let Some(protocol) = rule.protocol.filter(|_| !sources.is_empty()) {
            let ports = rule.ports.iter().filter_map(|port| port.parse().ok());
            self.table.want(self.position, rules::allow(family, protocol, sources, ports), [address]);
        }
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
    fn fail_closed(&mut self, only_narrow: bool) {
        let mut private = BTreeSet::new();
        let mut flows = BTreeMap::<Vec<IpAddr>, Vec<(Protocol, u16)>>::new();
        for rule in self.case.rules() {
            let address = self.world.frontend(&rule.frontend).and_then(|frontend| frontend.private_address());
            private.extend(address);
            match self.live_flow(rule) {
                Some((addresses, port)) => {
                    private.extend(address.iter().flat_map(|_| addresses.iter().copied()));
                    flows.entry(addresses).or_default().push((rule.protocol, port))
                }
                // An HA ports rule, of which only the listed ports are ever opened.
                None => flows
                    .entry(Vec::from_iter(address))
                    .or_default()
                    .extend(self.case.service.lenient.ports.iter().map(|port| (port.protocol, port.number))),
            }
        }
        for (addresses, ports) in flows {
            let destinations =
                addresses.iter().chain(&self.case.service.lenient.additional_ips).copied().collect();
            // Until something denies them, Azure's default rules let in all who can reach a private frontend.
            let is_open = |address: &IpAddr| {
                private.contains(address) && self.table.held_for(*address).iter().all(|rule| rule.allows)
            };
            let may_allow = !only_narrow
                || (addresses.iter().all(is_open) && self.case.service.lenient.additional_ips.is_empty());
            self.open(&by_protocol(ports.into_iter().filter(|_| may_allow)), &destinations, false);
        }
    }
}
