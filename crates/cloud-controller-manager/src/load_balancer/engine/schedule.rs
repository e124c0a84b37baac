//! Which of the planned writes may start now.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use azure_cloud::arm::{ResourceId, ResourceType};

use super::Engine;
use crate::load_balancer::{
    plan::{Action, ReadRequests, Write},
    snapshot::{Query, is_instance},
};

/// For each type of resource, so that a flood of one kind holds up no other.
const WRITES_AT_ONCE: usize = 64;
/// A machine's write takes ten times as long as an IP's, so it takes ARM's whole bucket to keep the quota in use.
const MEMBER_WRITES_AT_ONCE: usize = 200;

/// What running writes, and those ahead in the queue, have taken.
#[derive(Default)]
struct Occupancy {
    locks: HashSet<ResourceId>,
    depended_on: HashSet<ResourceId>,
    by_type: HashMap<Option<ResourceType>, usize>,
    by_parent: HashMap<ResourceId, usize>,
}

impl Occupancy {
    fn add(&mut self, write: &Write) {
        self.locks.insert(write.lock());
        self.depended_on.extend(write.depends_on.iter().cloned());
        *self.by_type.entry(write.id.resource_type()).or_default() += 1;
        *self.by_parent.entry(write.id.top()).or_default() += 1;
    }

    fn collides_with(&self, write: &Write) -> bool {
        let lock = write.lock();
        self.locks.contains(&lock)
            || self.depended_on.contains(&lock)
            || write.depends_on.iter().any(|id| self.locks.contains(id))
    }

    fn is_full_for(&self, write: &Write) -> bool {
        let bound = if write.changes_members() { MEMBER_WRITES_AT_ONCE } else { WRITES_AT_ONCE };
        self.by_type.get(&write.id.resource_type()).is_some_and(|count| *count >= bound)
            || write
                .batch_size
                .zip(self.by_parent.get(&write.id.top()))
                .is_some_and(|(size, count)| *count >= size)
    }
}

fn is_of_pool(write: &Write) -> bool {
    matches!(write.action, Action::EditPool(_))
}

impl Engine {
    pub(super) fn startable(
        &mut self,
        mut planned: Vec<Write>,
        read_requests: &mut ReadRequests,
        now: Instant,
    ) -> Vec<Write> {
        let for_members = |balancer: &ResourceId, write: &Write| {
            write.changes_members() && (write.lock() == *balancer || write.depends_on.contains(balancer))
        };
        let in_flight = &self.memory.in_flight;
        self.yielding.retain(|balancer| {
            planned.iter().any(|write| for_members(balancer, write))
                && !in_flight.values().any(|write| for_members(balancer, write))
        });
        // Pools of one load balancer take turns, or one whose nodes keep changing would starve the others.
        let pools: HashSet<_> =
            planned.iter().filter(|write| is_of_pool(write)).map(|write| &write.id).collect();
        self.pools_written.retain(|pool, _| pools.contains(pool));
        planned.sort_by_cached_key(|write| (self.rank(write), self.pools_written.get(&write.id).copied()));

        let mut occupancy = Occupancy::default();
        in_flight.values().for_each(|write| occupancy.add(write));
        let mut startable = Vec::new();
        for write in planned {
            let subject = write.subject();
            if in_flight.contains_key(&write.id)
                || self.retries.holds_back(&write, &self.cluster, now)
                || occupancy.is_full_for(&write)
            {
                continue;
            }
            if self.snapshot.item(&subject).is_some_and(|item| item.resource().state.is_busy()) {
                read_requests.entry(Query::Get(subject)).or_default().soon = true;
            } else if occupancy.collides_with(&write) || self.needs_reading(&subject, read_requests) {
                // It keeps its place, or a stream of later writes could hold it up for ever.
                occupancy.locks.insert(write.lock());
            } else {
                occupancy.add(&write);
                self.pools_written.extend(is_of_pool(&write).then(|| (write.id.clone(), self.clock)));
                startable.push(write);
            }
        }
        startable
    }

    /// What a load balancer refers to goes before it, and what refers to it goes after.
    fn rank(&self, write: &Write) -> u8 {
        match write.id.resource_type() {
            _ if write.changes_members() => 2,
            _ if self.is_only_for_tags(write) => 4,
            Some(ResourceType::LoadBalancer) if self.yielding.contains(&write.id) => 3,
            Some(ResourceType::LoadBalancer) => 1,
            _ => 0,
        }
    }

    fn needs_reading(&self, subject: &ResourceId, read_requests: &mut ReadRequests) -> bool {
        let read_at = self.snapshot.tick_of(subject);
        let outdated =
            |id: ResourceId| self.outdated.get(&id).filter(|tick| **tick >= read_at).map(|tick| (id, *tick));
        // A scale set allows few lists, so whether its instances share one is left to the schedule of reads.
        let covering =
            |list| if is_instance(subject) { Query::Get(subject.clone()) } else { Query::List(list) };
        let whole = outdated(subject.collection()).map(|(list, tick)| (covering(list), tick));
        let Some((query, tick)) =
            whole.or_else(|| outdated(subject.clone()).map(|(id, tick)| (Query::Get(id), tick)))
        else {
            return false;
        };
        let demand = read_requests.entry(query).or_default();
        demand.since = demand.since.max(tick);
        true
    }
}
