//! The entries of a Service that is invalid, in quarantine or waiting. It keeps what it has.
//!
//! There are two exceptions: a mistake in its source ranges closes sources (`fail_closed.rs`), and rules that
//! name nodes go on following its pools.

use std::collections::{BTreeMap, BTreeSet};

use azure_cloud::{family::Family, network::SecurityRule};

use super::{
    ports::{Ports, by_protocol, node_ports, opens_anothers_node_port, opens_any, spec_ports},
    rule_builder::{NsgRuleBuilder, is_on_unproven_load_balancer},
};
use crate::load_balancer::{
    intent::Goal,
    plan::{blocker::Blocker, inputs::Quarantine, observed::ObservedService, per_service::PerService},
};

impl NsgRuleBuilder<'_, '_> {
    /// `is_changing` tells the Services whose entries this plan rewrites or removes.
    pub fn keep(&mut self, blocker: Option<&Blocker>, is_changing: &PerService<bool>) {
        let (service, decision, access) = (self.service, self.decision, self.access);
        let has_failed = matches!(blocker, Some(Blocker::Failed(_)))
            && matches!(service.goal, Goal::Serve(_) | Goal::Invalid(_))
            && !decision.has_unread_addresses;
        // What Azure has just refused must not be asked for again.
        let quarantine = self.observed.engine.quarantined.get(&service.uid);
        let (may_add_rules, may_narrow) =
            (has_failed && quarantine.is_none(), matches!(quarantine, Some(Quarantine::Refused(_))));
        let fails_closed = has_failed && access.has_bad_range && !access.rules_disabled;
        if fails_closed && may_add_rules {
            // Ranges in two places have no one meaning, so such a Service only loses sources.
            let is_ambiguous = access.contradiction.is_some();
            self.fail_closed(is_ambiguous);
            if !is_ambiguous {
                return;
            }
        }

        let ports = frontend_ports(service);
        let is_on_nodes = access.on_nodes
            || service.rules().chain(self.in_flight_rules.iter().copied()).any(|rule| !rule.floating_ip);
        let (node_ports, nodes) =
            if is_on_nodes { (node_ports(service), self.table.nodes.clone()) } else { Default::default() };
        // A load balancer that has not succeeded may run rules for node ports that it does not show.
        let is_in_doubt =
            is_on_nodes && (is_on_unproven_load_balancer(service) || !self.in_flight_rules.is_empty());
        let unproven: BTreeSet<_> = (self.table.nsg.rules.iter())
            .filter(|rule| {
                is_in_doubt && rule.allows && !opens_anothers_node_port(rule, service, self.observed)
            })
            .map(|rule| &rule.name)
            .collect();

        let mut on_nodes = BTreeMap::new();
        for address in &decision.addresses() | &nodes {
            let is_node = nodes.contains(&address);
            // On an address that others change too, only the rules for its own ports are its entries.
            let is_shared = self.table.nodes.contains(&address)
                || self.table.users[&address].iter().any(|&other| is_changing[other]);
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
            for rule in self.table.existing_for(address).into_iter().filter(|rule| is_its(rule)) {
                if !is_allowed(rule) {
                    if may_add_rules || may_narrow {
                        self.narrow(rule, address);
                    }
                    continue;
                }
                self.table.keep(rule, address);
                on_nodes.extend(
                    (is_node && may_add_rules && (!rule.allows || opens_any(rule, &node_ports)))
                        .then_some((&rule.name, (rule, Family::of(address)))),
                );
            }
        }
        on_nodes.into_values().for_each(|(rule, family)| self.follow_pools(rule, family));
    }

    /// Its pools go on following the nodes, and a member that is not opened would pass probes yet drop
    /// traffic.
    fn follow_pools(&mut self, rule: &SecurityRule, family: Family) {
        let statuses = self.service.rules().filter_map(|rule| self.pools.statuses.get(rule.pool.as_ref()?));
        let members = statuses
            .flat_map(|status| &status.addresses)
            .copied()
            .filter(|address| Family::of(*address) == family);
        self.table.require(self.service.index, rule.clone(), members);
    }
}

/// The ports on its addresses that it may have opened.
fn frontend_ports(service: &ObservedService<'_>) -> Ports {
    // Neither another controller's Service nor one with an HA ports rule has a rule for each port.
    if service.goal == Goal::Foreign || service.rules().any(|rule| rule.frontend_port == 0) {
        return spec_ports(service, false);
    }
    // The rules of a paused Service may have been removed by hand, to be put back later.
    let listed = service.lenient.ports.iter().filter(|_| service.is_paused());
    let with_rules = service.rules().map(|rule| (rule.protocol, rule.frontend_port));
    by_protocol(with_rules.chain(listed.map(|port| (port.protocol, port.number))))
}
