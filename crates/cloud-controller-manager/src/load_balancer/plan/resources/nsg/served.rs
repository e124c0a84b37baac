//! The entries of a Service that is being served.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use azure_cloud::{arm::ResourceId, family::Family, network::Protocol};

use super::{
    managed_rules,
    ports::{Ports, by_protocol, opens_anothers_node_port, opens_any, spec_ports},
    rule_builder::NsgRuleBuilder,
};
use crate::load_balancer::plan::{decide::Serving, observed::is_preconfigured};

impl<'a> NsgRuleBuilder<'_, 'a> {
    pub fn serve(&mut self, serving: &Serving<'a>, destinations: &BTreeSet<IpAddr>) {
        let (ports, is_open) =
            (spec_ports(self.service, self.access.on_nodes), serving.intent.open_by_default);
        self.open(&ports, destinations, is_open);
        if self.access.on_nodes {
            self.keep_possible_members(serving, &ports, destinations);
        }
        // A pre-configured load balancer may never drop the rules of a Service that has left it.
        let has_left = |load_balancer: ResourceId| {
            load_balancer != serving.load_balancer
                && serving.is_published(self.service)
                && is_preconfigured(self.observed, &load_balancer)
        };
        let live_rules = self.service.rules().chain(self.in_flight_rules.iter().copied());
        for rule in live_rules.filter(|rule| !has_left(rule.frontend.top())).collect::<Vec<_>>() {
            let Some((addresses, port)) = self.live_flow(rule) else { continue };
            let is_public =
                self.observed.frontend(&rule.frontend).is_some_and(|frontend| frontend.public_ip().is_some());
            let is_needed = |address: &IpAddr| {
                destinations.contains(address)
                    && ports.get(&rule.protocol).is_some_and(|ports| ports.contains(&port))
            };
            for address in addresses.into_iter().filter(|address| !is_needed(address)) {
                self.keep_open_until_dropped(
                    address,
                    rule.protocol,
                    port,
                    is_public && (is_open || serving.intent.internal),
                );
            }
        }
    }

    /// Its load balancer has not succeeded, and may still run rules that it no longer shows.
    pub fn keep_unproven(&mut self, serving: &Serving<'a>) {
        let mut is_anothers_by_rule = BTreeMap::new();
        for address in &self.decision.addresses() | &self.table.nodes {
            let is_open = serving.intent.open_by_default
                || (serving.intent.internal && !self.table.nodes.contains(&address));
            let sources = self.access.sources(Family::of(address), is_open);
            for rule in
                self.table.existing_for(address).into_iter().filter(|rule| sources.contains(&rule.sources))
            {
                if !self.table.nodes.contains(&address)
                    || !*is_anothers_by_rule
                        .entry(&rule.name)
                        .or_insert_with(|| opens_anothers_node_port(rule, self.service, self.observed))
                {
                    self.table.keep(rule, address);
                }
            }
        }
    }

    /// Keeps the entries of nodes that could not be looked up, and those that upstream makes for the other
    /// family.
    fn keep_possible_members(
        &mut self,
        serving: &Serving<'a>,
        ports: &Ports,
        destinations: &BTreeSet<IpAddr>,
    ) {
        let statuses = serving.bindings.iter().filter_map(|binding| self.pools.statuses.get(&binding.pool));
        let is_other_family =
            |address: &&IpAddr| destinations.iter().all(|own| Family::of(*own) != Family::of(**address));
        let other_family =
            self.table.nodes.iter().filter(is_other_family).filter(|_| serving.bindings.len() == 1);
        let possible_members: Vec<_> =
            statuses.flat_map(|status| &status.possible_members).chain(other_family).copied().collect();
        let own = self.rules_for(ports, serving.intent.open_by_default);
        for address in possible_members {
            let existing = self
                .table
                .existing_for(address)
                .into_iter()
                .filter(|existing| own.iter().any(|(_, rule)| rule.name == existing.name));
            existing.for_each(|rule| self.table.keep(rule, address));
        }
    }

    /// A port that is given up stays open until the load balancer drops it, but only to today's sources.
    fn keep_open_until_dropped(&mut self, address: IpAddr, protocol: Protocol, port: u16, is_open: bool) {
        let (family, ports) = (Family::of(address), by_protocol([(protocol, port)]));
        let (open, others): (Vec<_>, Vec<_>) =
            self.table.existing_for(address).into_iter().partition(|rule| opens_any(rule, &ports));
        for sources in self.access.sources(family, is_open).into_iter().filter(|_| !open.is_empty()) {
            match open.iter().find(|rule| rule.sources == sources) {
                Some(rule) => self.table.keep(rule, address),
                None => self.table.require(
                    self.service.index,
                    managed_rules::allow(family, protocol, sources, [port]),
                    [address],
                ),
            }
        }
        others
            .into_iter()
            .filter(|rule| !rule.allows && self.access.deny_all)
            .for_each(|rule| self.table.keep(rule, address));
    }
}
