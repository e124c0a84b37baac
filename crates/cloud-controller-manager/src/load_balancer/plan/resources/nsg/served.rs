//! The entries of a Service that is being served.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use azure_cloud::{arm::ResourceId, family::Family, network::Protocol};

use super::{
    managed_rules::{self, is_deny_all, is_for_probes},
    ports::{by_protocol, names_anothers_node_port, names_any, names_only, opens_any, spec_ports},
    rule_builder::{Flow, NsgRuleBuilder},
};
use crate::load_balancer::plan::{
    decide::{Binding, Serving},
    observed::is_preconfigured,
};

impl<'a> NsgRuleBuilder<'_, 'a> {
    /// `destinations` are its frontends' addresses or, with floating IP off, its nodes'. Returns whether it
    /// knows every node that it must guard.
    pub fn serve(&mut self, serving: &Serving<'a>, destinations: &BTreeSet<IpAddr>) -> bool {
        let (ports, is_open) =
            (spec_ports(self.service, self.access.on_nodes), serving.intent.open_by_default);
        let destinations: BTreeSet<_> = destinations.iter().copied().chain(self.additional_ips()).collect();
        self.open(&ports, &destinations, is_open);
        let mut flows = Vec::from(Family::BOTH.map(|family| Flow {
            family,
            addresses:
                destinations.iter().copied().filter(|address| Family::of(*address) == family).collect(),
            ports: ports.clone(),
            is_private: serving.intent.internal,
            is_detour: false,
        }));
        for flow in &flows {
            if self.denies(flow) {
                self.deny(flow.family, &flow.ports, &flow.addresses);
            }
        }
        let mut knows_nodes = true;
        for binding in &serving.bindings {
            let Some(flow) = self.detour(serving, binding).filter(|flow| self.denies(flow)) else { continue };
            self.open(&flow.ports, &flow.addresses, false);
            self.deny(flow.family, &flow.ports, &flow.addresses);
            if !self.access.on_nodes {
                // While the pool is empty, only this entry shows that its nodes are to be guarded.
                self.deny_ports(flow.family, &ports, &binding.address().into_iter().collect());
                knows_nodes &=
                    self.pools.statuses.get(&binding.pool).is_none_or(|status| !status.is_being_read);
            }
            flows.push(flow);
        }
        if self.access.on_nodes {
            self.keep_possible_members(serving, &destinations);
        }
        self.keep_given_up_flows(serving, &flows);
        self.retire_legacy_rules();
        knows_nodes
    }

    /// An internal IPv6 rule never has floating IP, and an IPv4 HA ports rule always has.
    fn detour(&self, serving: &Serving<'a>, binding: &Binding<'a>) -> Option<Flow> {
        let floats = binding.family_intent.rules.first()?.rule.floating_ip;
        if !serving.intent.internal || floats != self.access.on_nodes {
            return None;
        }
        let family = binding.family();
        let addresses =
            if floats { [binding.address()?].into() } else { self.members(&binding.pool, family) };
        Some(Flow {
            family,
            addresses,
            ports: spec_ports(self.service, !floats),
            is_private: true,
            is_detour: true,
        })
    }

    /// What it has given up stays open until the load balancer drops it, but only to today's sources.
    fn keep_given_up_flows(&mut self, serving: &Serving<'a>, desired: &[Flow]) {
        // A pre-configured load balancer may never drop the rules of a Service that has left it.
        let has_left = |load_balancer: ResourceId| {
            load_balancer != serving.load_balancer
                && serving.is_published(self.service)
                && is_preconfigured(self.observed, &load_balancer)
        };
        let live_rules = self.service.rules().chain(self.in_flight_rules.iter().copied());
        let is_desired = |&(address, protocol, port): &(IpAddr, Protocol, u16)| {
            desired.iter().any(|flow| {
                flow.addresses.contains(&address)
                    && flow.ports.get(&protocol).is_some_and(|ports| ports.contains(&port))
            })
        };
        for flow in self.live_flows(live_rules.filter(|rule| !has_left(rule.frontend.top()))) {
            let is_open = !flow.is_private && (serving.intent.open_by_default || serving.intent.internal);
            let denies = self.denies(&flow);
            for (address, protocol, port) in flow.entries().filter(|entry| !is_desired(entry)) {
                let is_newly_denied = denies && !self.keep_denial(address, protocol, port);
                if is_newly_denied {
                    self.deny(flow.family, &by_protocol([(protocol, port)]), &[address].into());
                }
                self.keep_open(address, (protocol, port), is_open, is_newly_denied && flow.is_private);
            }
        }
    }

    /// `was_open` tells that only Azure's default rules have let its sources in so far.
    fn keep_open(
        &mut self,
        address: IpAddr,
        (protocol, port): (Protocol, u16),
        is_open: bool,
        was_open: bool,
    ) {
        let (family, ports) = (Family::of(address), by_protocol([(protocol, port)]));
        let mut open = self.table.existing_for(address);
        open.retain(|rule| opens_any(rule, &ports));
        for sources in
            self.access.sources(family, is_open).into_iter().filter(|_| was_open || !open.is_empty())
        {
            match open.iter().find(|rule| rule.sources == sources) {
                Some(rule) => self.keep_entry(rule, address),
                None => self.table.require(
                    self.service.index,
                    managed_rules::allow(family, protocol, sources, [port]),
                    [address],
                ),
            }
        }
    }

    /// Its load balancer has not succeeded, and may still run rules that it no longer shows.
    pub fn keep_unproven(&mut self, serving: &Serving<'a>) {
        let (index, mut is_anothers_by_rule) = (self.service.index, BTreeMap::new());
        for address in &self.own_addresses() | &self.table.nodes {
            let (family, is_node) = (Family::of(address), self.table.nodes.contains(&address));
            let is_open = serving.intent.open_by_default || (serving.intent.internal && !is_node);
            let sources = self.access.sources(family, is_open);
            let denies = self.access.may_deny() && self.standing.denied_by_port.contains(&family);
            for rule in self.table.existing_for(address) {
                let is_like_its = sources.contains(&rule.sources)
                    || (denies && (is_for_probes(rule) || (!rule.allows && !is_deny_all(rule))));
                let mut is_anothers = || match is_node {
                    true => *is_anothers_by_rule
                        .entry(&rule.name)
                        .or_insert_with(|| names_anothers_node_port(rule, self.service, self.observed)),
                    false => self.sharing.names_neighbours_port(index, address, rule),
                };
                if is_like_its && !is_anothers() {
                    self.table.keep(rule, address);
                }
            }
        }
    }

    /// Keeps the entries of nodes that could not be looked up, and those that upstream makes for the other
    /// family.
    fn keep_possible_members(&mut self, serving: &Serving<'a>, destinations: &BTreeSet<IpAddr>) {
        let statuses = serving.bindings.iter().filter_map(|binding| self.pools.statuses.get(&binding.pool));
        let families: BTreeSet<_> = destinations.iter().copied().map(Family::of).collect();
        let other_family = (self.table.nodes.iter())
            .filter(|address| !families.contains(&Family::of(**address)) && serving.bindings.len() == 1);
        let possible_members: Vec<_> =
            statuses.flat_map(|status| &status.possible_members).chain(other_family).copied().collect();
        let ports = spec_ports(self.service, true);
        for address in possible_members {
            let sources = self.access.sources(Family::of(address), serving.intent.open_by_default);
            for rule in self.table.existing_for(address) {
                let is_like_its = sources.contains(&rule.sources)
                    || (self.access.may_deny() && (!rule.allows || is_for_probes(rule)));
                if (is_like_its && names_any(rule, &ports) && names_only(rule, &ports))
                    || (is_deny_all(rule) && self.denies_every_port(address))
                {
                    self.table.keep(rule, address);
                }
            }
        }
    }
}
