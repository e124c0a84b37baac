//! Which Services are on an address, and which of them holds it. Its namespace decides for the address.

use azure_cloud::network::{Frontend, PublicIp};

use super::{
    index::Observed, ip_names::service_prefix_in, ip_ownership::IpOwnership, service::ObservedService,
};

/// The holder comes first: the Service that the frontend was made for while it is there, and else the oldest.
pub fn address_users<'o, 'a>(
    observed: &'o Observed<'a>,
    ip: Option<&PublicIp>,
    frontend: Option<&Frontend>,
) -> Vec<&'o ObservedService<'a>> {
    let address = ip.map_or_else(|| frontend?.private_address(), |ip| ip.address);
    let rules = frontend.map_or(&[][..], |frontend| observed.rules_on(&frontend.id));
    let creator = frontend.and_then(|frontend| observed.owner_of(frontend.id.name()));
    let mut users: Vec<_> = rules.iter().filter_map(|rule| observed.owner_of(&rule.name)).collect();
    users.extend(
        creator.filter(|creator| {
            rules.is_empty() || address.is_some_and(|address| creator.shows_as_own(address))
        }),
    );
    // An IP that is about to get its frontend, or has just lost it, has only its tag.
    if users.is_empty()
        && let Some(ownership) = ip.and_then(|ip| IpOwnership::of(observed, ip))
    {
        let made_for =
            ip.and_then(|ip| observed.owner_of(&service_prefix_in(observed.cluster_name, ip.id().name())?));
        match made_for.filter(|service| ownership.users.len() == 1 && ownership.lists(service)) {
            Some(only) => users.push(only),
            None => users.extend(observed.services.iter().filter(|service| ownership.lists(service))),
        }
    }
    users.sort_by_key(|user| (creator.is_none_or(|creator| creator.index != user.index), user.index));
    users.dedup_by_key(|user| user.index);
    users
}
