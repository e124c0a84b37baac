//! Finds Private Link services. A frontend does not say which one is on it, so they are listed.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::{ResourceId, ResourceType},
    config::Sku,
    network::{Frontend, PrivateLink},
};

use super::ownership::is_ours;
use crate::load_balancer::plan::{azure::Unread, case::Case, world::World};

pub enum Attached<'a> {
    Nothing,
    Ours(&'a PrivateLink),
    Foreign,
}

/// Whether the cloud has no Private Link at all, as Azure Stack Hub has none.
pub fn is_unsupported(unread: &Unread<'_>) -> bool {
    matches!(unread, Unread::Failed(_, error) if error.is_unsupported_type())
}

/// The links in a group. A group that does not exist has none, and nor has a cloud without the type.
pub fn links_in<'a>(
    world: &World<'a>,
    list: &ResourceId,
) -> Result<impl Iterator<Item = &'a PrivateLink> + use<'a>, Unread<'a>> {
    let links = match world.azure.private_links(list) {
        Err(unread) if unread.is_missing() || is_unsupported(&unread) => None,
        links => Some(links?),
    };
    Ok(links.into_iter().flatten())
}

/// Ours go in the machines' subscription. Where the network has its own, people put theirs in that one.
fn usual_lists(world: &World<'_>) -> impl Iterator<Item = ResourceId> {
    let (ours, balancers) = (world.azure.link_list(None), world.azure.balancer_list());
    let beside_balancers = (!balancers.subscription().eq_ignore_ascii_case(ours.subscription())).then(|| {
        ResourceType::PrivateLinkService.in_group(balancers.subscription(), balancers.resource_group())
    });
    [ours].into_iter().chain(beside_balancers)
}

/// The usual groups, and each that a Service names.
pub fn all_lists(world: &World<'_>) -> BTreeSet<ResourceId> {
    let named = world
        .cluster
        .services
        .values()
        .filter_map(|known| known.service.lenient.private_link_resource_group.as_deref());
    named.map(|group| world.azure.link_list(Some(group))).chain(usual_lists(world)).collect()
}

/// Looks in every group where this Service may have put one. If one hides elsewhere, Azure keeps the frontend.
pub fn attached_to<'a>(
    world: &World<'a>,
    case: &Case<'_>,
    frontend: &Frontend,
) -> Result<Attached<'a>, Unread<'a>> {
    if world.balancer(&frontend.id.top()).is_some_and(|balancer| balancer.sku == Sku::Basic) {
        return Ok(Attached::Nothing);
    }
    let mut lists = &case.used_resources.private_link_lists | &case.known.used_resources.private_link_lists;
    lists.extend(usual_lists(world));
    for list in lists {
        match links_in(world, &list).map(|mut links| links.find(|link| link.is_on(&frontend.id))) {
            Ok(Some(link)) if is_ours(world, link) => return Ok(Attached::Ours(link)),
            Ok(Some(_)) => return Ok(Attached::Foreign),
            Err(unread) if !unread.is_out_of_reach() => return Err(unread),
            _ => {}
        }
    }
    Ok(Attached::Nothing)
}

/// The links on a load balancer, ours or not. An identity that may not list a group is no reason to wait,
/// unless a Service asks for a link in it.
pub fn links_on<'a>(world: &World<'a>, balancer: &ResourceId) -> Result<Vec<&'a PrivateLink>, Unread<'a>> {
    let is_asked_for = |list: &ResourceId| {
        let mut services = world.cluster.services.values().map(|known| &known.service);
        services.any(|service| {
            service.lenient.wants_private_link
                && world.azure.link_list(service.lenient.private_link_resource_group.as_deref()) == *list
        })
    };
    // Every list is asked for before the first that is pending is reported.
    let reads: Vec<_> = all_lists(world).into_iter().map(|list| (links_in(world, &list), list)).collect();
    let mut found = Vec::new();
    for (links, list) in reads {
        match links {
            Ok(links) => found.extend(links),
            Err(unread) if unread.is_out_of_reach() && !is_asked_for(&list) => {}
            Err(unread) => return Err(unread),
        }
    }
    found.retain(|link| link.settings.frontends.iter().any(|frontend| frontend.is_within(balancer)));
    Ok(found)
}
