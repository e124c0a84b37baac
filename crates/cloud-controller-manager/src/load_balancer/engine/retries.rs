//! How long a write waits after it failed, or after it succeeded and changed nothing.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use azure_cloud::arm::{ArmError, ErrorKind, ResourceId};

use crate::load_balancer::{
    plan::{Cluster, Write},
    snapshot::Tick,
};

/// Conflicts and locks are routine. Only this many in a row are worth an Event.
const QUIET_FAILURES: u32 = 5;

struct Retry {
    failures: u32,
    at: Instant,
    problem: Option<String>,
    /// The text of a write that succeeded. Any other write of the resource need not wait.
    succeeded: Option<String>,
    /// Set where the content was at fault, so that a Service that changes after this tick need not wait.
    refused_at: Option<Tick>,
}

#[derive(Default)]
pub struct Retries(HashMap<ResourceId, Retry>);

fn delay(first_millis: u64, cap_seconds: u64, failures: u32) -> Duration {
    Duration::from_millis(first_millis << failures.saturating_sub(1).min(20))
        .min(Duration::from_secs(cap_seconds))
}

/// Without the request ID, which the log has, a repeat of a failure is the same message.
pub fn describe(write: &Write, error: &ArmError) -> String {
    format!("cannot {}: {}", write.headline(), ArmError { request_id: None, ..error.clone() })
}

impl Retries {
    pub fn failed(&mut self, write: &Write, error: &ArmError, started: Tick, now: Instant) {
        let failures =
            self.0.get(&write.id).filter(|last| last.succeeded.is_none()).map_or(1, |last| last.failures + 1);
        let (wait, is_routine) = match error.kind {
            ErrorKind::Conflict => (delay(20, 30, failures), true),
            ErrorKind::Busy | ErrorKind::NotFound => (delay(500, 30, failures), true),
            ErrorKind::Unavailable | ErrorKind::Throttled => (delay(1000, 30, failures), false),
            ErrorKind::Denied => (delay(2000, 60, failures), false),
            ErrorKind::Refused | ErrorKind::ScopeNotFound => (delay(5000, 300, failures), false),
        };
        let retry = Retry {
            failures,
            at: now + wait.max(error.retry_after.unwrap_or_default()),
            problem: (!is_routine || failures >= QUIET_FAILURES).then(|| describe(write, error)),
            succeeded: None,
            refused_at: (error.kind == ErrorKind::Refused).then_some(started),
        };
        self.0.insert(write.id.clone(), retry);
    }

    /// A policy or another writer may undo a write at once. Repeating it flat out would use up the quota.
    pub fn succeeded(&mut self, write: &Write, now: Instant) {
        let text = write.to_string();
        let repeats = self
            .0
            .get(&write.id)
            .filter(|last| last.succeeded.as_ref() == Some(&text))
            .map_or(0, |last| last.failures + 1);
        let retry = Retry {
            failures: repeats,
            at: if repeats == 0 { now } else { now + delay(1000, 300, repeats) },
            problem: (repeats > 1).then(|| {
                format!("Azure accepts the change but does not keep it: {}", text.replace('\n', ""))
            }),
            succeeded: Some(text),
            refused_at: None,
        };
        self.0.insert(write.id.clone(), retry);
    }

    pub fn clear(&mut self, id: &ResourceId) {
        self.0.remove(id);
    }

    pub fn holds_back(&self, write: &Write, cluster: &Cluster, now: Instant) -> bool {
        let Some(retry) = self.0.get(&write.id).filter(|retry| now < retry.at) else { return false };
        let is_newer = |tick: Tick| {
            write.services.iter().filter_map(|uid| cluster.services.get(uid)).any(|known| known.seen > tick)
        };
        !retry.refused_at.is_some_and(is_newer)
            && retry.succeeded.as_ref().is_none_or(|text| *text == write.to_string())
    }

    pub fn problem(&self, id: &ResourceId) -> Option<&str> {
        self.0.get(id)?.problem.as_deref()
    }

    /// Forgets resources that nothing wants written any more.
    pub fn retain(&mut self, now: Instant, wanted: HashSet<&ResourceId>) {
        self.0.retain(|id, retry| wanted.contains(id) || now < retry.at);
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.0.values().map(|retry| retry.at).filter(|at| *at > now).min()
    }
}
