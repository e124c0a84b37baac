//! Backend pools and their members.

mod address_members;
mod admin_state;
mod by_address;
mod by_interface;
mod drain;
mod hosts;
mod interface_members;
mod machines;
mod members;
mod membership;
mod other_balancers;
mod pool_type;
mod roster;
mod spread;

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use azure_cloud::{
    arm::ResourceId,
    config::PoolType,
    family::Family,
    network::{Pool, Rule},
};

pub use machines::{vm_set_exists, vm_set_of_node};

use self::{hosts::Fleet, members::MemberEdits, pool_type::pool_type_of, roster::Roster};
use super::{Blocker, Write, case::Case, world::World};
use crate::load_balancer::{
    intent::{Goal, Uid},
    names,
    notice::Notice,
};

/// A pool that some Service depends on.
struct Wanted<'a> {
    id: ResourceId,
    family: Family,
    existing: Option<&'a Pool>,
    users: BTreeSet<Uid>,
    /// The keys of the Local Services whose own pool it is. Empty for a cluster pool.
    local_to: BTreeSet<String>,
}

#[derive(Default)]
pub struct Report {
    /// Why traffic sent to it would reach no node yet.
    pub blocker: Option<Blocker>,
    pub is_in_step: bool,
    /// The addresses of its members, present and planned.
    pub addresses: BTreeSet<IpAddr>,
    /// Addresses of nodes that may be members.
    pub doubtful: BTreeSet<IpAddr>,
    pub is_being_read: bool,
    pub notices: Vec<Notice>,
}

#[derive(Default)]
pub struct Pools<'a> {
    pub reports: BTreeMap<ResourceId, Report>,
    /// Pools to create for Services that go on using their old ones until these are filled.
    pub staged: Vec<(ResourceId, Uid)>,
    writes: Vec<Write>,
    members: MemberEdits<'a>,
}

impl<'a> Pools<'a> {
    pub fn plan(world: &World<'a>, cases: &mut [Case<'a>]) -> Self {
        let mut pools = Self::default();
        let (fleet, roster) = (OnceCell::new(), OnceCell::new());
        let all_wanted = wanted_pools(world, cases);
        let existing = all_wanted.values().filter_map(|wanted| wanted.existing);
        let with_interfaces: BTreeSet<_> =
            existing.filter(|pool| !pool.interface_members.is_empty()).map(|pool| pool.id.top()).collect();
        for wanted in all_wanted.into_values() {
            let balancer = wanted.id.top();
            let (pool_type, held_because) = pool_type_of(world, &wanted, with_interfaces.contains(&balancer));
            let is_managed =
                !is_preconfigured(world, &balancer) || world.engine.new_pools.contains(&wanted.id);
            let mut report = match pool_type {
                PoolType::NodeIp => {
                    pools.by_address(world, &wanted, roster.get_or_init(|| Roster::of(world)), is_managed)
                }
                PoolType::NodeIpConfiguration => {
                    pools.by_interface(world, &wanted, fleet.get_or_init(|| Fleet::of(world)), is_managed)
                }
            };
            report.notices.extend(held_because.filter(|_| is_managed));
            if wanted.existing.is_none() {
                report.blocker =
                    Some(Blocker::waiting(format!("backend pool {} to be created", wanted.id.name())));
                report.is_in_step = false;
            }
            pools.reports.insert(wanted.id, report);
        }
        cases.iter_mut().for_each(|case| pools.tell(case));
        pools
    }

    fn tell(&mut self, case: &mut Case<'a>) {
        let bound: Vec<_> =
            case.bindings().iter().map(|binding| (binding.pool.clone(), binding.family_intent)).collect();
        for (pool, family_intent) in bound {
            let Some(report) = self.reports.get(&pool) else { continue };
            case.pools_in_sync &= report.is_in_step;
            case.notices.extend(report.notices.iter().cloned());
            let Some(blocker) = report.blocker.clone() else { continue };
            let is_repointed = |rule: &Rule| {
                rule.pool.as_ref().is_some_and(|held| *held != pool && held.top() == pool.top())
                    && family_intent
                        .rules
                        .iter()
                        .any(|wanted| wanted.rule.name.eq_ignore_ascii_case(&rule.name))
            };
            // Pointing live rules at a pool that is still empty would drop their traffic.
            if case.rules().any(is_repointed) {
                self.staged.push((pool, case.uid()));
                case.keep(blocker);
            } else {
                case.block(blocker);
            }
        }
    }

    /// Returns the pools that have the members they should.
    pub fn finish(self, writes: &mut Vec<Write>) -> BTreeSet<ResourceId> {
        writes.extend(self.writes);
        writes.extend(self.members.into_writes());
        self.reports.into_iter().filter(|(_, report)| report.is_in_step).map(|(id, _)| id).collect()
    }
}

