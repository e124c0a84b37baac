//! The controller for Services of type `LoadBalancer`.
//!
//! It reconciles Azure resources, not Services: every plan covers all Services, and whatever arrives
//! during a write rides in the next one.

pub(crate) mod apply;
mod condition;
pub(crate) mod endpoint_slices;
pub mod engine;
pub mod intent;
pub(crate) mod names;
pub mod notice;
pub mod plan;
mod report;
pub mod snapshot;
pub mod status;
#[cfg(test)]
mod tests;
mod watches;

use std::time::{Duration, Instant};

use anyhow::bail;
use azure_cloud::arm::ArmError;
use futures::FutureExt;
use tokio::task::JoinSet;

use self::{
    apply::{Lock, LockEvent},
    engine::{Engine, Read, WriteResult, WriteTask},
    plan::{Options, Settings},
    report::Reporter,
    snapshot::QueryResult,
    status::{Patched, Patcher},
    watches::Watches,
};
use crate::{cluster::Recorder, context::Context, metrics, progress::Progress};

/// Each written condition comes back as a watch event, so while many are written, plans are spaced out.
const BACKLOG_REST: Duration = Duration::from_millis(100);

pub async fn run(context: Context, options: Options) -> anyhow::Result<()> {
    let (watches, follow_watches) = Watches::start(&context, options.drain_nodes);
    let (recorder, deliver_events) = Recorder::new(context.kube.clone(), "service-controller");
    let controller = Controller {
        engine: Engine::new(
            Settings { config: context.config.clone(), cluster_name: context.cluster_name.clone() },
            options,
        ),
        lock: Lock::new(context.provider_kube.clone()),
        patcher: Patcher::new(context.kube.clone()),
        reporter: Reporter::new(recorder.clone()),
        recorder,
        calls: JoinSet::new(),
        watches,
        context,
    };
    // As tasks of their own they go on between plans, and end when the set is dropped.
    let mut background = JoinSet::new();
    background.spawn(follow_watches);
    background.spawn(deliver_events);
    tokio::select! {
        outcome = controller.run() => outcome,
        _ = background.join_next() => bail!("a watch ended"),
    }
}

/// A call that has ended.
enum Done {
    Read(Read, Result<QueryResult, ArmError>),
    Write(Box<(WriteTask, WriteResult)>),
    Lock(LockEvent),
    Patch(Patched),
}

struct Controller {
    context: Context,
    watches: Watches,
    engine: Engine,
    lock: Lock,
    patcher: Patcher,
    reporter: Reporter,
    recorder: Recorder,
    calls: JoinSet<Done>,
}

impl Controller {
    async fn run(mut self) -> anyhow::Result<()> {
        loop {
            self.context.progress.report();
            while let Some(done) = self.calls.try_join_next() {
                self.absorb(done?);
            }
            let now = Instant::now();
            let wake_at = if self.watches.feed(&mut self.engine, now) { self.step(now) } else { None };
            // Planning takes at most half the time, so a burst of events shares a few plans.
            let least = if self.patcher.has_backlog() { BACKLOG_REST } else { Duration::ZERO };
            tokio::time::sleep(now.elapsed().max(least)).await;
            let latest = now + Progress::PERIOD;
            tokio::select! {
                Some(done) = self.calls.join_next() => self.absorb(done?),
                () = self.watches.changed() => {}
                () = tokio::time::sleep_until(wake_at.map_or(latest, |at| at.min(latest)).into()) => {}
            }
        }
    }

    /// Returns when to step again if nothing else happens.
    fn step(&mut self, now: Instant) -> Option<Instant> {
        let step = self.engine.step(now, self.lock.lock_state());
        metrics::planned(now.elapsed());
        let cluster = self.engine.cluster();
        self.reporter.report(cluster, &step, now);
        self.patcher.observe(cluster, &step, !self.calls.is_empty(), now);
        for (uid, outcome) in &step.outcomes {
            if let Some(call) = cluster
                .services
                .get(uid)
                .and_then(|known| self.patcher.next_call(&known.service, &outcome.state, now))
            {
                self.calls.spawn(call.map(Done::Patch));
                self.recorder.give_way();
            }
        }
        if let Some(call) = self.lock.next_call(step.needs_lock, now) {
            self.calls.spawn(call.map(Done::Lock));
        }
        for read in step.reads {
            let context = self.context.clone();
            self.calls.spawn(async move {
                let found = apply::read(&context, &read.query).await;
                Done::Read(read, found)
            });
        }
        for task in step.tasks {
            let context = self.context.clone();
            self.calls.spawn(async move {
                let completion = apply::write(&context, &task).await;
                Done::Write(Box::new((task, completion)))
            });
        }
        [step.wake_at, self.lock.wake_at(now), self.patcher.wake_at(now)].into_iter().flatten().min()
    }

    fn absorb(&mut self, done: Done) {
        let now = Instant::now();
        match done {
            Done::Read(read, found) => self.engine.read_finished(&read, found, now),
            Done::Write(ended) => self.engine.write_finished(&ended.0, ended.1, now),
            Done::Lock(event) => {
                if self.lock.finished(event, now) {
                    self.engine.distrust_snapshot(now);
                }
            }
            Done::Patch(patched) => self.patcher.finished(&patched, now),
        }
    }
}
