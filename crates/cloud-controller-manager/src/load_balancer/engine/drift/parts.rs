//! The parts of a resource that differ between two reads, and those that a write touches.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    net::IpAddr,
};

use azure_cloud::{
    arm::ResourceId,
    network::{Child, ChildEdit, LoadBalancer, Pool, SecurityRule},
};

use crate::load_balancer::{
    notice::quoted,
    plan::{Action, Write},
    snapshot::{Item, Snapshot},
};

/// Fine enough that no two Services' needs share one, unless the Services share the thing itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// A load balancer's child, by its list and its name in lower case.
    Child(&'static str, String),
    /// What the security rules say about one destination.
    Destination(String),
    Address(IpAddr),
    /// A machine's place in a pool.
    Membership(ResourceId),
    Tags,
    Whole,
    /// Something that never counts as a repair.
    Other,
}

/// A part, by the id that its writes have.
pub type Place = (ResourceId, Part);

pub fn written_by(write: &Write, snapshot: &Snapshot) -> Vec<Part> {
    let mut parts = Vec::new();
    match (&write.action, snapshot.item(&write.id)) {
        (Action::EditLoadBalancer(edit), _) => {
            parts.extend(children_in(&edit.frontends).chain(children_in(&edit.pools)));
            parts.extend(children_in(&edit.rules).chain(children_in(&edit.probes)));
            parts.extend(edit.tags.as_ref().map(|_| Part::Tags));
        }
        (Action::EditSecurityGroup(edit), Some(Item::SecurityGroup(group))) => {
            let held = by_name(&group.rules);
            let put = edit.rules.put.iter().chain(&edit.redirected).map(|rule| (&rule.name, Some(rule)));
            let touched = put
                .chain(edit.rules.remove.iter().map(|name| (name, None)))
                .flat_map(|(name, rule)| destinations_between(held.get(&name.to_lowercase()).copied(), rule));
            parts.extend(BTreeSet::from_iter(touched).into_iter().cloned().map(Part::Destination));
            parts.extend(edit.tags.as_ref().map(|_| Part::Tags));
        }
        (Action::EditPool(edit), _) => {
            parts.extend(edit.add.iter().chain(&edit.remove).map(|entry| Part::Address(entry.ip)));
            parts.extend(edit.changes_admin_states().then_some(Part::Other));
        }
        (Action::EditMember(edit), _) => {
            parts.extend(edit.join.iter().map(|(_, pool)| Part::Membership(pool.clone())));
            parts.extend(edit.leave.first().map(|_| Part::Other));
        }
        (Action::CreateIp(_) | Action::EditIp(_), _) => parts.push(Part::Whole),
        _ => {}
    }
    parts
}

fn children_in<C: Child>(edit: &ChildEdit<C>) -> impl Iterator<Item = Part> {
    let names = edit.put.iter().map(Child::name).chain(edit.remove.iter().map(String::as_str));
    names.map(|name| Part::Child(C::COLLECTION, name.to_lowercase()))
}

/// Each difference, with words for it. `after` is `None` for a resource that has been deleted.
pub fn changed_between(before: &Item, after: Option<&Item>) -> Vec<(Place, String)> {
    let id = &before.resource().id;
    let (mut changes, mut in_pools) = (Vec::new(), Vec::new());
    let tags = || (Part::Tags, format!("the tags of {} were changed", id.name()));
    match (before, after) {
        (Item::LoadBalancer(before), _) => {
            let after = if let Some(Item::LoadBalancer(after)) = after { Some(&**after) } else { None };
            children(&mut changes, "frontend", &before.frontends, after.map(|after| &*after.frontends));
            children(&mut changes, "rule", &before.rules, after.map(|after| &*after.rules));
            children(&mut changes, "probe", &before.probes, after.map(|after| &*after.probes));
            for pool in &before.pools {
                if after.and_then(|after| after.pool(&pool.id)).is_none() {
                    let part = Part::Child(Pool::COLLECTION, pool.name().to_lowercase());
                    changes.push((part, format!("backend pool {} was deleted", pool.name())));
                }
                in_pools.extend(addresses(pool, after));
            }
            changes.extend(after.is_none_or(|after| after.tags != before.tags).then(tags));
        }
        (Item::SecurityGroup(before), Some(Item::SecurityGroup(after))) => {
            for (old, new) in pairs(&before.rules, &after.rules) {
                let what = told("security rule", old, new);
                let destinations = destinations_between(old, new).into_iter().cloned();
                changes.extend(destinations.map(|text| (Part::Destination(text), what.clone())));
            }
            changes.extend((after.tags != before.tags).then(tags));
        }
        (Item::PublicIp(_), None) => {
            changes.push((Part::Whole, format!("public IP {} was deleted", id.name())))
        }
        (Item::PublicIp(before), Some(Item::PublicIp(after))) => {
            if before.dns_label != after.dns_label {
                changes.push((Part::Whole, format!("the DNS label of {} was changed", id.name())));
            } else if (&before.tags, &before.ip_tags) != (&after.tags, &after.ip_tags) {
                changes.push((Part::Whole, tags().1));
            }
        }
        _ => {}
    }
    changes.into_iter().map(|(part, what)| ((id.clone(), part), what)).chain(in_pools).collect()
}

