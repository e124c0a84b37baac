//! Chooses which of the planned writes start now.
//!
//! Writes that only add something first wait for the rest of their burst (`debounce`). The others queue
//! by `Priority`, and each starts unless it collides with one that is running or ahead of it (`occupancy`).

mod debounce;
mod occupancy;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use azure_cloud::arm::{ProvisioningState, ResourceId, ResourceType};

use self::{debounce::Debounce, occupancy::Occupancy};
use super::{tag_writes::changes_only_tags, view::View, write_task::WriteTask};
use crate::load_balancer::{
    intent::Goal,
    plan::{Action, ReadRequests, Write},
    snapshot::{Query, Tick},
};

/// The first goes first. What a load balancer refers to goes before it, and what refers to it goes after.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Other,
    LoadBalancer,
    PoolMembers,
    YieldingLoadBalancer,
    OnlyTags,
}

#[derive(Default)]
pub struct Scheduler {
    debounce: Debounce,
    /// Load balancers that were written last, so that it is their pools' turn.
    yielding: HashSet<ResourceId>,
    /// When each pool that needs another write was last given one. The pools of a load balancer take
    /// turns, or one whose nodes keep changing would starve the others.
    pool_turns: HashMap<ResourceId, Tick>,
}

impl Scheduler {
    /// Returns the writes that may start, and asks for the reads that the others wait for.
    pub fn select(
        &mut self,
        mut planned: Vec<Write>,
        read_requests: &mut ReadRequests,
        view: &View<'_>,
    ) -> Vec<Write> {
        self.debounce.remove_waiting(&mut planned, view);
        self.forget_finished_turns(&planned, view);
        planned.sort_by_cached_key(|write| {
            (self.priority(write, view), self.pool_turns.get(&write.id).copied())
        });

        let mut occupancy = Occupancy::default();
        view.in_flight.writes().for_each(|write| occupancy.add(write));
        let mut startable = Vec::new();
        for write in planned {
            if view.in_flight.contains(&write.id)
                || view.retries.must_wait(&write, view.tracker.cluster(), view.now)
                || occupancy.is_full_for(&write)
            {
                continue;
            }
            let subject = write.subject();
            if view.azure.snapshot().is_busy(&subject) {
                read_requests.entry(Query::Get(subject)).or_default().soon = true;
            } else if occupancy.collides_with(&write) {
                // It keeps its place, or a stream of later writes could delay it for ever.
                occupancy.reserve(&write);
            } else if let Some((query, since)) = view.azure.read_needed_before_write(&subject) {
                read_requests.entry(query).or_default().require_after(since);
                occupancy.reserve(&write);
            } else {
                occupancy.add(&write);
                if edits_pool(&write) {
                    self.pool_turns.insert(write.id.clone(), view.tick);
                }
                startable.push(write);
            }
        }
        startable
    }

    pub fn write_finished(&mut self, task: &WriteTask, has_succeeded: bool, now: Instant) {
        match task.write.action {
            Action::CreateIp(_) if has_succeeded => self.debounce.ip_created_in(now - task.started_at),
            Action::EditLoadBalancer(_) => _ = self.yielding.insert(task.write.id.clone()),
            _ => {}
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.debounce.wake_at()
    }

    fn forget_finished_turns(&mut self, planned: &[Write], view: &View<'_>) {
        self.yielding.retain(|load_balancer| {
            let changes_its_members = |write: &Write| {
                write.changes_members()
                    && (write.lock() == *load_balancer || write.depends_on.contains(load_balancer))
            };
            planned.iter().any(changes_its_members) && !view.in_flight.writes().any(changes_its_members)
        });
        let pools: HashSet<_> =
            planned.iter().filter(|write| edits_pool(write)).map(|write| &write.id).collect();
        self.pool_turns.retain(|pool, _| pools.contains(pool));
    }

    fn priority(&self, write: &Write, view: &View<'_>) -> Priority {
        match write.id.resource_type() {
            _ if write.changes_members() => Priority::PoolMembers,
            _ if is_only_for_tags(write, view) => Priority::OnlyTags,
            Some(ResourceType::LoadBalancer) if self.yielding.contains(&write.id) => {
                Priority::YieldingLoadBalancer
            }
            Some(ResourceType::LoadBalancer) => Priority::LoadBalancer,
            _ => Priority::Other,
        }
    }
}

fn edits_pool(write: &Write) -> bool {
    matches!(write.action, Action::EditPool(_))
}

/// Whether a write changes only tags, and neither a failed resource nor a deleted Service waits for it.
fn is_only_for_tags(write: &Write, view: &View<'_>) -> bool {
    let services = &view.tracker.cluster().services;
    let is_being_removed = |uid| services.get(uid).is_some_and(|known| known.service.goal == Goal::Remove);
    view.azure.snapshot().resource(&write.id).is_some_and(|existing| {
        changes_only_tags(&write.action, existing) && existing.resource().state != ProvisioningState::Failed
    }) && !write.services.iter().any(is_being_removed)
}
