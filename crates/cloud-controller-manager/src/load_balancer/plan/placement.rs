//! Which load balancer holds a Service. It depends on history, so it is read from Azure.

use std::collections::HashMap;

use azure_cloud::{
    arm::ResourceId,
    config::{LoadBalancerEntry, Sku},
    network::Frontend,
};
use kube::core::{Selector, SelectorExt};

use super::{Action, Blocker, basic, case::Case, world::World};
use crate::load_balancer::{
    intent::{Intent, annotations::CONFIGURATIONS},
    snapshot::Labels,
};

pub struct Placer<'w, 'a> {
    pub world: &'w World<'a>,
    /// Rules that older Services in this plan are about to add.
    promised: HashMap<ResourceId, usize>,
}

impl<'w, 'a> Placer<'w, 'a> {
    pub fn new(world: &'w World<'a>) -> Self {
        Self { world, promised: HashMap::new() }
    }

    /// `pinned` is the frontend that already has an address which the Service pins.
    pub fn place(
        &mut self,
        case: &Case<'a>,
        intent: &Intent,
        pinned: Option<&Frontend>,
    ) -> Result<ResourceId, Blocker> {
        let world = self.world;
        let pinned = pinned.map(|frontend| frontend.id.top());
        let current = self.current(case).find(|id| world.is_internal(id) == intent.internal);
        let chosen = if world.has_several_balancers() {
            self.among_entries(case, intent, pinned)?
        } else if world.config.load_balancer.sku == Sku::Basic {
            basic::place(self, intent, current.clone().or(pinned))?
        } else {
            pinned
                .or(current.clone())
                .unwrap_or_else(|| world.balancer_id(world.default_stem(), intent.internal))
        };
        if case.holding(&chosen).is_none() {
            *self.promised.entry(chosen.clone()).or_default() +=
                intent.per_family.iter().map(|family_intent| family_intent.rules.len()).sum::<usize>();
        }
        Ok(chosen)
    }

    /// The load balancers that hold the Service or are about to, the likeliest home first.
    fn current(&self, case: &Case<'a>) -> impl Iterator<Item = ResourceId> + use<> {
        let world = self.world;
        let with_rules = case.holdings.iter().filter(|holding| !holding.rules.is_empty());
        let with_frontend = case
            .holdings
            .iter()
            .filter(|holding| holding.frontends.iter().any(|frontend| !world.is_shared(frontend, case)));
        let arriving = world.balancer_writes().filter(|write| {
            matches!(&write.action, Action::EditLoadBalancer(edit) if write.services.contains(&case.service.uid) && edit.rules.put.iter().any(|rule| case.owns(&rule.name)))
        });
        let held = with_rules.chain(with_frontend).map(|holding| holding.balancer.id().clone());
        held.chain(arriving.map(|write| write.id.clone())).collect::<Vec<_>>().into_iter()
    }

    /// `None` for a load balancer that neither exists nor is promised.
    pub fn rule_count(&self, id: &ResourceId) -> Option<usize> {
        let counts =
            [self.world.balancer(id).map(|balancer| balancer.rules.len()), self.promised.get(id).copied()];
        counts.into_iter().flatten().reduce(|held, promised| held + promised)
    }

    fn among_entries(
        &self,
        case: &Case<'a>,
        intent: &Intent,
        pinned: Option<ResourceId>,
    ) -> Result<ResourceId, Blocker> {
        let world = self.world;
        let stem = |id: &ResourceId| world.stem_of(id);
        let homes: Vec<_> = self.current(case).collect();
        let eligible = self.eligible(case, intent, &homes.iter().map(stem).collect::<Vec<_>>())?;
        let ids: Vec<_> =
            eligible.iter().map(|entry| world.balancer_id(&entry.name, intent.internal)).collect();
        if let Some(pinned) = pinned {
            let message = format!(
                "its pinned address is on load balancer {}, which may not hold this Service",
                pinned.name()
            );
            return if ids.contains(&pinned) { Ok(pinned) } else { Err(Blocker::failed(message)) };
        }
        let is_free = intent.configurations.is_empty()
            && !intent.per_family.iter().any(|family_intent| family_intent.address.is_pin());
        let mut homes: Vec<_> =
            homes.iter().filter(|id| !is_free || world.is_internal(id) == intent.internal).collect();
        homes.sort_by_key(|id| world.is_internal(id) != intent.internal);
        let stay = homes
            .into_iter()
            .map(|id| world.balancer_id(&stem(id), intent.internal))
            .find_map(|home| ids.iter().find(|id| **id == home));
        // An empty one, then a missing one, then the one with the fewest rules.
        let emptiest = || ids.iter().min_by_key(|id| self.rule_count(id).map_or(1, |count| count * 2));
        stay.or_else(emptiest).cloned().ok_or_else(|| {
            Blocker::failed("no entry of multipleStandardLoadBalancerConfigurations may hold this Service: see their selectors and allowServicePlacement")
        })
    }

    fn eligible(
        &self,
        case: &Case<'a>,
        intent: &Intent,
        homes: &[String],
    ) -> Result<Vec<&'a LoadBalancerEntry>, Blocker> {
        let world = self.world;
        let entries = &world.config.load_balancer.entries;
        if !entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(world.cluster_name)) {
            return Err(Blocker::failed(format!(
                "multipleStandardLoadBalancerConfigurations needs an entry named {:?}, as the cluster is",
                world.cluster_name
            )));
        }
        let is_named = |entry: &&LoadBalancerEntry| {
            intent.configurations.iter().any(|name| name.eq_ignore_ascii_case(&entry.name))
        };
        let mut eligible: Vec<_> =
            entries.iter().filter(|entry| intent.configurations.is_empty() || is_named(entry)).collect();
        if eligible.is_empty() {
            let known: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
            let complaint = CONFIGURATIONS.complaint(
                &intent.configurations.join(","),
                &format!("expected any of {}", known.join(", ")),
            );
            return Err(Blocker::failed(complaint));
        }
        let needs_namespace = eligible.iter().any(|entry| entry.service_namespace_selector.is_some());
        let namespace = if needs_namespace {
            world.azure.namespace_labels(&case.service.namespace, case.known.seen)?
        } else {
            &Labels::new()
        };
        let selects = |selector: &Option<Selector>, labels| {
            selector.as_ref().is_none_or(|selector| selector.matches(labels))
        };
        eligible.retain(|entry| {
            (entry.allow_service_placement || homes.contains(&entry.name.to_lowercase()))
                && selects(&entry.service_label_selector, &intent.labels)
                && selects(&entry.service_namespace_selector, namespace)
        });
        let is_choosy = |entry: &&LoadBalancerEntry| {
            entry.service_label_selector.is_some() || entry.service_namespace_selector.is_some()
        };
        if eligible.iter().any(is_choosy) {
            eligible.retain(is_choosy);
        }
        Ok(eligible)
    }
}
