//! Events and metrics. Plans are many, so only a change in a Service's story is told.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use super::{
    engine::Step,
    intent::{Goal, Uid},
    notice::Notice,
    plan::{Cluster, KnownService, Obstacle, Outcome, State, is_published},
    snapshot::Tick,
};
use crate::{
    cluster::Recorder,
    metrics::{self, ServiceOperation},
};

/// Events expire after an hour, so a warning that still holds is repeated.
const REMINDER: Duration = Duration::from_secs(20 * 60);

#[derive(Default)]
struct Story {
    seen: Tick,
    is_removal: bool,
    /// When the work that is under way began.
    since: Option<Instant>,
    pools_changing_since: Option<Instant>,
    told: HashMap<Notice, Instant>,
}

pub struct Reporter {
    recorder: Recorder,
    stories: HashMap<Uid, Story>,
}

impl Reporter {
    pub fn new(recorder: Recorder) -> Self {
        Self { recorder, stories: HashMap::new() }
    }

    pub fn report(&mut self, cluster: &Cluster, step: &Step, now: Instant) {
        self.stories.retain(|uid, _| step.outcomes.contains_key(uid));
        let [for_members, for_services] = [true, false].map(|changes_members| {
            let writes = step
                .jobs
                .iter()
                .map(|job| &job.write)
                .filter(|write| write.changes_members() == changes_members);
            writes.flat_map(|write| &write.services).collect::<HashSet<_>>()
        });
        let mut counts = [("ready", 0), ("pending", 0), ("failed", 0), ("deleting", 0)];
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
                State::Blocked(Obstacle::Failed(_)) => 2,
                _ if story.is_removal => 3,
                _ if story.since.is_some() => 1,
                _ => 0,
            };
            counts[state].1 += 1;
        }
        metrics::set_services_by_state(&counts);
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
            if let State::Blocked(Obstacle::Failed(problem)) = &outcome.state { Some(problem) } else { None };
        if self.since.is_none() && (is_new_work || (!is_removal && (is_being_written || failure.is_some()))) {
            self.since = Some(now);
            news.push(if is_removal {
                Notice::normal("DeletingLoadBalancer", "Deleting load balancer")
            } else {
                Notice::normal("EnsuringLoadBalancer", "Ensuring load balancer")
            });
        }

        let operation = if is_removal { ServiceOperation::Delete } else { ServiceOperation::Ensure };
        let failure = failure.map(|problem| Notice::warning("SyncLoadBalancerFailed", problem));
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
        if let Some(since) = self.pools_changing_since.take_if(|_| outcome.pools_in_step && !is_removal) {
            metrics::service_synced(ServiceOperation::Update, now - since, true);
            news.push(Notice::normal("UpdatedLoadBalancer", "Updated load balancer with new hosts"));
        }
        news
    }
}
