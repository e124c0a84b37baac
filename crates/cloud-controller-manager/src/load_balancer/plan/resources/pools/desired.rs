//! Which backend pools a plan looks after.

use std::collections::{BTreeMap, BTreeSet};

use azure_cloud::{arm::ResourceId, family::Family, network::Pool};

use crate::load_balancer::{
    intent::{Goal, Service, Uid},
    plan::{
        decide::Proposals,
        observed::{Observed, ObservedService, cluster_pool_family, local_pool_family},
    },
};

/// A pool that some Service depends on.
pub struct DesiredPool<'a> {
    pub id: ResourceId,
    pub family: Family,
    pub existing: Option<&'a Pool>,
    pub users: BTreeSet<Uid>,
    /// The keys of the Local Services whose own pool it is. Empty for a cluster pool.
    pub local_to: BTreeSet<String>,
}

/// The pools that Services use or are about to use.
pub fn desired_pools<'a>(
    observed: &Observed<'a>,
    proposals: &Proposals<'a>,
) -> BTreeMap<ResourceId, DesiredPool<'a>> {
    let mut pools = BTreeMap::new();
    let mut add = |id: &ResourceId, user: Option<&ObservedService<'_>>| {
        let local = user
            .filter(|_| observed.has_multiple_load_balancers())
            .and_then(|service| Some((service, local_pool_family(observed, service, id)?)));
        let Some(family) = local.map(|(_, family)| family).or_else(|| cluster_pool_family(observed, id))
        else {
            return;
        };
        let pool = pools.entry(id.clone()).or_insert_with(|| DesiredPool {
            id: id.clone(),
            family,
            existing: observed.load_balancer(&id.top()).and_then(|load_balancer| load_balancer.pool(id)),
            users: BTreeSet::new(),
            local_to: BTreeSet::new(),
        });
        pool.users.extend(user.map(|service| service.uid.clone()));
        pool.local_to.extend(local.map(|(service, _)| service.key()));
    };
    let is_live =
        |service: &Service| matches!(service.goal, Goal::Serve(_) | Goal::Invalid(_)) && !service.is_paused();
    let live = || proposals.iter().filter(|proposal| is_live(proposal.service));
    for proposal in live() {
        let in_use: BTreeSet<_> = proposal.service.rules().filter_map(|rule| rule.pool.as_ref()).collect();
        for pool in proposal.bindings().iter().map(|binding| &binding.pool).chain(in_use) {
            add(pool, Some(proposal.service));
        }
    }
    // A node that moves to another load balancer leaves its old pool, whoever uses that.
    if observed.has_multiple_load_balancers() && live().next().is_some() {
        let ours =
            observed.load_balancers.iter().filter(|load_balancer| observed.is_named_ours(load_balancer));
        ours.flat_map(|load_balancer| &load_balancer.pools).for_each(|pool| add(&pool.id, None));
    }
    pools
}
