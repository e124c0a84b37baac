//! Fills the table with the entries that each Service needs or keeps.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use azure_cloud::network::Rule;

use super::{
    entries::EntryTable,
    rule_builder::{NsgRuleBuilder, is_on_unproven_load_balancer},
};
use crate::load_balancer::{
    notice::Notice,
    plan::{
        blocker::WaitingOn,
        decide::{Decision, Decisions, Serving},
        findings::Findings,
        observed::Observed,
        per_service::{PerService, ServiceIndex},
        resources::pools::PoolPlan,
        write::Action,
    },
};

pub fn fill<'a>(
    observed: &Observed<'a>,
    decisions: &Decisions<'a>,
    pools: &PoolPlan,
    table: &mut EntryTable<'a>,
    findings: &mut Findings,
) {
    let destinations = decisions.map(|decision| destinations(decision, decision.serving()?, pools));
    let is_changing =
        decisions.map(|decision| destinations[decision.service.index].is_some() || decision.is_leaving());
    let in_flight = in_flight_rules_by_owner(observed);
    for (index, decision) in decisions.indexed() {
        let in_flight_rules = in_flight.get(&index).map_or(&[][..], Vec::as_slice);
        let (service, access) = (decision.service, &decision.service.lenient.access);
        let mut builder =
            NsgRuleBuilder { observed, pools, table, service, decision, in_flight_rules, access };
        match decision.serving().zip(destinations[index].as_ref()) {
            Some(_) if access.rules_disabled => {}
            Some((serving, destinations)) => {
                builder.serve(serving, destinations);
                if is_on_unproven_load_balancer(service) {
                    builder.keep_unproven(serving);
                }
            }
            None if decision.is_leaving() => {}
            None => builder.keep(findings.blocker(index), &is_changing),
        }
        if destinations[index].is_none() && decision.serving().is_some() {
            findings.block(index, WaitingOn::Addresses);
        }
    }
    warn_of_neighbours(decisions, table, &destinations, findings);
}

fn in_flight_rules_by_owner<'a>(observed: &Observed<'a>) -> BTreeMap<ServiceIndex, Vec<&'a Rule>> {
    let mut by_service = BTreeMap::<_, Vec<_>>::new();
    for write in observed.load_balancer_writes() {
        let Action::EditLoadBalancer(edit) = &write.action else { continue };
        for rule in &edit.rules.put {
            if let Some(owner) = observed.owner_of(&rule.name) {
                by_service.entry(owner.index).or_default().push(rule);
            }
        }
    }
    by_service
}

/// The addresses that its security rules name. `None` until all are known.
fn destinations(
    decision: &Decision<'_>,
    serving: &Serving<'_>,
    pools: &PoolPlan,
) -> Option<BTreeSet<IpAddr>> {
    let mut destinations = BTreeSet::from_iter(decision.service.lenient.additional_ips.iter().copied());
    for binding in &serving.bindings {
        if decision.service.lenient.access.on_nodes {
            destinations
                .extend(&pools.statuses.get(&binding.pool).filter(|status| !status.is_being_read)?.addresses);
        } else {
            destinations.insert(binding.address()?);
        }
    }
    Some(destinations)
}

/// Deny-all has no ports, so on a shared address it also closes the others to the virtual network.
fn warn_of_neighbours(
    decisions: &Decisions<'_>,
    table: &EntryTable<'_>,
    destinations: &PerService<Option<BTreeSet<IpAddr>>>,
    findings: &mut Findings,
) {
    let denials: Vec<_> = table.desired.iter().filter(|desired| !desired.rule.allows).collect();
    for (index, destinations) in destinations.indexed() {
        let denier = |address: &IpAddr| {
            denials.iter().find_map(|denial| denial.requesters.get(address)?.first().copied())
        };
        if let Some(denier) = destinations
            .iter()
            .flatten()
            .find_map(denier)
            .filter(|_| !decisions[index].service.lenient.access.deny_all)
        {
            let message = format!(
                "Service {} denies all other sources on an address that this Service shares, \
                 so only listed sources reach this one too",
                decisions[denier].service.key()
            );
            findings.notify(index, Notice::warning("ConflictConfiguration", message));
        }
    }
}
