//! A cluster, its Azure and its controller, on one simulated clock.

mod controller;
mod edits;
mod ending;
pub mod estate;
mod journal;
pub mod kubernetes;
mod preview;
mod wire;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use azure_cloud::arm::{ArmError, ErrorKind};
use azure_cloud::config::{CloudConfig, Loaded};
use cloud_controller_manager::load_balancer::engine::{LockState, WriteResult, WriteTask};
use cloud_controller_manager::load_balancer::snapshot::Tick;
use cloud_controller_manager::load_balancer::status::patch_for;

use self::controller::{Answer, Controller};
use self::kubernetes::Kubernetes;
use super::check::{Checker, Verdict, View, require};
use super::story::{Pause, Setup};
use super::{Conditions, Moment, Rule};
use crate::simulator::{Azure, Id};

const LATENCY: Duration = Duration::from_millis(200);
/// A controller with no call to make for this long counts as idle.
const IDLE: Duration = Duration::from_secs(10);
const MOST_PLANS: usize = 5000;

pub struct World {
    setup: Setup,
    config: Arc<CloudConfig>,
    conditions: Conditions,
    pub azure: Azure,
    pub kubernetes: Kubernetes,
    controller: Option<Controller>,
    checker: Checker,
    locked_until: Option<Duration>,
    services_made: i64,
    plans: usize,
    /// Azure writes and Service patches that the controller has been about to make.
    pub writes: usize,
    /// The write whose end the controller does not live to hear of.
    doomed: Option<Tick>,
    pub journal: Vec<String>,
    /// What the journal last showed of the Services and orphans.
    reported: BTreeSet<String>,
}

/// Borrows only the fields that the checker reads.
macro_rules! view {
    ($world:expr) => {
        &View { setup: $world.setup, azure: &$world.azure, kubernetes: &$world.kubernetes }
    };
}
use view;

impl World {
    pub fn new(setup: Setup, conditions: Conditions) -> Self {
        let config = Loaded::from_bytes(estate::config(setup).to_string().as_bytes(), &|_| None);
        let mut world = Self {
            setup,
            config: Arc::new(config.expect("the config is valid").cloud),
            conditions,
            azure: estate::build(setup),
            kubernetes: Kubernetes { setup, ..Kubernetes::default() },
            controller: None,
            checker: Checker::default(),
            locked_until: None,
            services_made: 0,
            plans: 0,
            writes: 0,
            doomed: None,
            journal: Vec::new(),
            reported: BTreeSet::new(),
        };
        world.add_lasting_nodes();
        world.restart();
        world
    }

    fn new_controller(&self) -> Controller {
        let mut controller =
            Controller::start(&self.config, estate::cluster_name(self.setup), self.conditions.sabotage);
        controller.show_services(&self.kubernetes, self.azure.now());
        controller.show_nodes(&self.kubernetes, self.azure.now());
        controller
    }

    fn running(&mut self) -> &mut Controller {
        self.controller.as_mut().expect("a controller runs")
    }

    fn stop(&mut self) {
        self.controller = None;
        self.checker.controller_stopped();
    }

    fn restart(&mut self) {
        if self.controller.is_some() {
            self.stop();
        }
        // Only the process that sent a write can tell a read that lags it. A real one first waits for the Lease.
        self.azure.end_lag();
        self.delete_stray_links();
        self.checker.controller_started(view!(self));
        self.controller = Some(self.new_controller());
    }

    pub fn pause(&mut self, pause: Pause) -> Verdict {
        let end = self.azure.now()
            + if let Pause::Millis(millis) = pause { Duration::from_millis(millis) } else { IDLE * 6 };
        loop {
            let (now, completion) = (self.azure.now(), self.azure.next_completion());
            let events =
                [completion, self.controller.as_ref().and_then(Controller::next_event), self.locked_until];
            let next = events.into_iter().flatten().min().unwrap_or(Duration::MAX);
            if pause == Pause::UntilIdle && next > now + IDLE {
                return Ok(());
            }
            if next > end {
                self.azure.advance_to(end);
                return Ok(());
            }
            self.azure.advance_to(next);
            if completion == Some(next) {
                self.checker.after_change(view!(self))?;
                self.checker.pools_keep_members(view!(self))?;
                self.collect_operations();
            }
            self.step()?;
        }
    }

    fn collect_operations(&mut self) {
        let running = self.controller.as_mut().map(|controller| std::mem::take(&mut controller.operations));
        for (task, link) in running.into_iter().flatten() {
            match wire::outcome(&self.azure.operation(&link)) {
                Some(outcome) => self.answer(task, outcome),
                None => self.running().operations.push((task, link)),
            }
        }
    }

