//! Turns the table into a write: destinations, priorities and Azure's limits.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    net::IpAddr,
};

use azure_cloud::{
    network::{SecurityGroupEdit, SecurityRule},
    tags::Tags,
};
use ipnet::IpNet;

use super::{rules, table::Table};

const MAX_RULES: usize = 2000;
/// Sources and destinations are counted apart.
const MAX_ADDRESSES: usize = 6000;

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    /// As upstream writes them, and can read them after a roll-back.
    OneByOne,
    /// Neighbours merged into blocks that hold no other address.
    InBlocks,
}

impl Spelling {
    fn spell(self, addresses: &BTreeSet<IpAddr>) -> BTreeSet<String> {
        if self == Self::OneByOne {
            return addresses.iter().map(ToString::to_string).collect();
        }
        let blocks = IpNet::aggregate(&addresses.iter().copied().map(IpNet::from).collect());
        let readable = blocks
            .iter()
            .flat_map(|block| {
                block.subnets(block.prefix_len().max(block.max_prefix_len() - rules::MAX_BLOCK_BITS))
            })
            .flatten();
        readable
            .map(|block| {
                if block.prefix_len() == block.max_prefix_len() {
                    block.addr().to_string()
                } else {
                    block.to_string()
                }
            })
            .collect()
    }
}

/// Fails with the limit that the result would be over.
pub fn build(table: &Table<'_>, tags: Option<Tags>, may_prune: bool) -> Result<SecurityGroupEdit, String> {
    let edit = spelt(table, may_prune, Spelling::OneByOne)
        .or_else(|_| spelt(table, may_prune, Spelling::InBlocks))?;
    Ok(SecurityGroupEdit { tags, ..edit })
}

fn spelt(table: &Table<'_>, may_prune: bool, spelling: Spelling) -> Result<SecurityGroupEdit, String> {
    let held = &table.group.rules;
    let mut edit = SecurityGroupEdit::default();
    for rule in held {
        let wanted = table.wanted_named(&rule.name).map(|wanted| &wanted.rule);
        let destinations = destinations(table, rule, may_prune, spelling);
        match wanted.filter(|wanted| rules::is_managed(rule) && !rules::says_same(wanted, rule)) {
            Some(wanted) => {
                edit.rules.put.push(SecurityRule { priority: rule.priority, destinations, ..wanted.clone() })
            }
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
            destinations: spelling.spell(&wanted.askers.keys().copied().collect()),
            ..wanted.rule.clone()
        });
    }
    check_limits(held, &edit).map(|()| edit)
}

fn destinations(
    table: &Table<'_>,
    rule: &SecurityRule,
    may_prune: bool,
    spelling: Spelling,
) -> BTreeSet<String> {
    let wanted = table.wanted_named(&rule.name).into_iter().flat_map(|wanted| wanted.askers.keys().copied());
    if !rules::is_managed(rule) {
        return rule.destinations.iter().cloned().chain(wanted.map(|address| address.to_string())).collect();
    }
    let stays = |address: &IpAddr| {
        if table.accounts_for(*address) {
            table.is_kept(rule, *address) || !rules::is_regular(rule)
        } else {
            !may_prune
        }
    };
    let present: BTreeSet<_> = rules::addresses(rule).collect();
    let future: BTreeSet<_> = present.iter().copied().filter(stays).chain(wanted).collect();
    let (readable, strays): (BTreeSet<_>, BTreeSet<_>) =
        rule.destinations.iter().cloned().partition(|text| rules::block(text).is_some());
    let addresses =
        if future == present && spelling == Spelling::OneByOne { readable } else { spelling.spell(&future) };
    addresses.into_iter().chain(strays.into_iter().filter(|_| !may_prune)).collect()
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
