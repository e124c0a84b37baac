//! The settings that a Private Link service should have. What already means the same is kept as it is.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, PrivateLink, PrivateLinkAddress, PrivateLinkSettings},
};

use super::OWNER_TAG;
use crate::load_balancer::{
    intent::{PrivateLinkIntent, Service},
    names::cut,
    plan::{public_ip::CLUSTER, world::World},
};

const MAX_NAME_BYTES: usize = 80;

pub fn settings(
    world: &World<'_>,
    service: &Service,
    wanted: &PrivateLinkIntent,
    id: &ResourceId,
    subnet: &ResourceId,
    frontend: &Frontend,
    existing: Option<&PrivateLink>,
) -> PrivateLinkSettings {
    let held = existing.map(|link| link.settings.clone()).unwrap_or_default();
    let fold =
        |items: &BTreeSet<String>| items.iter().map(|item| item.to_lowercase()).collect::<BTreeSet<_>>();
    let either = |held: BTreeSet<String>, wanted: &BTreeSet<String>| {
        if fold(&held) == fold(wanted) { held } else { wanted.clone() }
    };
    let addresses = addresses(wanted, id.name(), subnet);
    let ownership = [(CLUSTER[0], world.cluster_name), (OWNER_TAG, &service.key())].into_iter().collect();
    PrivateLinkSettings {
        frontends: if held.frontends.is_empty() { vec![frontend.id.clone()] } else { held.frontends },
        addresses: if meaning(&held.addresses) == meaning(&addresses) { held.addresses } else { addresses },
        proxy_protocol: wanted.proxy_protocol,
        fqdns: either(held.fqdns, &wanted.fqdns),
        visibility: either(held.visibility, &wanted.visibility),
        auto_approval: either(held.auto_approval, &wanted.auto_approval),
        tags: world.config.tags.apply(&held.tags, &ownership),
    }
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
