//! Taking every interface, instance and model out of a pool, and deleting a load balancer after that.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::{ProvisioningState, ResourceId, ResourceType},
    compute::{MemberKind, PoolMember},
    network::{LoadBalancer, Pool},
};

use super::{
    Pools,
    machines::{compute_list, instance_list, items, scale_sets},
    membership::Listing,
};
use crate::load_balancer::{
    intent::Uid,
    plan::{Action, Write, azure::Unread, case::Case, world::World},
    snapshot::Item,
};

impl<'a> Pools<'a> {
    /// Returns whether nothing refers to the pool any more.
    pub(super) fn drain(
        &mut self,
        world: &World<'a>,
        pool: &Pool,
        services: &BTreeSet<Uid>,
    ) -> Result<bool, Unread<'a>> {
        let members = members_of(world, pool)?;
        // The model goes last: after a restart it is what shows that its instances need a look.
        let is_last = |model: &PoolMember| !members.iter().any(|member| member.id().is_within(model.id()));
        for member in
            members.iter().filter(|member| !matches!(member.kind, MemberKind::Model(_)) || is_last(member))
        {
            self.members.leave(world, member, &pool.id, services);
        }
        Ok(members.is_empty())
    }

    pub fn delete_balancer(
        &mut self,
        world: &World<'a>,
        cases: &mut [Case<'a>],
        (balancer, services): (&'a LoadBalancer, BTreeSet<Uid>),
        writes: &mut Vec<Write>,
    ) {
        let id = balancer.id();
        self.writes.retain(|write| write.subject() != *id);
        writes.retain(|write| write.id != *id);
        self.members.cancel_joins(id);
        let mut is_free = true;
        for pool in &balancer.pools {
            let drained = self.drain(world, pool, &services);
            is_free &= matches!(drained, Ok(true));
            if let Err(unread) = drained {
                cases
                    .iter_mut()
                    .filter(|case| case.holding(id).is_some())
                    .for_each(|case| case.block(unread.clone()));
            }
        }
        if is_free {
            let ips = balancer.frontends.iter().filter_map(|frontend| frontend.public_ip().cloned());
            writes.push(Write::new(id, Action::Delete, services).depending_on(ips));
        }
    }
}

fn members_of<'a>(world: &World<'a>, pool: &Pool) -> Result<Vec<&'a PoolMember>, Unread<'a>> {
    // After the migration API a pool no longer names the interfaces that still refer to it.
    let may_hide_members = world.config.load_balancer.use_migration_api;
    let mut lists: BTreeSet<_> =
        may_hide_members.then(|| compute_list(world, ResourceType::NetworkInterface)).into_iter().collect();
    for owner in pool.interface_members.iter().map(ResourceId::top) {
        lists.insert(owner.collection());
        lists.extend((owner.resource_type() == Some(ResourceType::ScaleSet)).then(|| instance_list(&owner)));
    }
    match scale_sets(world, 0) {
        Ok(sets) => {
            for set in sets.into_iter().filter(|set| may_hide_members || set.is_in(&pool.id)) {
                lists.insert(set.id().collection());
                lists.extend(
                    set.scale_set().is_some_and(|set| !set.flexible).then(|| instance_list(set.id())),
                );
            }
        }
        Err(unread) if unread.is_out_of_reach() => {}
        Err(unread) => return Err(unread),
    }
    // Every list is asked for before the first that is unread is reported.
    let lists: Vec<_> = lists.iter().map(|list| items(world, list, 0)).collect();
    let members =
        lists.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().filter_map(Item::member);
    let (listing, mut remaining) = (Listing::of(pool), Vec::new());
    for member in members {
        let is_in_doubt = member.resource.state == ProvisioningState::Failed && member.scale_set().is_none();
        if member.is_in(&pool.id) || (is_in_doubt && listing.names(world, member)?) {
            remaining.push(member);
        }
    }
    Ok(remaining)
}
