//! Finds Private Link services. A frontend does not say which one is on it, so they are listed.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::{ResourceId, ResourceType},
    config::Sku,
    network::{Frontend, PrivateLink},
};

use super::{index::Observed, ip_ownership::CLUSTER_TAG, service::ObservedService, unread::Unread};

/// The Private Link service on a frontend.
pub enum AttachedPrivateLink<'a> {
    Nothing,
    Ours(&'a PrivateLink),
    Foreign,
}

/// Whether the cloud has no Private Link at all, as Azure Stack Hub has none.
pub fn is_unsupported(unread: &Unread<'_>) -> bool {
    matches!(unread, Unread::Failed(_, error) if error.is_unsupported_type())
}

/// Those in one resource group. A resource group that does not exist has none, and nor has a cloud without
/// the type.
pub fn private_links_in<'a>(
    observed: &Observed<'a>,
    list: &ResourceId,
) -> Result<impl Iterator<Item = &'a PrivateLink> + use<'a>, Unread<'a>> {
    let private_links = match observed.azure.private_links(list) {
        Err(unread) if unread.is_missing() || is_unsupported(&unread) => None,
        private_links => Some(private_links?),
    };
    Ok(private_links.into_iter().flatten())
}

/// Ours go in the VMs' subscription. Where the network has its own, people put theirs in that one.
fn usual_lists(observed: &Observed<'_>) -> impl Iterator<Item = ResourceId> {
    let (ours, load_balancers) =
        (observed.azure.private_link_list(None), observed.azure.load_balancer_list());
    let beside_load_balancers = (!load_balancers.subscription().eq_ignore_ascii_case(ours.subscription()))
        .then(|| {
            ResourceType::PrivateLinkService
                .in_resource_group(load_balancers.subscription(), load_balancers.resource_group())
        });
    [ours].into_iter().chain(beside_load_balancers)
}

/// The usual resource groups, and each that a Service names.
pub fn all_private_link_lists(observed: &Observed<'_>) -> BTreeSet<ResourceId> {
    let named = observed
        .cluster
        .services
        .values()
        .filter_map(|known| known.service.lenient.private_link_resource_group.as_deref());
    named
        .map(|resource_group| observed.azure.private_link_list(Some(resource_group)))
        .chain(usual_lists(observed))
        .collect()
}

/// Looks in every resource group where this Service may have put one. If there is one elsewhere, Azure
/// refuses to remove the frontend.
pub fn private_link_on<'a>(
    observed: &Observed<'a>,
    service: &ObservedService<'_>,
    frontend: &Frontend,
) -> Result<AttachedPrivateLink<'a>, Unread<'a>> {
    if observed.load_balancer(&frontend.id.top()).is_some_and(|load_balancer| load_balancer.sku == Sku::Basic)
    {
        return Ok(AttachedPrivateLink::Nothing);
    }
    let mut lists = service.known.used_resources.private_link_lists.clone();
    lists.insert(observed.azure.private_link_list(service.lenient.private_link_resource_group.as_deref()));
    lists.extend(usual_lists(observed));
    for list in lists {
        match private_links_in(observed, &list)
            .map(|mut private_links| private_links.find(|private_link| private_link.is_on(&frontend.id)))
        {
            Ok(Some(private_link)) if is_our_private_link(observed, private_link) => {
                return Ok(AttachedPrivateLink::Ours(private_link));
            }
            Ok(Some(_)) => return Ok(AttachedPrivateLink::Foreign),
            Err(unread) if !unread.is_out_of_reach() => return Err(unread),
            _ => {}
        }
    }
    Ok(AttachedPrivateLink::Nothing)
}

/// Those on a load balancer, ours or not. A resource group that we may not list is no reason to wait,
/// unless a Service asks for one in it.
pub fn private_links_on<'a>(
    observed: &Observed<'a>,
    load_balancer: &ResourceId,
) -> Result<Vec<&'a PrivateLink>, Unread<'a>> {
    let is_asked_for = |list: &ResourceId| {
        let mut services = observed.cluster.services.values().map(|known| &known.service);
        services.any(|service| {
            service.lenient.wants_private_link
                && observed.azure.private_link_list(service.lenient.private_link_resource_group.as_deref())
                    == *list
        })
    };
    // Every list is asked for before the first that is pending is reported.
    let reads: Vec<_> = all_private_link_lists(observed)
        .into_iter()
        .map(|list| (private_links_in(observed, &list), list))
        .collect();
    let mut found = Vec::new();
    for (private_links, list) in reads {
        match private_links {
            Ok(private_links) => found.extend(private_links),
            Err(unread) if unread.is_out_of_reach() && !is_asked_for(&list) => {}
            Err(unread) => return Err(unread),
        }
    }
    found.retain(|private_link| {
        private_link.settings.frontends.iter().any(|frontend| frontend.is_within(load_balancer))
    });
    Ok(found)
}

pub const OWNER_TAG: &str = "k8s-azure-owner-service";

pub fn is_our_private_link(observed: &Observed<'_>, private_link: &PrivateLink) -> bool {
    let cluster = private_link.settings.tags.get(CLUSTER_TAG[0]);
    cluster.is_some_and(|cluster| cluster.trim().eq_ignore_ascii_case(observed.cluster_name))
}

/// The `namespace/name` in its tag. That Service may have gone.
pub fn private_link_owner(private_link: &PrivateLink) -> &str {
    private_link.settings.tags.get(OWNER_TAG).unwrap_or_default().trim()
}
