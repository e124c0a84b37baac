//! The changes that others have made in Azure, kept until a write of ours undoes them or none will.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use azure_cloud::arm::ResourceId;

use super::{
    diff,
    part::{Part, PartId},
};
use crate::load_balancer::{
    engine::{clock::Clock, view::View},
    plan::Plan,
    snapshot::{Snapshot, Tick, TypedResource},
};

/// While a Service waits, the write that undoes a change may be yet to come. It is expected for this long.
const RETENTION: Duration = Duration::from_secs(1800);

pub struct Change {
    pub description: String,
    pub noticed: Tick,
    noticed_at: Instant,
}

enum OldVersion {
    Whole(Box<TypedResource>),
    /// Of an interface or a scale set, only the pools that it was in.
    Pools(Vec<ResourceId>),
}

#[derive(Default)]
pub struct ChangeLog {
    /// Resources as they were before a read that may have changed them.
    old_versions: HashMap<ResourceId, OldVersion>,
    /// By the id of the write that would undo them.
    changes: HashMap<ResourceId, HashMap<Part, Change>>,
}

impl ChangeLog {
    pub fn keep_old_version(&mut self, old: &TypedResource) {
        let version = match (old, old.member()) {
            (_, Some(member)) => OldVersion::Pools(member.pools().cloned().collect()),
            (
                TypedResource::LoadBalancer(_) | TypedResource::SecurityGroup(_) | TypedResource::PublicIp(_),
                _,
            ) => OldVersion::Whole(Box::new(old.clone())),
            _ => return,
        };
        let id = &old.resource().id;
        self.old_versions.entry(id.clone()).or_insert(version);
    }

    pub fn compare_old_versions(&mut self, snapshot: &Snapshot, clock: &mut Clock, now: Instant) {
        for (id, old) in std::mem::take(&mut self.old_versions) {
            // What differs then may be our own failed write.
            if snapshot.was_left_failed(&id) {
                continue;
            }
            let differences = match old {
                OldVersion::Whole(old) => diff::between(&old, snapshot.resource(&id)),
                OldVersion::Pools(pools) => diff::pools_left(&id, pools, snapshot.resource(&id)),
            };
            let noticed = clock.tick();
            for ((id, part), description) in differences {
                let change = Change { description, noticed, noticed_at: now };
                self.changes.entry(id).or_default().insert(part, change);
            }
        }
    }

    pub fn of(&self, id: &ResourceId) -> Option<&HashMap<Part, Change>> {
        self.changes.get(id)
    }

    pub fn repaired(&mut self, (id, part): &PartId) {
        if let Some(changes) = self.changes.get_mut(id) {
            changes.remove(part);
        }
    }

    /// Forgets the changes that no write is going to undo.
    pub fn forget_harmless(&mut self, plan: &Plan, view: &View<'_>) {
        if self.changes.is_empty() {
            return;
        }
        let (pending, services) = (view.in_flight.ids_with(&plan.writes), &view.tracker.cluster().services);
        let is_paused = |uid| services.get(uid).is_some_and(|known| known.service.is_paused());
        let writes_may_follow =
            plan.outcomes.iter().any(|(uid, outcome)| outcome.is_waiting() && !is_paused(uid));
        self.changes.retain(|id, changes| {
            if !pending.contains(id) {
                changes.retain(|_, change| writes_may_follow && view.now < change.noticed_at + RETENTION);
            }
            !changes.is_empty()
        });
    }
}
