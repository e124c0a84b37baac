//! How long a write waits after it failed, or after it succeeded and changed nothing.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use azure_cloud::arm::{ArmError, ErrorKind, ResourceId};

use crate::load_balancer::{
    plan::{Cluster, Failure, Write},
    snapshot::Tick,
};

/// Conflicts and locks are routine. Only this many in a row are worth an Event.
const QUIET_FAILURES: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    /// It holds back any write of the resource. The other two hold back only the same change.
    Failure,
    Refusal,
    Repeat,
}

struct Retry {
    cause: Cause,
    change: String,
    count: u32,
    at: Instant,
    started: Tick,
    problem: Option<Failure>,
}

/// For each resource, at most one entry of each cause.
#[derive(Default)]
pub struct Retries(HashMap<ResourceId, Vec<Retry>>);

fn delay(first_millis: u64, cap_seconds: u64, count: u32) -> Duration {
    Duration::from_millis(first_millis << count.saturating_sub(1).min(20))
        .min(Duration::from_secs(cap_seconds))
}

impl Retries {
    /// Starts the next entry of a cause, counting on from the last if that was about the same.
    fn next(&mut self, write: &Write, cause: Cause, started: Tick, now: Instant) -> &mut Retry {
        let (entries, change) = (self.0.entry(write.id.clone()).or_default(), write.to_string());
        let last = entries
            .iter()
            .find(|last| last.cause == cause && (cause == Cause::Failure || last.change == change));
        let count = last.map_or(1, |last| last.count + 1);
        // An answer ends a run of failures, and a success settles the refusal of the same change.
        entries.retain(|other| {
            other.cause == Cause::Refusal
                && cause != Cause::Refusal
                && (cause == Cause::Failure || other.change != change)
        });
        entries.push_mut(Retry { cause, change, count, at: now, started, problem: None })
    }

    pub fn failed(&mut self, write: &Write, error: &ArmError, started: Tick, now: Instant) {
        let (cause, first_millis, cap_seconds, is_routine) = match error.kind {
            ErrorKind::Conflict => (Cause::Failure, 20, 30, true),
            ErrorKind::Busy | ErrorKind::NotFound => (Cause::Failure, 500, 30, true),
            ErrorKind::Unavailable | ErrorKind::Throttled => (Cause::Failure, 1000, 30, false),
            ErrorKind::Denied => (Cause::Failure, 2000, 60, false),
            ErrorKind::Refused | ErrorKind::ScopeNotFound => (Cause::Refusal, 5000, 300, false),
        };
        let retry = self.next(write, cause, started, now);
        retry.at += delay(first_millis, cap_seconds, retry.count).max(error.retry_after.unwrap_or_default());
        retry.problem =
            (!is_routine || retry.count >= QUIET_FAILURES).then(|| Failure::of_write(write, error));
    }

    /// A policy or another writer may undo a write at once. Repeating it flat out would use up the quota.
    pub fn succeeded(&mut self, write: &Write, started: Tick, now: Instant) {
        let retry = self.next(write, Cause::Repeat, started, now);
        if retry.count > 1 {
            retry.at += delay(500, 300, retry.count);
        }
        retry.problem =
            (retry.count > 2).then(|| Failure::WriteNotKept { change: retry.change.replace('\n', "") });
    }

    pub fn clear(&mut self, id: &ResourceId) {
        self.0.remove(id);
    }

    fn applying_to(&self, write: &Write) -> impl Iterator<Item = &Retry> {
        let entries = self.0.get(&write.id).map(|entries| (entries, write.to_string()));
        entries.into_iter().flat_map(|(entries, change)| {
            entries.iter().filter(move |retry| retry.cause == Cause::Failure || retry.change == change)
        })
    }

    pub fn holds_back(&self, write: &Write, cluster: &Cluster, now: Instant) -> bool {
        // An edit of the Service is how its owner says that the cause has been put right.
        let is_edited = |retry: &Retry| {
            write
                .services
                .iter()
                .filter_map(|uid| cluster.services.get(uid))
                .any(|known| known.seen > retry.started)
        };
        self.applying_to(write)
            .any(|retry| now < retry.at && (retry.cause == Cause::Failure || !is_edited(retry)))
    }

    pub fn problem(&self, write: &Write) -> Option<&Failure> {
        self.applying_to(write).find_map(|retry| retry.problem.as_ref())
    }

    pub fn is_undone_at_once(&self, write: &Write) -> bool {
        let is_repeated = |retry: &Retry| retry.cause == Cause::Repeat && retry.problem.is_some();
        // The first look spares most writes being put into words.
        self.0.get(&write.id).is_some_and(|entries| entries.iter().any(is_repeated))
            && self.applying_to(write).any(is_repeated)
    }

    /// Forgets resources that nothing wants written any more.
    pub fn retain(&mut self, now: Instant, wanted: HashSet<&ResourceId>) {
        self.0.retain(|id, entries| wanted.contains(id) || entries.iter().any(|retry| now < retry.at));
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.0.values().flatten().map(|retry| retry.at).filter(|at| *at > now).min()
    }
}
