//! What served and kept Services have in common: turning ports and sources into security rules.

use std::{collections::BTreeSet, net::IpAddr};

use azure_cloud::{
    arm::ProvisioningState,
    family::Family,
    network::{Rule, SecurityRule},
};

use super::{entries::EntryTable, managed_rules, ports::Ports};
use crate::load_balancer::{
    intent::Access,
    plan::{
        decide::Decision,
        observed::{Observed, ObservedService},
        resources::pools::PoolPlan,
    },
};

/// Adds one Service's entries to the table.
pub struct NsgRuleBuilder<'t, 'a> {
    pub observed: &'t Observed<'a>,
    pub pools: &'t PoolPlan,
    pub table: &'t mut EntryTable<'a>,
    pub service: &'a ObservedService<'a>,
    pub decision: &'t Decision<'a>,
    pub access: &'a Access,
    /// Its load balancing rules in writes whose result has not been read. They may be live already.
    pub in_flight_rules: &'t [&'a Rule],
}

impl<'a> NsgRuleBuilder<'_, 'a> {
    pub fn rules_for(&self, ports: &Ports, is_open: bool) -> Vec<(Family, SecurityRule)> {
        let mut all = Vec::new();
        for (protocol, ports) in ports {
            for family in Family::BOTH {
                let sources = self.access.sources(family, is_open).into_iter();
                all.extend(sources.map(|sources| {
                    (family, managed_rules::allow(family, *protocol, sources, ports.iter().copied()))
                }));
            }
        }
        all.extend(
            Family::BOTH
                .into_iter()
                .filter(|_| self.access.deny_all)
                .map(|family| (family, managed_rules::deny_all(family))),
        );
        all
    }

    pub fn open(&mut self, ports: &Ports, destinations: &BTreeSet<IpAddr>, is_open: bool) {
        for (family, rule) in self.rules_for(ports, is_open) {
            self.table.require(
                self.service.index,
                rule,
                destinations.iter().copied().filter(|address| Family::of(*address) == family),
            );
        }
    }

    /// Where the packets of a rule that the load balancer runs now are addressed.
    pub fn live_flow(&self, rule: &Rule) -> Option<(Vec<IpAddr>, u16)> {
        let frontend = self.observed.frontend(&rule.frontend).filter(|_| rule.frontend_port != 0)?;
        let never_floats = frontend.private_address().is_some_and(|address| address.is_ipv6());
        if rule.floating_ip || (never_floats && !self.access.on_nodes) {
            return Some((vec![self.observed.azure.address_of(frontend).ok()??], rule.frontend_port));
        }
        let status = self.pools.statuses.get(rule.pool.as_ref()?)?;
        Some((status.addresses.union(&status.possible_members).copied().collect(), rule.backend_port))
    }
}

/// Whether it is on a load balancer that may still run rules which it no longer shows.
pub fn is_on_unproven_load_balancer(service: &ObservedService<'_>) -> bool {
    service
        .children
        .iter()
        .any(|children| children.load_balancer.resource.state != ProvisioningState::Succeeded)
}
