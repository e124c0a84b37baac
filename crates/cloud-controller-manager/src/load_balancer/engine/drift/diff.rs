//! The parts in which two versions of a resource differ, each with a description for an Event.

use std::{collections::BTreeSet, fmt::Display, net::IpAddr};

use azure_cloud::{
    arm::ResourceId,
    network::{Child, LoadBalancer, Pool},
};

use super::part::{Part, PartId, by_name, destinations_between};
use crate::load_balancer::{notice::quoted, snapshot::TypedResource};

/// `after` is `None` for a resource that has been deleted.
pub fn between(before: &TypedResource, after: Option<&TypedResource>) -> Vec<(PartId, String)> {
    let id = &before.resource().id;
    let (mut changes, mut in_pools) = (Vec::new(), Vec::new());
    let tags_changed = || (Part::Tags, format!("the tags of {} were changed", id.name()));
    match (before, after) {
        (TypedResource::LoadBalancer(before), _) => {
            let after =
                if let Some(TypedResource::LoadBalancer(after)) = after { Some(&**after) } else { None };
            add_changed_children(
                &mut changes,
                "frontend",
                &before.frontends,
                after.map(|after| &*after.frontends),
            );
            add_changed_children(&mut changes, "rule", &before.rules, after.map(|after| &*after.rules));
            add_changed_children(&mut changes, "probe", &before.probes, after.map(|after| &*after.probes));
            for pool in &before.pools {
                if after.and_then(|after| after.pool(&pool.id)).is_none() {
                    let part = Part::Child(Pool::COLLECTION, pool.name().to_lowercase());
                    changes.push((part, format!("backend pool {} was deleted", pool.name())));
                }
                in_pools.extend(changed_addresses(pool, after));
            }
            changes.extend(after.is_none_or(|after| after.tags != before.tags).then(tags_changed));
        }
        (TypedResource::SecurityGroup(before), Some(TypedResource::SecurityGroup(after))) => {
            for (old, new) in differing_pairs(&before.rules, &after.rules) {
                let description = describe_change("security rule", old, new);
                let destinations = destinations_between(old, new).into_iter().cloned();
                changes.extend(destinations.map(|text| (Part::Destination(text), description.clone())));
            }
            changes.extend((after.tags != before.tags).then(tags_changed));
        }
        (TypedResource::PublicIp(_), None) => {
            changes.push((Part::Whole, format!("public IP {} was deleted", id.name())))
        }
        (TypedResource::PublicIp(before), Some(TypedResource::PublicIp(after))) => {
            if before.dns_label != after.dns_label {
                changes.push((Part::Whole, format!("the DNS label of {} was changed", id.name())));
            } else if (&before.tags, &before.ip_tags) != (&after.tags, &after.ip_tags) {
                changes.push((Part::Whole, tags_changed().1));
            }
        }
        _ => {}
    }
    changes.into_iter().map(|(part, description)| ((id.clone(), part), description)).chain(in_pools).collect()
}

/// The pools that an interface or instance was in, and no longer is.
pub fn pools_left(
    id: &ResourceId,
    before: Vec<ResourceId>,
    after: Option<&TypedResource>,
) -> Vec<(PartId, String)> {
    let Some(member) = after.and_then(TypedResource::member) else { return Vec::new() };
    let describe = |pool: ResourceId| {
        let description = format!("{} was removed from backend pool {}", id.short(), pool.name());
        ((id.clone(), Part::Membership(pool)), description)
    };
    before.into_iter().filter(|pool| !member.is_in(pool)).map(describe).collect()
}

fn changed_addresses(before: &Pool, after: Option<&LoadBalancer>) -> Vec<(PartId, String)> {
    let ips_of = |pool: Option<&Pool>| {
        BTreeSet::from_iter(pool.iter().flat_map(|pool| &pool.addresses).map(|entry| entry.ip))
    };
    let (old, new) = (ips_of(Some(before)), ips_of(after.and_then(|after| after.pool(&before.id))));
    let describe = |ip: &IpAddr| {
        let verb = if old.contains(ip) { "removed from" } else { "added to" };
        ((before.id.clone(), Part::Address(*ip)), format!("{ip} was {verb} backend pool {}", before.name()))
    };
    old.symmetric_difference(&new).map(describe).collect()
}

fn add_changed_children<C: Child + PartialEq>(
    changes: &mut Vec<(Part, String)>,
    kind: &str,
    before: &[C],
    after: Option<&[C]>,
) {
    for (old, new) in differing_pairs(before, after.unwrap_or_default()) {
        let name = old.or(new).map_or("", Child::name);
        changes.push((Part::Child(C::COLLECTION, name.to_lowercase()), describe_change(kind, old, new)));
    }
}

/// The children that differ, as they were and as they are.
fn differing_pairs<'c, C: Child + PartialEq>(
    before: &'c [C],
    after: &'c [C],
) -> Vec<(Option<&'c C>, Option<&'c C>)> {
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

fn describe_change<C: Child + Display>(kind: &str, old: Option<&C>, new: Option<&C>) -> String {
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
