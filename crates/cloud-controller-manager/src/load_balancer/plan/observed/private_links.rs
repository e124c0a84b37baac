//! Finds Private Link services. A frontend does not say which one is on it, so they are listed.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::{ResourceId, ResourceType},
    config::Sku,
    network::{Frontend, PrivateLink},
};

use super::{index::Observed, ip_ownership::CLUSTER_TAG, service::ObservedService, unread::Unread};
use crate::load_balancer::snapshot::{Query, Tick};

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

/// The resource groups that have one on a frontend that `is_sought`, by a list of the whole subscription from
/// after `since`. Nothing else leads to one whose annotation has changed or gone.
fn lists_in_subscription<'a>(
    observed: &Observed<'a>,
    since: Tick,
    is_sought: impl Fn(&ResourceId) -> bool,
) -> Result<BTreeSet<ResourceId>, Unread<'a>> {
    let list = ResourceType::PrivateLinkService.in_subscription(&observed.config.subscription_id);
    match observed.azure.require(Query::List(list.clone()), since) {
        Err(unread) if unread.is_out_of_reach() || is_unsupported(&unread) => Ok(BTreeSet::new()),
        Err(unread) => Err(unread),
        Ok(()) => Ok(private_links_in(observed, &list)?
            .filter(|private_link| private_link.settings.frontends.iter().any(&is_sought))
            .map(|private_link| private_link.id().collection())
            .collect()),
    }
}

/// The usual resource groups, each that a Service names, and each that has one on our load balancers.
pub fn all_private_link_lists<'a>(observed: &Observed<'a>) -> Result<BTreeSet<ResourceId>, Unread<'a>> {
    let named = observed
        .cluster
        .services
        .values()
        .filter_map(|known| known.service.lenient.private_link_resource_group.as_deref());
    let found = lists_in_subscription(observed, 0, |frontend| observed.frontend(frontend).is_some())?;
    Ok(named
        .map(|resource_group| observed.azure.private_link_list(Some(resource_group)))
        .chain(usual_lists(observed))
        .chain(found)
        .collect())
}

/// The one on a frontend, ours or not. Looks where this Service may have put one, and then everywhere.
pub fn find_private_link<'a>(
    observed: &Observed<'a>,
    service: &ObservedService<'_>,
    frontend: &Frontend,
) -> Result<Option<&'a PrivateLink>, Unread<'a>> {
    if observed.load_balancer(&frontend.id.top()).is_some_and(|load_balancer| load_balancer.sku == Sku::Basic)
    {
        return Ok(None);
    }
    let named = observed.azure.private_link_list(service.lenient.private_link_resource_group.as_deref());
    let used = service.known.used_resources.private_link_lists.iter().cloned();
    let likely = find_in(observed, [named].into_iter().chain(usual_lists(observed)).chain(used), frontend);
    if matches!(likely, Ok(Some(_))) {
        return likely;
    }
    // It is asked for even while a likely one is pending, so that the reads run side by side.
    let elsewhere = lists_in_subscription(observed, service.known.seen, |id| *id == frontend.id);
    find_in(observed, likely.and(elsewhere)?, frontend)
}

fn find_in<'a>(
    observed: &Observed<'a>,
    lists: impl IntoIterator<Item = ResourceId>,
    frontend: &Frontend,
) -> Result<Option<&'a PrivateLink>, Unread<'a>> {
    let mut outcome = Ok(None);
    for list in lists {
        match private_links_in(observed, &list)
            .map(|mut private_links| private_links.find(|private_link| private_link.is_on(&frontend.id)))
        {
            Ok(found @ Some(_)) => return Ok(found),
            Err(unread) if !unread.is_out_of_reach() => outcome = outcome.and(Err(unread)),
            _ => {}
        }
    }
    outcome
}

/// The same, with whose it is.
pub fn private_link_on<'a>(
    observed: &Observed<'a>,
    service: &ObservedService<'_>,
    frontend: &Frontend,
) -> Result<AttachedPrivateLink<'a>, Unread<'a>> {
    Ok(match find_private_link(observed, service, frontend)? {
        Some(private_link) if is_our_private_link(observed, private_link) => {
            AttachedPrivateLink::Ours(private_link)
        }
        Some(_) => AttachedPrivateLink::Foreign,
        None => AttachedPrivateLink::Nothing,
    })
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
    let reads: Vec<_> = all_private_link_lists(observed)?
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
    cluster.is_some_and(|cluster| observed.is_our_cluster_name(cluster.trim()))
}

/// The `namespace/name` in its tag. That Service may have gone.
pub fn private_link_owner(private_link: &PrivateLink) -> &str {
    private_link.settings.tags.get(OWNER_TAG).unwrap_or_default().trim()
}
