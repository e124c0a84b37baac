//! Events and metrics. Plans are many, so only a change in a Service's story is told.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use super::{
    engine::{Repair, Step},
    intent::{Goal, Uid},
    notice::Notice,
    plan::{Blocker, Cluster, KnownService, Orphan, OrphanKind, Outcome, State, is_published},
    snapshot::Tick,
};
use crate::{
    cluster::{Recorder, Severity},
    metrics::{self, ServiceOperation},
};

/// Events expire after an hour, so a warning that still holds is repeated.
const REMINDER: Duration = Duration::from_secs(20 * 60);
/// Each machine is put back by a write of its own, and every Service on the pool would hear of each.
const BETWEEN_POOL_REPAIRS: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Story {
    seen: Tick,
    is_removal: bool,
    /// When the work that is under way began.
    since: Option<Instant>,
    pools_changing_since: Option<Instant>,
    pool_repaired_at: Option<Instant>,
    told: HashMap<Notice, Instant>,
}

pub struct Reporter {
    recorder: Recorder,
    stories: HashMap<Uid, Story>,
    orphans: Vec<Orphan>,
}

impl Reporter {
    pub fn new(recorder: Recorder) -> Self {
        Repair::KINDS.iter().for_each(|kind| metrics::drift_repaired(kind, 0));
        Self { recorder, stories: HashMap::new(), orphans: Vec::new() }
    }

    pub fn report(&mut self, cluster: &Cluster, step: &Step, now: Instant) {
        self.stories.retain(|uid, _| step.outcomes.contains_key(uid));
        let [for_members, for_services] = [true, false].map(|changes_members| {
            let writes = step
                .tasks
                .iter()
                .map(|task| &task.write)
                .filter(|write| write.changes_members() == changes_members);
            writes.flat_map(|write| &write.services).collect::<HashSet<_>>()
        });
        let mut counts = [("ready", 0), ("pending", 0), ("failed", 0), ("deleting", 0), ("paused", 0)];
        for (uid, outcome) in &step.outcomes {
            let Some(known) = cluster.services.get(uid) else { continue };
            let story = self.stories.entry(uid.clone()).or_default();
            if for_members.contains(uid) && story.since.is_none() {
                story.pools_changing_since.get_or_insert(now);
            }
            for notice in story.continue_with(known, outcome, for_services.contains(uid), now) {
                self.recorder.record(
                    known.service.reference(),
                    notice.severity,
                    notice.reason,
                    &notice.message,
                );
            }
            let state = match &outcome.state {
                _ if known.service.is_paused() => 4,
                State::Blocked(Blocker::Failed(_)) => 2,
                _ if story.is_removal => 3,
                _ if story.since.is_some() => 1,
                _ => 0,
            };
            counts[state].1 += 1;
        }
        metrics::set_services_by_state(&counts);
        step.repairs.iter().for_each(|repair| self.tell_of(repair, cluster, now));
        let count = |kind| (kind, step.contested.iter().filter(|contested| **contested == kind).count());
        metrics::set_contested(&Repair::KINDS.map(count));
        self.tell_of_orphans(&step.orphans);
    }

    fn tell_of_orphans(&mut self, orphans: &[Orphan]) {
        let count =
            |kind: OrphanKind| (kind.name(), orphans.iter().filter(|orphan| orphan.kind == kind).count());
        metrics::set_orphans(&OrphanKind::ALL.map(count));
        if self.orphans != orphans {
            let told: HashSet<_> =
                self.orphans.iter().map(|orphan| (&orphan.id, orphan.spared_because)).collect();
            for orphan in orphans.iter().filter(|orphan| !told.contains(&(&orphan.id, orphan.spared_because)))
            {
                tracing::info!(
                    id = orphan.id.short(),
                    spared_because = orphan.spared_because,
                    "found an orphan"
                );
            }
            self.orphans = orphans.to_vec();
        }
    }

    fn tell_of(&mut self, repair: &Repair, cluster: &Cluster, now: Instant) {
        metrics::drift_repaired(repair.kind, 1);
        for (uid, what) in &repair.changes {
            let (Some(known), Some(story)) = (cluster.services.get(uid), self.stories.get_mut(uid)) else {
                continue;
            };
            if repair.kind == Repair::POOL {
                if story.pool_repaired_at.is_some_and(|at| now < at + BETWEEN_POOL_REPAIRS) {
                    continue;
                }
                story.pool_repaired_at = Some(now);
            }
            let message = format!("Put back what was changed in Azure: {what}");
            self.recorder.record(known.service.reference(), Severity::Warning, "DriftRepaired", &message);
        }
    }
}

impl Story {
    fn continue_with(
        &mut self,
        known: &KnownService,
        outcome: &Outcome,
        is_being_written: bool,
        now: Instant,
    ) -> Vec<Notice> {
        let (service, mut news) = (&known.service, Vec::new());
        if service.is_paused() {
            if self.seen != known.seen {
                *self = Self { seen: known.seen, ..Self::default() };
                news.push(Notice::normal(
                    "PausedLoadBalancer",
                    "Nothing of this Service is written to Azure",
                ));
            }
            return news;
        }
        let is_removal = service.goal == Goal::Remove;
        // After a restart, a Service that needs nothing is not announced again.
        let is_new_work = self.seen != known.seen
            && !(is_removal && self.is_removal)
            && (self.seen != 0 || is_removal || service.published.is_empty());
        if is_new_work {
            *self = Self { is_removal, ..Self::default() };
        }
        self.seen = known.seen;
        let failure =
            if let State::Blocked(Blocker::Failed(problem)) = &outcome.state { Some(problem) } else { None };
        if self.since.is_none() && (is_new_work || (!is_removal && (is_being_written || failure.is_some()))) {
            self.since = Some(now);
            news.push(if is_removal {
                Notice::normal("DeletingLoadBalancer", "Deleting load balancer")
            } else {
                Notice::normal("EnsuringLoadBalancer", "Ensuring load balancer")
            });
        }

        let operation = if is_removal { ServiceOperation::Delete } else { ServiceOperation::Ensure };
        let failure = failure.map(|problem| Notice::warning("SyncLoadBalancerFailed", problem.to_string()));
        self.told.retain(|_, at| now < *at + REMINDER);
        for notice in service.notices.iter().chain(&outcome.notices).chain(&failure) {
            if !self.told.contains_key(notice) {
                self.told.insert(notice.clone(), now);
                news.push(notice.clone());
                if Some(notice) == failure.as_ref() {
                    metrics::service_synced(operation, now - self.since.unwrap_or(now), false);
                }
            }
        }

        let ending = match &outcome.state {
            State::Ready(addresses) if is_published(addresses, &service.published) => {
                Notice::normal("EnsuredLoadBalancer", "Ensured load balancer")
            }
            State::Removed => Notice::normal("DeletedLoadBalancer", "Deleted load balancer"),
            _ => return news,
        };
        if let Some(since) = self.since.take() {
            self.told.retain(|notice, _| notice.reason != "SyncLoadBalancerFailed");
            metrics::service_synced(operation, now - since, true);
            if !is_removal {
                metrics::service_ready_after(now - since);
            }
            news.push(ending);
        }
        if let Some(since) = self.pools_changing_since.take_if(|_| outcome.pools_in_sync && !is_removal) {
            metrics::service_synced(ServiceOperation::Update, now - since, true);
            news.push(Notice::normal("UpdatedLoadBalancer", "Updated load balancer with new hosts"));
        }
        news
    }
}
