//! Applies the sources of a Service that is otherwise kept as it is, where they let in less than before.
//!
//! Nothing that was closed opens: a source stays only if both the old rule and the Service let it in.

use std::{collections::BTreeSet, net::IpAddr};

use azure_cloud::{
    family::Family,
    network::{INTERNET, SecurityRule},
};

use super::{
    managed_rules,
    ports::{Ports, ports_of},
    rule_builder::NsgRuleBuilder,
};
use crate::load_balancer::{
    intent::Goal,
    plan::{
        inputs::Quarantine,
        observed::{Observed, ObservedService},
    },
};

/// What may be done to the entries of a kept Service.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Leeway {
    None,
    /// Azure has refused new rules for it twice, so entries are only taken away.
    Removal,
    /// Azure has refused something of it. Address ranges are never the reason, as an unknown service tag may be.
    Ranges,
    All,
}

impl Leeway {
    pub fn of(observed: &Observed<'_>, service: &ObservedService<'_>) -> Self {
        let is_live = matches!(service.goal, Goal::Serve(_) | Goal::Invalid(_)) && !service.is_paused();
        match observed.engine.quarantined.get(&service.uid) {
            _ if !is_live || service.lenient.access.rules_disabled => Self::None,
            Some(Quarantine::Deferred) => Self::None,
            Some(Quarantine::NarrowingRefused(_)) => Self::Removal,
            Some(Quarantine::Refused(_)) => Self::Ranges,
            None => Self::All,
        }
    }
}

impl NsgRuleBuilder<'_, '_> {
    /// The sources of each of its allow rules, as far as they may be asked for.
    fn sources_within(&self, family: Family, leeway: Leeway) -> Vec<BTreeSet<String>> {
        let mut all = self.access.sources(family, false);
        all.retain(|sources| {
            let is_tag = self.access.service_tags.iter().any(|tag| sources.contains(tag));
            leeway >= if is_tag { Leeway::All } else { Leeway::Ranges }
        });
        all
    }

    /// The rules that replace one which lets in too much.
    pub(super) fn narrowed(&self, rule: &SecurityRule, family: Family, leeway: Leeway) -> Vec<SecurityRule> {
        let is_everyone = |source: &String| [INTERNET, "*", "0.0.0.0/0", "::/0"].contains(&source.as_str());
        let all = match leeway {
            _ if rule.sources.iter().any(is_everyone) => self.sources_within(family, leeway),
            Leeway::Ranges | Leeway::All => vec![self.access.ranges_among(family, &rule.sources)],
            Leeway::None | Leeway::Removal => Vec::new(),
        };
        let mut rules = Vec::new();
        for (protocol, ports) in ports_of(rule) {
            let all = all.iter().filter(|sources| !sources.is_empty()).cloned();
            rules.extend(
                all.map(|sources| managed_rules::allow(family, protocol, sources, ports.iter().copied())),
            );
        }
        rules
    }

    pub(super) fn require_on_own_ports(
        &mut self,
        rule: &SecurityRule,
        addresses: impl Iterator<Item = IpAddr>,
    ) {
        let index = self.service.index;
        let (shared, others): (Vec<_>, Vec<_>) =
            addresses.partition(|address| self.sharing.names_neighbours_port(index, *address, rule));
        self.table.require(index, rule.clone(), others);
        shared.into_iter().for_each(|address| self.require_own_part(rule, address));
    }

    /// Adds the deny entries that are due for what the load balancer runs now.
    pub(super) fn deny_live_flows(&mut self, leeway: Leeway) {
        for mut flow in self.live_flows(self.service.rules()) {
            // The virtual network reaches a public address from outside, so a refusal is not risked for that.
            if !self.denies(&flow) || (!flow.is_private && leeway < Leeway::All) {
                continue;
            }
            let is_on_nodes = !flow.addresses.is_disjoint(&self.table.nodes);
            if !flow.is_detour {
                let is_live = |address: &IpAddr| {
                    Family::of(*address) == flow.family && self.service.published.contains(address)
                };
                let additional: Vec<_> = self.additional_ips().filter(is_live).collect();
                flow.addresses.extend(additional);
            }
            let (mut undenied, mut was_open) = (BTreeSet::new(), BTreeSet::new());
            for (address, protocol, port) in flow.entries() {
                if !self.table.keeps_denial(address, protocol, port) {
                    undenied.insert(address);
                }
            }
            // Until something denies them, Azure's default rules let in all who can reach a private frontend.
            if flow.is_private && !(is_on_nodes && self.standing.denied_on_nodes.contains(&flow.family)) {
                was_open.extend(undenied.iter().filter(|address| {
                    is_on_nodes
                        || !self.table.existing_for(**address).into_iter().any(managed_rules::is_deny_all)
                }));
            }
            self.allow_within(flow.family, &flow.ports, &was_open, leeway);
            self.deny(flow.family, &flow.ports, &undenied);
        }
    }

    fn allow_within(&mut self, family: Family, ports: &Ports, addresses: &BTreeSet<IpAddr>, leeway: Leeway) {
        for (protocol, ports) in ports {
            for sources in self.sources_within(family, leeway) {
                let rule = managed_rules::allow(family, *protocol, sources, ports.iter().copied());
                self.require_on_own_ports(&rule, addresses.iter().copied());
            }
        }
    }
}