fn addresses(before: &Pool, after: Option<&LoadBalancer>) -> Vec<(Place, String)> {
    let of = |pool: Option<&Pool>| {
        BTreeSet::from_iter(pool.iter().flat_map(|pool| &pool.addresses).map(|entry| entry.ip))
    };
    let (old, new) = (of(Some(before)), of(after.and_then(|after| after.pool(&before.id))));
    let tell = |ip: &IpAddr| {
        let verb = if old.contains(ip) { "removed from" } else { "added to" };
        ((before.id.clone(), Part::Address(*ip)), format!("{ip} was {verb} backend pool {}", before.name()))
    };
    old.symmetric_difference(&new).map(tell).collect()
}

fn children<C: Child + PartialEq>(
    changes: &mut Vec<(Part, String)>,
    kind: &str,
    before: &[C],
    after: Option<&[C]>,
) {
    for (old, new) in pairs(before, after.unwrap_or_default()) {
        let name = old.or(new).map_or("", Child::name);
        changes.push((Part::Child(C::COLLECTION, name.to_lowercase()), told(kind, old, new)));
    }
}

fn by_name<C: Child>(children: &[C]) -> BTreeMap<String, &C> {
    children.iter().map(|child| (child.name().to_lowercase(), child)).collect()
}

/// The children that differ, as they were and as they are.
fn pairs<'c, C: Child + PartialEq>(before: &'c [C], after: &'c [C]) -> Vec<(Option<&'c C>, Option<&'c C>)> {
    if before == after {
        return Vec::new();
    }
    let mut new = by_name(after);
    let mut pairs: Vec<_> =
        by_name(before).into_iter().map(|(name, old)| (Some(old), new.remove(&name))).collect();
    pairs.extend(new.into_values().map(|new| (None, Some(new))));
    pairs.retain(|(old, new)| old != new);
    pairs
}

fn told<C: Child + Display>(kind: &str, old: Option<&C>, new: Option<&C>) -> String {
    let name = old.or(new).map_or("", Child::name);
    match (old, new) {
        (Some(_), Some(new)) => {
            let text = new.to_string();
            let settings = text.strip_prefix(new.name()).unwrap_or(&text).trim_start_matches([':', ' ']);
            format!("{kind} {name} was changed to {}", quoted(settings))
        }
        (Some(_), None) => format!("{kind} {name} was deleted"),
        _ => format!("{kind} {name} was added"),
    }
}

/// The destinations that two versions of a rule treat differently.
fn destinations_between<'r>(old: Option<&'r SecurityRule>, new: Option<&'r SecurityRule>) -> Vec<&'r String> {
    let says =
        |rule: &'r SecurityRule| (rule.inbound, rule.allows, rule.protocol, &rule.sources, &rule.ports);
    match (old, new) {
        (Some(old), Some(new)) if says(old) == says(new) => {
            old.destinations.symmetric_difference(&new.destinations).collect()
        }
        _ => old.into_iter().chain(new).flat_map(|rule| &rule.destinations).collect(),
    }
}