    fn answer(&mut self, task: WriteTask, outcome: Result<(), ArmError>) {
        match &outcome {
            Ok(()) => self.note(format_args!("  done: {}", task.write.id.short())),
            Err(error) => self.note(format_args!("  failed: {}: {error}", task.write.id.short())),
        }
        if let (Err(error), Some(id)) = (&outcome, Id::parse(task.write.id.as_str())) {
            self.checker.overruled_tags.forget_attempts_on(&id);
            if error.kind == ErrorKind::Refused {
                self.checker.write_refused(view!(self), id == estate::security_group());
            }
        }
        if self
            .conditions
            .crash
            .take_if(|crash| crash.1 == Moment::After && self.doomed == Some(task.started))
            .is_some()
        {
            self.note("crash");
            return self.restart();
        }
        let after = wire::read_subject(&mut self.azure, &task);
        let completion =
            WriteResult { outcome: outcome.map_err(|error| self.conditions.sabotage.on_error(error)), after };
        if let Some(controller) = &mut self.controller {
            controller
                .answers
                .push((self.azure.now() + LATENCY, Answer::Write(Box::new((task, completion)))));
        }
    }

    fn step(&mut self) -> Verdict {
        let now = self.azure.now();
        let waiting = self.controller.as_mut().map(|controller| controller.instance_queue.take_waiting());
        waiting.into_iter().flatten().try_for_each(|task| self.send(task))?;
        let is_unlocked = self.locked_until.take_if(|until| *until <= now).is_some();
        let Some(controller) = &mut self.controller else { return Ok(()) };
        if is_unlocked {
            controller.engine.distrust_snapshot(controller.instant(now));
        } else if controller.next_event().is_none_or(|at| at > now) {
            return Ok(());
        }
        self.plans += 1;
        require!(self.plans < MOST_PLANS, Rule::Converges, "the controller never comes to rest");
        let lock_state = if self.locked_until.is_some() { LockState::Pending } else { LockState::Held };
        let step = controller.step(now, &lock_state);
        self.note_step(&step);
        let Some(controller) = &mut self.controller else { return Ok(()) };
        for read in step.reads {
            for _ in 0..self.conditions.sabotage.extra_reads() {
                _ = wire::read(&mut self.azure, &read.query);
            }
            let found = self.conditions.sabotage.on_read(wire::read(&mut self.azure, &read.query));
            controller.answers.push((now + LATENCY, Answer::Read(read, found)));
        }
        let known = &controller.engine.cluster().services;
        let patches: Vec<_> = (controller.outcomes.iter())
            .filter_map(|(uid, outcome)| {
                let service = &known.get(uid)?.service;
                let state = self.conditions.sabotage.on_outcome(service, &outcome.state);
                Some((uid.clone(), patch_for(service, &state)?))
            })
            .collect();
        for task in step.tasks {
            if self.crashes(Moment::Before) {
                return Ok(());
            }
            if self.conditions.crash == Some((self.writes - 1, Moment::After)) {
                self.doomed = Some(task.started);
            }
            self.send(task)?;
            if self.crashes(Moment::During) {
                return Ok(());
            }
        }
        for (uid, patch) in patches {
            if self.crashes(Moment::Before) {
                return Ok(());
            }
            self.patch(&uid, &patch)?;
            if self.crashes(Moment::During) || self.crashes(Moment::After) {
                return Ok(());
            }
        }
        Ok(())
    }

    /// Counts a write, at the moment before it. Returns whether the controller has just been replaced.
    fn crashes(&mut self, moment: Moment) -> bool {
        self.writes += usize::from(moment == Moment::Before);
        let is_due = self.conditions.crash.take_if(|crash| *crash == (self.writes - 1, moment)).is_some();
        if is_due {
            self.note("crash");
            self.restart();
        }
        is_due
    }

    fn send(&mut self, task: WriteTask) -> Verdict {
        let now = self.azure.now();
        let Some(task) = self.running().instance_queue.admit(task, now) else { return Ok(()) };
        self.note(format_args!("  write: {}", task.write.to_string().replace('\n', "\n           ")));
        let mut request = wire::request_of(&task);
        self.conditions.sabotage.on_write(&mut request, &self.azure);
        self.note_request(&request);
        let holder = Id::parse(task.write.lock().as_str()).expect("a write is of a resource");
        let before = self.azure.stored(&holder).cloned();
        let had_succeeded = self.azure.has_taken_effect(&holder);
        let operations = self.azure.operations_begun();
        let reply = wire::confirm(&mut self.azure, &task).and_then(|()| {
            let response = self.azure.call(&request);
            self.running().instance_queue.sent(&task, now + response.delay);
            wire::judge(&request, response)
        });
        if self.azure.operations_begun() > operations {
            self.checker.write_accepted(view!(self), &request, &holder, before.as_ref(), had_succeeded)?;
        }
        match reply.map(|mut reply| reply.headers.remove("azure-asyncoperation")) {
            Ok(Some(link)) => self.running().operations.push((task, link)),
            outcome => self.answer(task, outcome.map(drop)),
        }
        Ok(())
    }

    fn patch(&mut self, uid: &str, patch: &serde_json::Value) -> Verdict {
        let Some(old) = self.kubernetes.services.values().find(|service| service.uid() == uid) else {
            return Ok(());
        };
        let Some(new) = old.patched(patch) else { return Ok(()) };
        let verdict = self.checker.service_patched(view!(self), old, &new);
        self.note(format_args!(
            "  patch: s{} finalizer {}, status {:?}",
            new.number, new.has_finalizer, new.published
        ));
        self.note_detail(format_args!("request: PATCH {uid} {patch}"));
        self.store(new);
        verdict
    }
}
