//! Whether the security group needs a write, judged by what it lets through and not by how it says so.

use std::collections::{BTreeSet, HashMap};

use azure_cloud::network::SecurityRule;

use super::{
    table::Table,
    wants::{node_ports, opens_any},
};
use crate::load_balancer::plan::case::Case;

#[derive(Default)]
pub struct Difference {
    pub exists: bool,
    /// The cases that it concerns.
    pub cases: BTreeSet<usize>,
}

/// Whether `rules` between them say all that `rule` says.
fn cover(rules: &[&SecurityRule], rule: &SecurityRule) -> bool {
    let alike: Vec<_> =
        rules.iter().filter(|other| (other.allows, other.protocol) == (rule.allows, rule.protocol)).collect();
    let is_said =
        |source, port| alike.iter().any(|other| other.sources.contains(source) && other.ports.contains(port));
    rule.sources.iter().all(|source| rule.ports.iter().all(|port| is_said(source, port)))
}

pub fn find(table: &Table<'_>, cases: &[Case<'_>]) -> Difference {
    let mut difference = Difference::default();
    let mut future = HashMap::<_, Vec<_>>::new();
    for wanted in &table.wanted {
        for (address, askers) in &wanted.askers {
            future.entry(*address).or_default().push(&wanted.rule);
            if !cover(&table.held_for(*address), &wanted.rule) {
                difference.exists = true;
                difference.cases.extend(askers);
            }
        }
    }
    let mut closing_on_nodes = HashMap::new();
    // An address that nothing here accounts for may be another cluster's, and is no reason to write.
    for (&address, held) in table.held.iter().filter(|(address, _)| table.accounts_for(**address)) {
        let future = future.entry(address).or_default();
        future.extend(held.iter().filter(|rule| table.is_kept(rule, address)));
        for rule in held.iter().filter(|rule| !cover(future, rule)) {
            difference.exists = true;
            difference.cases.extend(
                table.holders.get(&address).into_iter().flatten().filter(|&&at| !cases[at].is_kept()),
            );
            closing_on_nodes.extend(table.nodes.contains(&address).then_some((&rule.name, *rule)));
        }
    }
    for (position, case) in
        cases.iter().enumerate().filter(|(_, case)| !closing_on_nodes.is_empty() && !case.is_kept())
    {
        let (ports, access) = (node_ports(case), &case.service.lenient.access);
        if closing_on_nodes
            .values()
            .any(|rule| opens_any(rule, &ports) || (!rule.allows && access.on_nodes && access.deny_all))
        {
            difference.cases.insert(position);
        }
    }
    difference
}
