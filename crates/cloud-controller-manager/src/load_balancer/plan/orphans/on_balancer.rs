//! The orphans among a load balancer's children, gathered by frontend.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use azure_cloud::{
    arm::ResourceId,
    family::Family,
    network::{Child, LoadBalancer, Probe, Rule},
};

use super::{
    site::Site,
    survey::{NAMESAKE, Survey, cluster_tag},
};
use crate::load_balancer::{
    names,
    plan::{public_ip::Ownership, world::World},
    snapshot::Item,
};

pub fn is_cluster_pool(world: &World<'_>, pool: &ResourceId) -> bool {
    Family::BOTH
        .into_iter()
        .any(|family| pool.name().eq_ignore_ascii_case(&names::cluster_pool(world.cluster_name, family)))
}

impl<'a> Survey<'_, 'a> {
    pub(super) fn on_balancer(&self, balancer: &'a LoadBalancer) -> Vec<Site<'a>> {
        let new_site = || Site { balancer: Some(balancer), ..Default::default() };
        let mut sites = BTreeMap::new();
        for frontend in balancer.frontends.iter().filter(|frontend| self.is_ownerless(frontend.id.name())) {
            sites.insert(&frontend.id, new_site());
        }
        for rule in balancer.rules.iter().filter(|rule| self.is_ownerless(&rule.name)) {
            sites.entry(&rule.frontend).or_insert_with(new_site).rules.push(rule);
        }
        let probes: Vec<_> = balancer.probes.iter().filter(|probe| self.is_ownerless(&probe.name)).collect();
        // The rules that refer to each probe and pool.
        let mut users = HashMap::<_, Vec<&Rule>>::new();
        for rule in balancer.rules.iter().filter(|_| !sites.is_empty() || !probes.is_empty()) {
            rule.probe.iter().chain(&rule.pool).for_each(|id| users.entry(id).or_default().push(rule));
        }
        let mut loose = Vec::new();
        for probe in probes {
            let users = users
                .get(&balancer.id().child(Probe::COLLECTION, &probe.name))
                .map_or(&[][..], Vec::as_slice);
            let is_alike = |first: &&&Rule| {
                users.iter().all(|rule| rule.frontend == first.frontend && self.is_ownerless(&rule.name))
            };
            let site = match users.first().filter(is_alike).and_then(|first| sites.get_mut(&first.frontend)) {
                Some(site) => site,
                None => {
                    let site = loose.push_mut(new_site());
                    site.spare_if(!users.is_empty(), "other rules use it");
                    site
                }
            };
            site.probes.push(probe);
        }
        // Clusters can share a load balancer that the config names, so there its name is no mark.
        let has_our_name = self.world.stem_of(balancer.id()).eq_ignore_ascii_case(self.world.cluster_name);
        loose.retain(|_| has_our_name);
        for (id, mut site) in sites {
            let is_marked = self.add_frontend(&mut site, id).map(|is_tagged| {
                is_tagged
                    || has_our_name
                    || site
                        .rules
                        .iter()
                        .flat_map(|rule| &rule.pool)
                        .any(|pool| is_cluster_pool(self.world, pool))
            });
            self.add_pools(&mut site, balancer, &users);
            loose.extend(
                (is_marked == Some(true) && (site.frontend.is_some() || !site.rules.is_empty()))
                    .then_some(site),
            );
        }
        loose
    }

    /// Returns whether its IP has our cluster's tag, or `None` if it has another's.
    fn add_frontend(&self, site: &mut Site<'a>, id: &ResourceId) -> Option<bool> {
        let (world, frontend) = (self.world, self.world.frontend(id)?);
        let ip = match frontend.public_ip().and_then(|ip| world.azure.snapshot.item(ip)) {
            Some(Item::PublicIp(ip)) => Some(ip),
            _ => None,
        };
        let tag = ip.and_then(cluster_tag);
        if tag.is_some_and(|name| !name.eq_ignore_ascii_case(world.cluster_name)) {
            return None;
        }
        site.address = ip.map_or(frontend.private_address(), |ip| ip.address);
        let rules = world.rules_on(id);
        let is_in_use = self.living().uses_address(site.address)
            || ip.is_some_and(|ip| self.living().uses_ip(ip))
            || rules.iter().any(|rule| self.living().has_prefix(&names::prefix_of(&rule.name)));
        site.frontend = Some(frontend).filter(|_| !is_in_use && self.is_ownerless(id.name()));
        match ip.filter(|ip| Ownership::of(world, ip).is_some()) {
            Some(ip) if site.frontend.is_some() && self.is_orphan(ip) => self.add_ip(site, ip),
            Some(_) if !is_in_use => site.spare_if(true, "its public IP may be another Service's"),
            _ => {}
        }
        site.spare_if(is_in_use, "a Service uses or asks for its address");
        site.spare_if(site.frontend.is_none(), "its frontend is not an orphan");
        site.spare_if(
            ip.is_none() && site.address.is_none(),
            "its address is outside the cluster's resource group, or of an unknown kind",
        );
        let is_held = rules.len() > site.rules.len() || site.balancer?.used_by_others.contains(id);
        site.spare_if(is_held, "a rule that is not ours uses its frontend");
        let children = site.rules.iter().map(|rule| rule.name.as_str()).chain(site.frontend.map(Child::name));
        site.prefixes.extend(children.map(names::prefix_of));
        Some(tag.is_some())
    }

    fn add_pools(
        &self,
        site: &mut Site<'a>,
        balancer: &'a LoadBalancer,
        users: &HashMap<&ResourceId, Vec<&Rule>>,
    ) {
        let ids: BTreeSet<_> = site.rules.iter().copied().flat_map(|rule| &rule.pool).collect();
        for pool in
            ids.into_iter().filter(|id| !is_cluster_pool(self.world, id)).filter_map(|id| balancer.pool(id))
        {
            // Only with several load balancers does a Service get a pool of its own.
            let is_its_own = self.world.has_several_balancers()
                && pool.interface_members.is_empty()
                && !balancer.used_by_others.contains(&pool.id)
                && users.get(&pool.id).into_iter().flatten().all(|rule| site.rules.contains(rule));
            site.spare_if(self.living().has_pool(pool.name()), NAMESAKE);
            site.spare_if(!is_its_own, "its rules lead to a pool that may be another cluster's");
            site.pools.extend(is_its_own.then_some(pool));
        }
    }
}
