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

use super::{entries::EntryTable, managed_rules};

const MAX_RULES: usize = 2000;
/// Sources and destinations are counted apart.
const MAX_ADDRESSES: usize = 6000;

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    /// As upstream writes them, and can read them after a roll-back.
    OneByOne,
    /// Neighbours merged into blocks that hold no other address.
    InBlocks,
}

impl Notation {
    fn write(self, addresses: &BTreeSet<IpAddr>) -> BTreeSet<String> {
        if self == Self::OneByOne {
            return addresses.iter().map(ToString::to_string).collect();
        }
        let blocks = IpNet::aggregate(&addresses.iter().copied().map(IpNet::from).collect());
        let readable = blocks
            .iter()
            .flat_map(|block| {
                block.subnets(block.prefix_len().max(block.max_prefix_len() - managed_rules::MAX_BLOCK_BITS))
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
pub fn build(table: &EntryTable<'_>, tags: Option<Tags>) -> Result<SecurityGroupEdit, String> {
    let edit = build_with(table, Notation::OneByOne).or_else(|_| build_with(table, Notation::InBlocks))?;
    Ok(SecurityGroupEdit { tags, ..edit })
}

fn build_with(table: &EntryTable<'_>, notation: Notation) -> Result<SecurityGroupEdit, String> {
    let existing = &table.nsg.rules;
    let mut edit = SecurityGroupEdit::default();
    for rule in existing {
        let desired = table.desired_named(&rule.name).map(|desired| &desired.rule);
        let destinations = destinations(table, rule, notation);
        match desired
            .filter(|desired| managed_rules::is_managed(rule) && !managed_rules::says_same(desired, rule))
        {
            Some(desired) => {
                edit.rules.put.push(SecurityRule { priority: rule.priority, destinations, ..desired.clone() })
            }
            None if destinations == rule.destinations => {}
            None if destinations.is_empty() && !rule.has_destination_groups => {
                edit.rules.remove.push(rule.name.clone())
            }
            None => edit.redirected.push(SecurityRule { destinations, ..rule.clone() }),
        }
    }

    // The priority of a rule that this write drops still counts as taken.
    let taken: HashSet<_> = existing.iter().map(|rule| rule.priority).collect();
    let mut free = managed_rules::NEW_PRIORITIES.filter(|priority| !taken.contains(priority));
    let names: HashSet<_> = existing.iter().map(|rule| &rule.name).collect();
    for desired in table.desired.iter().filter(|desired| !names.contains(&desired.rule.name)) {
        let priority = if desired.rule.allows { free.next() } else { free.next_back() };
        edit.rules.put.push(SecurityRule {
            priority: priority.ok_or("no priority from 500 to 4095 is free")?,
            destinations: notation.write(&desired.requesters.keys().copied().collect()),
            ..desired.rule.clone()
        });
    }
    check_limits(existing, &edit).map(|()| edit)
}

fn destinations(table: &EntryTable<'_>, rule: &SecurityRule, notation: Notation) -> BTreeSet<String> {
    if let Some(retired) = table.retired.get(rule.name.as_str()) {
        return retired.destinations.clone();
    }
    let desired =
        table.desired_named(&rule.name).into_iter().flat_map(|desired| desired.requesters.keys().copied());
    if !managed_rules::is_managed(rule) {
        return rule.destinations.iter().cloned().chain(desired.map(|address| address.to_string())).collect();
    }
    let stays = |address: &IpAddr| {
        !table.accounts_for(*address) || table.is_kept(rule, *address) || !managed_rules::is_regular(rule)
    };
    let present: BTreeSet<_> = managed_rules::addresses(rule).collect();
    let future: BTreeSet<_> = present.iter().copied().filter(stays).chain(desired).collect();
    let (readable, unreadable): (BTreeSet<_>, BTreeSet<_>) =
        rule.destinations.iter().cloned().partition(|text| managed_rules::block(text).is_some());
    let addresses =
        if future == present && notation == Notation::OneByOne { readable } else { notation.write(&future) };
    addresses.into_iter().chain(unreadable).collect()
}

/// A security group that is already over a limit may still shrink, or stay as large.
fn check_limits(existing: &[SecurityRule], edit: &SecurityGroupEdit) -> Result<(), String> {
    let mut future: HashMap<_, _> = existing
        .iter()
        .chain(&edit.rules.put)
        .chain(&edit.redirected)
        .map(|rule| (&rule.name, rule))
        .collect();
    future.retain(|name, _| !edit.rules.remove.contains(name));
    type Measure = fn(&SecurityRule) -> usize;
    let limits: [(&str, usize, Measure); 3] = [
        ("rules", MAX_RULES, |_| 1),
        ("source addresses", MAX_ADDRESSES, |rule| rule.sources.len()),
        ("destination addresses", MAX_ADDRESSES, |rule| rule.destinations.len()),
    ];
    for (what, limit, measure) in limits {
        let count = future.values().copied().map(measure).sum::<usize>();
        if count > limit.max(existing.iter().map(measure).sum()) {
            return Err(format!("it would have {count} {what}, and Azure's limit is {limit}"));
        }
    }
    Ok(())
}
