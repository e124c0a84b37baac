//! A write that timed out may still land. Until a later read has ruled that out, its Services keep their
//! finalizers: nobody would remove what appears after they have gone.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use azure_cloud::arm::{ArmError, ErrorKind, Precondition, ResourceId, ResourceType};

use super::{Engine, Request, WriteTask};
use crate::load_balancer::{
    intent::Uid,
    plan::{Blocker, Plan, State, WaitingOn},
    snapshot::{Item, Query, Tick},
};

/// Twice the time that ARM gives a resource provider to answer.
const LATEST_LANDING: Duration = Duration::from_secs(120);

struct LateWrite {
    services: Vec<Uid>,
    precondition: Precondition,
    lands_by: Instant,
    /// Set once `lands_by` has passed. A read from after this tick has the last word.
    deadline: Option<Tick>,
}

#[derive(Default)]
pub struct LateWrites(BTreeMap<ResourceId, LateWrite>);

impl LateWrites {
    pub fn wake_at(&self) -> Option<Instant> {
        self.0.values().filter(|late| late.deadline.is_none()).map(|late| late.lands_by).min()
    }

    /// What we may no longer read we could not delete either.
    pub fn read_failed(&mut self, query: &Query, error: &ArmError) {
        if let (Query::Get(id), Some(403)) = (query, error.status) {
            self.0.retain(|written, late| written != id || late.deadline.is_none());
        }
    }
}

/// Any other error is the resource provider's own last word, so the read after it shows the outcome.
fn is_unanswered(error: &ArmError) -> bool {
    error.kind == ErrorKind::Unavailable
        && error.status.map_or(error.codes.is_empty(), |status| matches!(status, 408 | 502 | 504))
}

impl Engine {
    /// Call it once the snapshot has the read that followed the write.
    pub(super) fn note_late_write(&mut self, task: &WriteTask, error: &ArmError, now: Instant) {
        let (write, subject) = (&task.write, task.write.subject());
        let adds_something = matches!(task.request, Request::Put(_)) && !write.changes_members();
        let has_not_landed =
            Precondition::of(self.snapshot.item(&subject).map(Item::resource)) == task.precondition;
        if adds_something && has_not_landed && is_unanswered(error) {
            let earlier = self.late_writes.0.remove(&subject).into_iter().flat_map(|late| late.services);
            let mut services: Vec<_> = earlier.chain(write.services.iter().cloned()).collect();
            services.sort();
            services.dedup();
            let (precondition, lands_by) = (task.precondition.clone(), now + LATEST_LANDING);
            self.late_writes
                .0
                .insert(subject, LateWrite { services, precondition, lands_by, deadline: None });
        }
    }

    pub(super) fn await_late_writes(&mut self, plan: &mut Plan, now: Instant) {
        let (snapshot, clock) = (&self.snapshot, self.clock);
        self.late_writes.0.retain(|id, late| {
            late.deadline = late.deadline.or((now >= late.lands_by).then_some(clock));
            let query = Query::Get(id.clone());
            let is_ruled_out = late
                .deadline
                .zip(snapshot.last_read(&query))
                .is_some_and(|(deadline, read)| read.tick > deadline);
            // An update is void once its ETag is stale. Nothing stops a create, even after a repeat of it.
            let is_void = late.precondition != Precondition::Absent
                && Precondition::of(snapshot.item(id).map(Item::resource)) != late.precondition;
            if is_ruled_out || is_void {
                return false;
            }
            let demand = plan.read_requests.entry(query).or_default();
            demand.since = demand.since.max(late.deadline.unwrap_or_default());
            for uid in &late.services {
                let Some(outcome) = plan.outcomes.get_mut(uid) else { continue };
                // The Service may name another group by the time that the IP appears.
                let is_ip = id.resource_type() == Some(ResourceType::PublicIp);
                outcome.used_resources.ip_lists.extend(is_ip.then(|| id.collection()));
                if outcome.state == State::Removed {
                    outcome.state = State::Blocked(Blocker::Waiting(WaitingOn::TimedOutWrite(id.clone())));
                }
            }
            true
        });
    }
}
