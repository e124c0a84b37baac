//! What a Private Link service keeps of its last owner's settings.
//!
//! Consumers depend on them, so each stays until the heir states it. A tag on the link lists those that
//! remain, which is how a restart tells them from settings that the heir has dropped.

use std::net::IpAddr;

use azure_cloud::network::PrivateLink;

use super::ownership::owner;
use crate::load_balancer::intent::{PrivateLinkIntent, annotations::*};

pub const INHERITED_TAG: &str = "k8s-azure-inherited-settings";

/// `wanted` with what Service `key` inherits filled in, and the value for the tag.
pub fn inherit(wanted: &PrivateLinkIntent, link: &PrivateLink, key: &str) -> (PrivateLinkIntent, String) {
    let (held, mut merged) = (&link.settings, wanted.clone());
    let is_taking_over = !owner(link).eq_ignore_ascii_case(key);
    let listed: Vec<_> = held.tags.get(INHERITED_TAG).unwrap_or_default().split(',').collect();
    let mut inherited = Vec::new();
    let mut keeps = |annotation: &'static str, differs: bool| {
        let name = annotation.trim_start_matches(LINK_PREFIX);
        let is_kept =
            differs && !wanted.stated.contains(&annotation) && (is_taking_over || listed.contains(&name));
        inherited.extend(is_kept.then_some(name));
        is_kept
    };
    if keeps(LINK_PROXY_PROTOCOL.key, held.proxy_protocol) {
        merged.proxy_protocol = true;
    }
    for (annotation, held, merged) in [
        (LINK_FQDNS.key, &held.fqdns, &mut merged.fqdns),
        (LINK_VISIBILITY.key, &held.visibility, &mut merged.visibility),
        (LINK_AUTO_APPROVAL.key, &held.auto_approval, &mut merged.auto_approval),
    ] {
        if keeps(annotation, !held.is_empty()) {
            merged.clone_from(held);
        }
    }
    let subnet = held.addresses.first().map_or(wanted.subnet.as_str(), |address| address.subnet.name());
    if keeps(LINK_SUBNET.key, !subnet.eq_ignore_ascii_case(&wanted.subnet)) {
        merged.subnet = subnet.into();
    }
    if keeps(LINK_ADDRESS_COUNT.key, held.addresses.len() > wanted.address_count) {
        merged.address_count = held.addresses.len();
    }
    // Static addresses cannot follow the link to another subnet.
    let fixed = fixed_addresses(link);
    if keeps(LINK_ADDRESSES.key, !fixed.is_empty() && subnet.eq_ignore_ascii_case(&merged.subnet)) {
        merged.fixed_addresses = fixed;
    }
    (merged, inherited.join(","))
}

/// The primary one first.
fn fixed_addresses(link: &PrivateLink) -> Vec<IpAddr> {
    let (primary, others): (Vec<_>, Vec<_>) =
        link.settings.addresses.iter().partition(|address| address.primary);
    primary.into_iter().chain(others).filter_map(|address| address.fixed).collect()
}
