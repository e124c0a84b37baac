//! A mistake in a Service's source ranges must not leave more sources open than its valid ranges allow.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use azure_cloud::{
    family::Family,
    network::{Protocol, SecurityRule},
};
use ipnet::IpNet;

use super::{managed_rules, ports::by_protocol, rule_builder::NsgRuleBuilder};

impl NsgRuleBuilder<'_, '_> {
    /// Replaces a rule that lets in too much by one for the valid ranges that it let in. Only address ranges
    /// go in, so whatever Azure refused, such as an unknown service tag, stays out.
    pub(super) fn narrow(&mut self, rule: &SecurityRule, address: IpAddr) {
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
            self.table.require(
                self.service.index,
                managed_rules::allow(family, protocol, sources, ports),
                [address],
            );
        }
    }

    /// Applies the ranges that can be read to whatever the load balancer runs now.
    pub(super) fn fail_closed(&mut self, only_narrow: bool) {
        let mut private = BTreeSet::new();
        let mut flows = BTreeMap::<Vec<IpAddr>, Vec<(Protocol, u16)>>::new();
        for rule in self.service.rules() {
            let address =
                self.observed.frontend(&rule.frontend).and_then(|frontend| frontend.private_address());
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
                    .extend(self.service.lenient.ports.iter().map(|port| (port.protocol, port.number))),
            }
        }
        for (addresses, ports) in flows {
            let destinations =
                addresses.iter().chain(&self.service.lenient.additional_ips).copied().collect();
            // Until something denies them, Azure's default rules let in all who can reach a private frontend.
            let is_open = |address: &IpAddr| {
                private.contains(address) && self.table.existing_for(*address).iter().all(|rule| rule.allows)
            };
            let may_allow = !only_narrow
                || (addresses.iter().all(is_open) && self.service.lenient.additional_ips.is_empty());
            self.open(&by_protocol(ports.into_iter().filter(|_| may_allow)), &destinations, false);
        }
    }
}
