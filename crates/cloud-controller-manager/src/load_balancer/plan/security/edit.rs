//! Turns the table into a write: destinations, priorities and Azure's limits.

use std::collections::{BTreeSet, HashMap, HashSet};

use azure_cloud::{
    network::{SecurityGroupEdit, SecurityRule},
    tags::Tags,
};

use super::{rules, table::Table};

const MAX_RULES: usize = 2000;
/// Sources and destinations are counted apart.
const MAX_ADDRESSES: usize = 6000;

/// Fails with the limit that the result would be over.
pub fn build(table: &Table<'_>, tags: Option<Tags>, may_prune: bool) -> Result<SecurityGroupEdit, String> {
    let held = &table.group.rules;
    let mut edit = SecurityGroupEdit { tags, ..Default::default() };
    for rule in held {
        let wanted = table.wanted_named(&rule.name);
        let is_managed = rules::is_managed(rule);
        let mut destinations: BTreeSet<_> = rule
            .destinations
            .iter()
            .filter(|text| !is_managed || stays(table, rule, text, may_prune))
            .cloned()
            .collect();
        let present: HashSet<_> = rules::addresses(rule).collect();
        let newcomers = wanted
            .into_iter()
            .flat_map(|wanted| wanted.askers.keys())
            .filter(|address| !present.contains(address));
        destinations.extend(newcomers.map(ToString::to_string));
        match wanted.filter(|wanted| is_managed && !rules::says_same(&wanted.rule, rule)) {
            Some(wanted) => edit.rules.put.push(SecurityRule {
                priority: rule.priority,
                destinations,
                ..wanted.rule.clone()
            }),
            None if destinations == rule.destinations => {}
            None if destinations.is_empty() && !rule.has_destination_groups => {
                edit.rules.remove.push(rule.name.clone())
            }
            None => edit.redirected.push(SecurityRule { destinations, ..rule.clone() }),
        }
    }

    // The priority of a rule that this write drops still counts as taken.
    let taken: HashSet<_> = held.iter().map(|rule| rule.priority).collect();
    let mut free = rules::NEW_PRIORITIES.filter(|priority| !taken.contains(priority));
    let names: HashSet<_> = held.iter().map(|rule| &rule.name).collect();
    for wanted in table.wanted.iter().filter(|wanted| !names.contains(&wanted.rule.name)) {
        let priority = if wanted.rule.allows { free.next() } else { free.next_back() };
        edit.rules.put.push(SecurityRule {
            priority: priority.ok_or("no priority from 500 to 4095 is free")?,
            destinations: wanted.askers.keys().map(ToString::to_string).collect(),
            ..wanted.rule.clone()
        });
    }
    check_limits(held, &edit).map(|()| edit)
}

fn stays(table: &Table<'_>, rule: &SecurityRule, destination: &str, may_prune: bool) -> bool {
    let Ok(address) = destination.parse() else { return !may_prune };
    if table.wanted_named(&rule.name).is_some_and(|wanted| wanted.askers.contains_key(&address)) {
        true
    } else if table.accounts_for(address) {
        table.is_kept(rule, address) || !rules::is_regular(rule)
    } else {
        !may_prune
    }
}

/// A group that is already over a limit may still shrink, or stay as large.
fn check_limits(held: &[SecurityRule], edit: &SecurityGroupEdit) -> Result<(), String> {
    let mut future: HashMap<_, _> =
        held.iter().chain(&edit.rules.put).chain(&edit.redirected).map(|rule| (&rule.name, rule)).collect();
    future.retain(|name, _| !edit.rules.remove.contains(name));
    type Measure = fn(&SecurityRule) -> usize;
    let limits: [(&str, usize, Measure); 3] = [
        ("rules", MAX_RULES, |_| 1),
        ("source addresses", MAX_ADDRESSES, |rule| rule.sources.len()),
        ("destination addresses", MAX_ADDRESSES, |rule| rule.destinations.len()),
    ];
    for (what, limit, measure) in limits {
        let count = future.values().copied().map(measure).sum::<usize>();
        if count > limit.max(held.iter().map(measure).sum()) {
            return Err(format!("it would have {count} {what}, and Azure's limit is {limit}"));
        }
    }
    Ok(())
}
