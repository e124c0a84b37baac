//! Placement among the entries of `multipleStandardLoadBalancerConfigurations`.

use azure_cloud::{arm::ResourceId, config::LoadBalancerEntry};
use kube::core::{Selector, SelectorExt};

use super::rule_counts::RuleCounts;
use crate::load_balancer::{
    intent::Intent,
    plan::{
        blocker::{Blocker, Failure},
        observed::{Observed, ObservedService},
    },
    snapshot::Labels,
};

/// `current` has the load balancers that the Service is on, and `pinned` the one that has its pinned address.
pub fn place<'a>(
    observed: &Observed<'a>,
    rule_counts: &RuleCounts<'_, '_>,
    service: &ObservedService<'a>,
    intent: &Intent,
    current: &[ResourceId],
    pinned: Option<ResourceId>,
) -> Result<ResourceId, Blocker> {
    let base_name = |id: &ResourceId| observed.base_name_of(id);
    let eligible = eligible(observed, service, intent, &current.iter().map(base_name).collect::<Vec<_>>())?;
    let ids: Vec<_> =
        eligible.iter().map(|entry| observed.load_balancer_id(&entry.name, intent.internal)).collect();
    if let Some(pinned) = pinned {
        return if ids.contains(&pinned) {
            Ok(pinned)
        } else {
            Err(Failure::PinnedToIneligibleLoadBalancer(pinned).into())
        };
    }

    // A Service that changes between public and internal stays with its configuration only if it names
    // configurations or pins an address.
    let is_unconstrained = intent.configurations.is_empty()
        && !intent.per_family.iter().any(|family_intent| family_intent.address.is_pin());
    let mut current: Vec<_> = current
        .iter()
        .filter(|id| !is_unconstrained || observed.is_internal(id) == intent.internal)
        .collect();
    current.sort_by_key(|id| observed.is_internal(id) != intent.internal);
    let stay = current
        .into_iter()
        .map(|id| observed.load_balancer_id(&base_name(id), intent.internal))
        .find_map(|counterpart| ids.iter().find(|id| **id == counterpart));
    // An empty one, then a missing one, then the one with the fewest rules.
    let emptiest = || ids.iter().min_by_key(|id| rule_counts.of(id).map_or(1, |count| count * 2));
    stay.or_else(emptiest).cloned().ok_or_else(|| Failure::NoEligibleConfiguration.into())
}

/// The configurations that may take the Service. Those with a selector that matches beat those with none.
fn eligible<'a>(
    observed: &Observed<'a>,
    service: &ObservedService<'a>,
    intent: &Intent,
    current: &[String],
) -> Result<Vec<&'a LoadBalancerEntry>, Blocker> {
    let entries = &observed.config.load_balancer.entries;
    if !entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(observed.cluster_name)) {
        return Err(Failure::NoConfigurationForCluster { cluster: observed.cluster_name.into() }.into());
    }
    let is_named = |entry: &&LoadBalancerEntry| {
        intent.configurations.iter().any(|name| name.eq_ignore_ascii_case(&entry.name))
    };
    let mut eligible: Vec<_> =
        entries.iter().filter(|entry| intent.configurations.is_empty() || is_named(entry)).collect();
    if eligible.is_empty() {
        let known = entries.iter().map(|entry| entry.name.clone()).collect();
        return Err(Failure::UnknownConfigurations { requested: intent.configurations.clone(), known }.into());
    }
    let needs_namespace = eligible.iter().any(|entry| entry.service_namespace_selector.is_some());
    let namespace = if needs_namespace {
        observed.azure.namespace_labels(&service.namespace, service.known.seen)?
    } else {
        &Labels::new()
    };
    let selects = |selector: &Option<Selector>, labels| {
        selector.as_ref().is_none_or(|selector| selector.matches(labels))
    };
    eligible.retain(|entry| {
        (entry.allow_service_placement || current.contains(&entry.name.to_lowercase()))
            && selects(&entry.service_label_selector, &intent.labels)
            && selects(&entry.service_namespace_selector, namespace)
    });
    let has_selector = |entry: &&LoadBalancerEntry| {
        entry.service_label_selector.is_some() || entry.service_namespace_selector.is_some()
    };
    if eligible.iter().any(has_selector) {
        eligible.retain(has_selector);
    }
    Ok(eligible)
}
