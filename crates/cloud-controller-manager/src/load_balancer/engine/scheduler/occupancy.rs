//! The locks and concurrency limits that running writes, and those ahead in the queue, have taken.

use std::collections::{HashMap, HashSet};

use azure_cloud::arm::{ResourceId, ResourceType};

use crate::load_balancer::plan::Write;

/// For each type of resource, so that a flood of one kind delays no other.
const WRITES_AT_ONCE: usize = 64;
/// A VM's write takes ten times as long as an IP's, so it takes ARM's whole bucket to keep the quota in use.
const MEMBER_WRITES_AT_ONCE: usize = 200;

#[derive(Default)]
pub struct Occupancy {
    locks: HashSet<ResourceId>,
    depended_on: HashSet<ResourceId>,
    by_type: HashMap<Option<ResourceType>, usize>,
    by_parent: HashMap<ResourceId, usize>,
}

impl Occupancy {
    pub fn add(&mut self, write: &Write) {
        self.locks.insert(write.lock());
        self.depended_on.extend(write.depends_on.iter().cloned());
        *self.by_type.entry(write.id.resource_type()).or_default() += 1;
        *self.by_parent.entry(write.id.top()).or_default() += 1;
    }

    /// Keeps the place of a write that cannot start yet.
    pub fn reserve(&mut self, write: &Write) {
        self.locks.insert(write.lock());
    }

    pub fn collides_with(&self, write: &Write) -> bool {
        let lock = write.lock();
        self.locks.contains(&lock)
            || self.depended_on.contains(&lock)
            || write.depends_on.iter().any(|id| self.locks.contains(id))
    }

    pub fn is_full_for(&self, write: &Write) -> bool {
        let limit = if write.changes_members() { MEMBER_WRITES_AT_ONCE } else { WRITES_AT_ONCE };
        self.by_type.get(&write.id.resource_type()).is_some_and(|count| *count >= limit)
            || write
                .batch_size
                .zip(self.by_parent.get(&write.id.top()))
                .is_some_and(|(size, count)| *count >= size)
    }
}
