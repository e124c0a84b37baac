//! Machines are read seldom, but a pool names its interfaces. One that it no longer names is read early.

use std::collections::{HashMap, HashSet};

use azure_cloud::{
    arm::{ResourceId, ResourceType},
    compute::PoolMember,
};

use crate::load_balancer::{
    plan::ReadRequests,
    snapshot::{Item, Query, Snapshot, Tick, is_instance},
};

#[derive(Default)]
pub struct Absentees {
    /// Each member and pool causes one read: a stopped machine may be left out for good.
    known: HashSet<(ResourceId, ResourceId)>,
    /// Members that are to be read after this tick.
    stale: HashMap<ResourceId, Tick>,
}

impl Absentees {
    pub fn look_for<'i>(
        &mut self,
        snapshot: &Snapshot,
        queries: impl Iterator<Item = &'i ResourceId>,
        clock: Tick,
    ) {
        use ResourceType::{NetworkInterface, ScaleSet};
        let lists = queries.filter(|id| matches!(id.resource_type(), Some(NetworkInterface | ScaleSet)));
        let (mut named, mut absent) = (HashMap::new(), HashSet::new());
        for member in lists.flat_map(|list| snapshot.items(list)).filter_map(Item::member) {
            if member.scale_set().is_some() {
                continue;
            }
            for pool in member.pools() {
                let named = named.entry(pool).or_insert_with(|| interfaces_in(snapshot, pool));
                let Some((_, read_at)) = named.as_ref().filter(|(owners, _)| !owners.contains(member.id()))
                else {
                    continue;
                };
                let pair = (member.id().clone(), pool.clone());
                if self.known.contains(&pair) {
                    absent.insert(pair);
                } else if snapshot.tick_of(member.id()) < *read_at {
                    self.stale.insert(member.id().clone(), clock);
                    // One that was still being written may simply not have joined yet.
                    absent.extend((!member.resource.state.is_busy()).then_some(pair));
                }
            }
        }
        self.known = absent;
    }

    pub fn written(&mut self, member: &ResourceId, pool: &ResourceId) {
        self.known.remove(&(member.clone(), pool.clone()));
    }

    pub fn demand_reads(&mut self, snapshot: &Snapshot, read_requests: &mut ReadRequests) {
        self.stale.retain(|member, since| {
            let list = Query::List(member.collection());
            if !read_requests.contains_key(&list) || snapshot.tick_of(member) > *since {
                return false;
            }
            let query = if is_instance(member) { Query::Get(member.clone()) } else { list };
            let demand = read_requests.entry(query).or_default();
            demand.since = demand.since.max(*since);
            true
        });
    }
}

/// With the tick of the read. `None` for a pool that is not known to be one of interfaces.
fn interfaces_in(snapshot: &Snapshot, id: &ResourceId) -> Option<(HashSet<ResourceId>, Tick)> {
    let Item::LoadBalancer(balancer) = snapshot.item(&id.top())? else { return None };
    let pool = balancer.pool(id).filter(|pool| pool.addresses.is_empty())?;
    Some((pool.interface_members.iter().map(PoolMember::owner_of).collect(), snapshot.tick_of(balancer.id())))
}
