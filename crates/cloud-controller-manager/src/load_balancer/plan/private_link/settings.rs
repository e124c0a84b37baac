//! The settings that a Private Link service should have. What already means the same is kept as it is.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, MAX_NAME_BYTES, PrivateLink, PrivateLinkAddress, PrivateLinkSettings},
    tags::{TagPolicy, Tags},
};

use super::{
    inheritance::{INHERITED_TAG, inherit},
    ownership::OWNER_TAG,
};
use crate::load_balancer::{
    intent::{PrivateLinkIntent, Service},
    names::cut,
    plan::{public_ip::CLUSTER, world::World},
};

/// Also returns why the link goes without some of its tags, if it does.
pub fn settings(
    world: &World<'_>,
    service: &Service,
    wanted: &PrivateLinkIntent,
    id: &ResourceId,
    frontend: &Frontend,
    existing: Option<&PrivateLink>,
) -> (PrivateLinkSettings, Option<String>) {
    let key = service.key();
    let (wanted, inherited) =
        existing.map_or_else(|| (wanted.clone(), String::new()), |link| inherit(wanted, link, &key));
    let held = existing.map(|link| link.settings.clone()).unwrap_or_default();
    let fold =
        |items: &BTreeSet<String>| items.iter().map(|item| item.to_lowercase()).collect::<BTreeSet<_>>();
    let either = |held: BTreeSet<String>, wanted: &BTreeSet<String>| {
        if fold(&held) == fold(wanted) { held } else { wanted.clone() }
    };
    let addresses =
        addresses(&wanted, id.name(), &world.azure.virtual_network().child("subnets", &wanted.subnet));
    let (tags, tag_problem) = tags(world, id, existing.map(|link| &link.settings.tags), &key, &inherited);
    let settings = PrivateLinkSettings {
        frontends: if held.frontends.is_empty() { vec![frontend.id.clone()] } else { held.frontends },
        addresses: if meaning(&held.addresses) == meaning(&addresses) { held.addresses } else { addresses },
        proxy_protocol: wanted.proxy_protocol,
        fqdns: either(held.fqdns, &wanted.fqdns),
        visibility: either(held.visibility, &wanted.visibility),
        auto_approval: either(held.auto_approval, &wanted.auto_approval),
        tags,
    };
    (settings, tag_problem)
}

/// Where Azure refuses the config's tags, the link still gets those that say whose it is.
fn tags(
    world: &World<'_>,
    id: &ResourceId,
    held: Option<&Tags>,
    owner: &str,
    inherited: &str,
) -> (Tags, Option<String>) {
    let current = held.cloned().unwrap_or_default();
    let mut kept = current.clone();
    let mut ownership: Tags = [(CLUSTER[0], world.cluster_name), (OWNER_TAG, owner)].into_iter().collect();
    if inherited.is_empty() {
        kept.remove(INHERITED_TAG);
    } else {
        ownership.set(INHERITED_TAG, inherited);
    }
    let (history, wanted) = (world.engine.tag_history(id), world.config.tags.apply(&kept, &ownership));
    let tags = history
        .to_write(&current, &wanted)
        .or_else(|| history.to_write(&current, &TagPolicy::default().apply(&kept, &ownership)))
        .or_else(|| held.cloned());
    (tags.unwrap_or(ownership), history.problem(&current, &wanted))
}

fn addresses(wanted: &PrivateLinkIntent, link: &str, subnet: &ResourceId) -> Vec<PrivateLinkAddress> {
    let stem = format!("{}-{link}", wanted.subnet);
    let fixed = wanted.fixed_addresses.iter().map(|address| (format!("-static-{address}"), Some(*address)));
    let dynamic = (0..).map(|index| (format!("-dynamic-{index}"), None));
    let address = |(position, (suffix, fixed)): (usize, (String, _))| PrivateLinkAddress {
        name: format!("{}{suffix}", cut(&stem, MAX_NAME_BYTES - suffix.len())),
        subnet: subnet.clone(),
        fixed,
        primary: position == 0,
    };
    fixed.chain(dynamic).take(wanted.address_count).enumerate().map(address).collect()
}

/// Neither names nor order matter, nor which of several dynamic addresses is the primary one.
fn meaning(addresses: &[PrivateLinkAddress]) -> Vec<(&ResourceId, Option<std::net::IpAddr>, bool)> {
    let mut meaning: Vec<_> = addresses
        .iter()
        .map(|address| (&address.subnet, address.fixed, address.primary && address.fixed.is_some()))
        .collect();
    meaning.sort();
    meaning
}
