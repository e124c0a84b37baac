//! Which backend pool a Service's rules lead to.

use std::collections::HashMap;

use azure_cloud::{
    arm::ResourceId,
    family::Family,
    network::{Child, LoadBalancer, Pool, Rule, is_valid_name},
};

use crate::load_balancer::{
    intent::{Goal, Intent, Service},
    names,
    plan::{Cluster, case::Case, world::World},
};

/// For each usual name of a Local Service's pool, the oldest Service that has that name.
pub fn oldest_by_pool_name(cluster: &Cluster) -> HashMap<String, &Service> {
    let mut services: Vec<_> = cluster.services.values().map(|known| &*known.service).collect();
    services.sort_by_key(|service| (service.created, &service.namespace, &service.name));
    let mut oldest = HashMap::new();
    for service in services {
        let Goal::Serve(intent) = &service.goal else { continue };
        for family_intent in intent.per_family.iter().filter(|_| intent.local) {
            let name = names::usual_local_pool(&service.namespace, &service.name, family_intent.names.family);
            oldest.entry(name).or_insert(service);
        }
    }
    oldest
}

impl World<'_> {
    /// With several load balancers a Local Service has a pool of its own. That has the usual name unless
    /// Azure would refuse it or it is somebody else's, and then keeps the name that it got.
    pub fn pool_for(
        &self,
        case: &Case<'_>,
        intent: &Intent,
        family: Family,
        balancer: &ResourceId,
    ) -> ResourceId {
        let id = |name: &str| balancer.child(Pool::COLLECTION, name);
        let cluster_pool = |family| id(&names::cluster_pool(self.cluster_name, family));
        if !intent.local || !self.has_several_balancers() {
            return cluster_pool(family);
        }
        let service = case.service;
        let [usual, hashed] =
            names::local_pools(&service.namespace, &service.name, family).map(|name| id(&name));
        let existing = self.balancer(balancer);
        if !is_valid_name(usual.name()) || Family::BOTH.map(cluster_pool).contains(&usual) {
            return hashed;
        }
        if case.rules().any(|rule| rule.pool.as_ref() == Some(&usual)) {
            return usual;
        }
        let needs_hash =
            existing.is_some_and(|balancer| {
                balancer.pool(&hashed).is_some() || self.is_used_by_another(balancer, &usual, service)
            }) || self.oldest_with_pool_name(usual.name()).is_some_and(|oldest| oldest.uid != service.uid);
        if needs_hash { hashed } else { usual }
    }

    fn is_used_by_another(&self, balancer: &LoadBalancer, id: &ResourceId, service: &Service) -> bool {
        let Some(pool) = balancer.pool(id) else { return false };
        let is_anothers = |rule: &Rule| match self.owner_of(&rule.name) {
            Some(owner) => owner.key() != service.key(),
            // A Service that was restored under a new UID finds the rules that it had before.
            None => !names::is_a_services(&rule.name),
        };
        !pool.interface_members.is_empty()
            || balancer.used_by_others.contains(id)
            || balancer.rules.iter().filter(|rule| rule.pool.as_ref() == Some(id)).any(is_anothers)
    }
}
