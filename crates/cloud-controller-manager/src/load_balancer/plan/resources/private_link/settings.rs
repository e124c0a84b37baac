//! The settings that a Private Link service should have. What already means the same is kept as it is.

use std::{collections::BTreeSet, net::IpAddr};

use azure_cloud::{
    arm::ResourceId,
    network::{
        Frontend, FrontendAddress, MAX_NAME_BYTES, PrivateLink, PrivateLinkAddress, PrivateLinkSettings,
    },
    tags::{TagPolicy, Tags},
};

use super::inheritance::{INHERITED_TAG, inherit};
use crate::load_balancer::{
    intent::{PrivateLinkIntent, Service, annotations::PLS_SUBNET},
    names::cut,
    plan::observed::{CLUSTER_TAG, OWNER_TAG, Observed},
};

/// Also returns why the Private Link service goes without some of its tags, if it does.
pub fn desired_settings(
    observed: &Observed<'_>,
    service: &Service,
    desired: &PrivateLinkIntent,
    id: &ResourceId,
    frontend: &Frontend,
    existing: Option<&PrivateLink>,
) -> (PrivateLinkSettings, Option<String>) {
    let key = service.key();
    let (mut desired, inherited) = existing.map_or_else(
        || (desired.clone(), String::new()),
        |private_link| inherit(desired, private_link, &key),
    );
    let current = existing.map(|private_link| private_link.settings.clone()).unwrap_or_default();
    if let Some(subnet) = kept_subnet(&desired, frontend, &current) {
        desired.subnet = subnet.into();
    }
    let fold =
        |items: &BTreeSet<String>| items.iter().map(|item| item.to_lowercase()).collect::<BTreeSet<_>>();
    let either = |current: BTreeSet<String>, desired: &BTreeSet<String>| {
        if fold(&current) == fold(desired) { current } else { desired.clone() }
    };
    let addresses =
        addresses(&desired, id.name(), &observed.azure.virtual_network().child("subnets", &desired.subnet));
    let (tags, tag_problem) =
        tags(observed, id, existing.map(|private_link| &private_link.settings.tags), &key, &inherited);
    let settings = PrivateLinkSettings {
        frontends: if current.frontends.is_empty() { vec![frontend.id.clone()] } else { current.frontends },
        addresses: if meaning(&current.addresses) == meaning(&addresses) {
            current.addresses
        } else {
            addresses
        },
        proxy_protocol: desired.proxy_protocol,
        fqdns: either(current.fqdns, &desired.fqdns),
        visibility: either(current.visibility, &desired.visibility),
        auto_approval: either(current.auto_approval, &desired.auto_approval),
        tags,
    };
    (settings, tag_problem)
}

/// A frontend stays in its subnet when the Service stops naming that, and so do the NAT addresses beside it.
fn kept_subnet<'f>(
    desired: &PrivateLinkIntent,
    frontend: &'f Frontend,
    current: &PrivateLinkSettings,
) -> Option<&'f str> {
    let FrontendAddress::Private { subnet, .. } = &frontend.address else { return None };
    let is_beside = current.addresses.first().is_some_and(|address| address.subnet == *subnet);
    (is_beside && !desired.stated.contains(&PLS_SUBNET.key)).then(|| subnet.name())
}

/// Where Azure refuses the config's tags, the Private Link service still gets those that say whose it is.
fn tags(
    observed: &Observed<'_>,
    id: &ResourceId,
    existing: Option<&Tags>,
    owner: &str,
    inherited: &str,
) -> (Tags, Option<String>) {
    let current = existing.cloned().unwrap_or_default();
    let mut kept = current.clone();
    let mut ownership: Tags =
        [(CLUSTER_TAG[0], observed.cluster_name), (OWNER_TAG, owner)].into_iter().collect();
    if inherited.is_empty() {
        kept.remove(INHERITED_TAG);
    } else {
        ownership.set(INHERITED_TAG, inherited);
    }
    let (history, desired) = (observed.engine.tag_history(id), observed.config.tags.apply(&kept, &ownership));
    let tags = history
        .to_write(&current, &desired)
        .or_else(|| history.to_write(&current, &TagPolicy::default().apply(&kept, &ownership)))
        .or_else(|| existing.cloned());
    (tags.unwrap_or(ownership), history.problem(&current, &desired))
}

fn addresses(
    desired: &PrivateLinkIntent,
    private_link: &str,
    subnet: &ResourceId,
) -> Vec<PrivateLinkAddress> {
    let stem = format!("{}-{private_link}", desired.subnet);
    let fixed = desired.fixed_addresses.iter().map(|address| (format!("-static-{address}"), Some(*address)));
    let dynamic = (0..).map(|index| (format!("-dynamic-{index}"), None));
    let address = |(position, (suffix, fixed)): (usize, (String, _))| PrivateLinkAddress {
        name: format!("{}{suffix}", cut(&stem, MAX_NAME_BYTES - suffix.len())),
        subnet: subnet.clone(),
        fixed,
        primary: position == 0,
    };
    fixed.chain(dynamic).take(desired.address_count).enumerate().map(address).collect()
}

/// Neither names nor order matter, nor which of several dynamic addresses is the primary one.
fn meaning(addresses: &[PrivateLinkAddress]) -> Vec<(&ResourceId, Option<IpAddr>, bool)> {
    let mut meaning: Vec<_> = addresses
        .iter()
        .map(|address| (&address.subnet, address.fixed, address.primary && address.fixed.is_some()))
        .collect();
    meaning.sort();
    meaning
}