pub fn is_preconfigured(world: &World<'_>, balancer: &ResourceId) -> bool {
    let config = &world.config.load_balancer;
    if world.is_internal(balancer) {
        config.preconfigured_internal_pools
    } else {
        config.preconfigured_public_pools
    }
}

fn cluster_pool_family(world: &World<'_>, pool: &ResourceId) -> Option<Family> {
    Family::BOTH
        .into_iter()
        .find(|family| pool.name().eq_ignore_ascii_case(&names::cluster_pool(world.cluster_name, *family)))
}

/// The family of a pool that has the name of this Service's own pool.
pub fn local_pool_family(world: &World<'_>, case: &Case<'_>, pool: &ResourceId) -> Option<Family> {
    if cluster_pool_family(world, pool).is_some() {
        return None;
    }
    let own = |family| names::local_pools(&case.service.namespace, &case.service.name, family);
    Family::BOTH
        .into_iter()
        .find(|family| own(*family).iter().any(|name| pool.name().eq_ignore_ascii_case(name)))
}

fn wanted_pools<'a>(world: &World<'a>, cases: &[Case<'a>]) -> BTreeMap<ResourceId, Wanted<'a>> {
    let mut wanted = BTreeMap::new();
    let mut want = |id: &ResourceId, case: Option<&Case<'_>>| {
        let local = case
            .filter(|_| world.has_several_balancers())
            .and_then(|case| Some((case, local_pool_family(world, case, id)?)));
        let Some(family) = local.map(|(_, family)| family).or_else(|| cluster_pool_family(world, id)) else {
            return;
        };
        let entry = wanted.entry(id.clone()).or_insert_with(|| Wanted {
            id: id.clone(),
            family,
            existing: world.balancer(&id.top()).and_then(|balancer| balancer.pool(id)),
            users: BTreeSet::new(),
            local_to: BTreeSet::new(),
        });
        entry.users.extend(case.map(Case::uid));
        entry.local_to.extend(local.map(|(case, _)| case.service.key()));
    };
    let is_live = |case: &&Case<'_>| {
        matches!(case.service.goal, Goal::Serve(_) | Goal::Invalid(_)) && !case.service.is_paused()
    };
    let live = || cases.iter().filter(is_live);
    for case in live() {
        let held: BTreeSet<_> = case.rules().filter_map(|rule| rule.pool.as_ref()).collect();
        case.bindings()
            .iter()
            .map(|binding| &binding.pool)
            .chain(held)
            .for_each(|pool| want(pool, Some(case)));
    }
    // A node that moves to another load balancer leaves its old pool, whoever uses that.
    if world.has_several_balancers() && live().next().is_some() {
        let balancers = world.balancers.iter().filter(|balancer| world.is_named_ours(balancer));
        balancers.flat_map(|balancer| &balancer.pools).for_each(|pool| want(&pool.id, None));
    }
    wanted
}

fn no_nodes_notice(pool: &ResourceId) -> Notice {
    Notice::warning(
        "UnAvailableLoadBalancer",
        format!("no node is available for backend pool {} of {}", pool.name(), pool.top().name()),
    )
}
