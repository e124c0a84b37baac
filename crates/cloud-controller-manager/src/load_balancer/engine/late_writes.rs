//! A write that timed out may still land. Until a later read has ruled that out, its Services keep their
//! finalizers: nobody would remove what appears after they have gone.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use azure_cloud::arm::{ArmError, ErrorKind, Precondition, ResourceId, ResourceType};

use super::write_task::{Request, WriteTask};
use crate::load_balancer::{
    intent::Uid,
    plan::{Blocker, Plan, State, WaitingOn},
    snapshot::{Query, Snapshot, Tick},
};

/// Twice the time that ARM gives a resource provider to answer.
const LATEST_LANDING: Duration = Duration::from_secs(120);

struct LateWrite {
    services: BTreeSet<Uid>,
    precondition: Precondition,
    lands_by: Instant,
    /// Set once `lands_by` has passed. A read from after this tick shows whether the write landed.
    deadline: Option<Tick>,
}

impl LateWrite {
    fn may_still_land(&self, id: &ResourceId, snapshot: &Snapshot) -> bool {
        let last_read = snapshot.last_read(&Query::Get(id.clone()));
        let is_ruled_out = self.deadline.zip(last_read).is_some_and(|(deadline, read)| read.tick > deadline);
        // Azure refuses an update whose ETag is stale. Nothing stops a create, even after a repeat of it.
        let is_stale =
            self.precondition != Precondition::Absent && snapshot.version_of(id) != self.precondition;
        !is_ruled_out && !is_stale
    }
}

/// By the subject of the write.
#[derive(Default)]
pub struct LateWrites(BTreeMap<ResourceId, LateWrite>);

impl LateWrites {
    /// The snapshot must already have the read that followed the write.
    pub fn write_failed(&mut self, task: &WriteTask, error: &ArmError, snapshot: &Snapshot, now: Instant) {
        let (write, subject) = (&task.write, task.write.subject());
        let adds_something = matches!(task.request, Request::Put(_)) && !write.changes_members();
        let has_not_landed = snapshot.version_of(&subject) == task.precondition;
        if adds_something && has_not_landed && is_unanswered(error) {
            let mut services = self.0.remove(&subject).map(|earlier| earlier.services).unwrap_or_default();
            services.extend(write.services.iter().cloned());
            let (precondition, lands_by) = (task.precondition.clone(), now + LATEST_LANDING);
            self.0.insert(subject, LateWrite { services, precondition, lands_by, deadline: None });
        }
    }

    /// Gives up on a resource that we may no longer read, since we could not delete it either.
    pub fn read_failed(&mut self, query: &Query, error: &ArmError) {
        if let (Query::Get(id), Some(403)) = (query, error.status) {
            self.0.retain(|written, late| written != id || late.deadline.is_none());
        }
    }

    /// Makes the removed Services of each late write wait, and asks for the read that ends the wait.
    pub fn delay_removals(&mut self, plan: &mut Plan, snapshot: &Snapshot, tick: Tick, now: Instant) {
        for late in self.0.values_mut().filter(|late| now >= late.lands_by) {
            late.deadline.get_or_insert(tick);
        }
        self.0.retain(|id, late| late.may_still_land(id, snapshot));
        for (id, late) in &self.0 {
            let request = plan.read_requests.entry(Query::Get(id.clone())).or_default();
            request.require_after(late.deadline.unwrap_or_default());
            for uid in &late.services {
                let Some(outcome) = plan.outcomes.get_mut(uid) else { continue };
                // The Service may name another resource group by the time that the IP appears.
                if id.resource_type() == Some(ResourceType::PublicIp) {
                    outcome.used_resources.ip_lists.insert(id.collection());
                    if late.precondition == Precondition::Absent {
                        outcome.ip_record.entries.insert(id.clone());
                    }
                }
                if outcome.state == State::Removed {
                    outcome.state = State::Blocked(Blocker::Waiting(WaitingOn::TimedOutWrite(id.clone())));
                }
            }
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.0.values().filter(|late| late.deadline.is_none()).map(|late| late.lands_by).min()
    }
}

/// Any other error comes from the resource provider itself, so the read after it shows the outcome.
fn is_unanswered(error: &ArmError) -> bool {
    error.kind == ErrorKind::Unavailable
        && error.status.map_or(error.codes.is_empty(), |status| matches!(status, 408 | 502 | 504))
}

#[cfg(test)]
mod tests {
    use super::{super::test_support::*, *};
    use crate::load_balancer::snapshot::QueryResult;

    fn after_a_failed_create(status: u16, now: Instant) -> LateWrites {
        let error = ArmError { status: Some(status), ..ArmError::new(ErrorKind::Unavailable, "") };
        let mut late_writes = LateWrites::default();
        late_writes.write_failed(&task(batch(&["a"]), None), &error, &Snapshot::default(), now);
        late_writes
    }

    fn may_be_removed(late_writes: &mut LateWrites, snapshot: &Snapshot, tick: Tick, now: Instant) -> bool {
        let mut plan = Plan { outcomes: [("a".into(), outcome(State::Removed))].into(), ..Plan::default() };
        late_writes.delay_removals(&mut plan, snapshot, tick, now);
        plan.outcomes["a"].state == State::Removed
    }

    #[test]
    fn after_a_timeout_a_removal_waits_for_a_read_from_after_the_deadline() {
        let (mut snapshot, start) = (Snapshot::default(), Instant::now());
        let (mut late_writes, deadline) = (after_a_failed_create(504, start), start + LATEST_LANDING);
        let query = Query::Get(load_balancer_id());
        snapshot.record(&query, 2, Ok(QueryResult::Resources(Vec::new())), |_| false).unwrap();
        assert!(!may_be_removed(&mut late_writes, &snapshot, 3, start));
        assert_eq!(late_writes.wake_at(), Some(deadline));
        assert!(!may_be_removed(&mut late_writes, &snapshot, 4, deadline));

        snapshot.record(&query, 5, Ok(QueryResult::Resources(Vec::new())), |_| false).unwrap();
        assert!(may_be_removed(&mut late_writes, &snapshot, 6, deadline));
    }

    #[test]
    fn an_error_from_the_resource_provider_delays_nothing() {
        let now = Instant::now();
        assert!(may_be_removed(&mut after_a_failed_create(500, now), &Snapshot::default(), 2, now));
    }
}
