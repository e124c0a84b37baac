//! What a Private Link service keeps of its last owner's settings.
//!
//! Consumers depend on them, so each stays until the heir states it. A tag on the Private Link service lists
//! those that remain, which is how a restart tells them from settings that the heir has dropped.

use std::net::IpAddr;

use azure_cloud::network::PrivateLink;

use crate::load_balancer::{
    intent::{
        PrivateLinkIntent,
        annotations::{
            PLS_ADDRESS_COUNT, PLS_ADDRESSES, PLS_AUTO_APPROVAL, PLS_FQDNS, PLS_PREFIX, PLS_PROXY_PROTOCOL,
            PLS_SUBNET, PLS_VISIBILITY,
        },
    },
    plan::observed::private_link_owner,
};

pub const INHERITED_TAG: &str = "k8s-azure-inherited-settings";

/// `desired` with what Service `key` inherits filled in, and the value for the tag.
pub fn inherit(
    desired: &PrivateLinkIntent,
    private_link: &PrivateLink,
    key: &str,
) -> (PrivateLinkIntent, String) {
    let (existing, mut merged) = (&private_link.settings, desired.clone());
    let is_taking_over = !private_link_owner(private_link).eq_ignore_ascii_case(key);
    let listed: Vec<_> = existing.tags.get(INHERITED_TAG).unwrap_or_default().split(',').collect();
    let mut inherited = Vec::new();
    let mut keeps = |annotation: &'static str, differs: bool| {
        let name = annotation.trim_start_matches(PLS_PREFIX);
        let is_kept =
            differs && !desired.stated.contains(&annotation) && (is_taking_over || listed.contains(&name));
        inherited.extend(is_kept.then_some(name));
        is_kept
    };
    if keeps(PLS_PROXY_PROTOCOL.key, existing.proxy_protocol) {
        merged.proxy_protocol = true;
    }
    for (annotation, existing, merged) in [
        (PLS_FQDNS.key, &existing.fqdns, &mut merged.fqdns),
        (PLS_VISIBILITY.key, &existing.visibility, &mut merged.visibility),
        (PLS_AUTO_APPROVAL.key, &existing.auto_approval, &mut merged.auto_approval),
    ] {
        if keeps(annotation, !existing.is_empty()) {
            merged.clone_from(existing);
        }
    }
    let subnet = existing.addresses.first().map_or(desired.subnet.as_str(), |address| address.subnet.name());
    if keeps(PLS_SUBNET.key, !subnet.eq_ignore_ascii_case(&desired.subnet)) {
        merged.subnet = subnet.into();
    }
    if keeps(PLS_ADDRESS_COUNT.key, existing.addresses.len() > desired.address_count) {
        merged.address_count = existing.addresses.len();
    }
    // Static addresses cannot follow the Private Link service to another subnet.
    let fixed = fixed_addresses(private_link);
    if keeps(PLS_ADDRESSES.key, !fixed.is_empty() && subnet.eq_ignore_ascii_case(&merged.subnet)) {
        merged.fixed_addresses = fixed;
    }
    (merged, inherited.join(","))
}

/// The primary one first.
fn fixed_addresses(private_link: &PrivateLink) -> Vec<IpAddr> {
    let (primary, others): (Vec<_>, Vec<_>) =
        private_link.settings.addresses.iter().partition(|address| address.primary);
    primary.into_iter().chain(others).filter_map(|address| address.fixed).collect()
}
