//! What is learnt when a write starts and ends.

use std::time::Instant;

use azure_cloud::arm::{ArmError, ErrorKind, Precondition, Resource, ResourceType};

use super::{Engine, Job, Request};
use crate::load_balancer::{
    plan::{Action, Demand, Demands, Migration, Write},
    snapshot::{Item, Source, Tick, is_gone_instance},
};

pub struct Completion {
    pub outcome: Result<(), ArmError>,
    /// The write's subject, read once the write had ended.
    pub after: Result<Option<Resource>, ArmError>,
}

impl Completion {
    /// Turns the errors that are answers into those answers.
    fn interpreted(self, write: &Write) -> Self {
        // Extensions run once the network settings are in force. The pool's own list confirms that.
        let outcome =
            self.outcome.or_else(|error| if error.is_extension_failure() { Ok(()) } else { Err(error) });
        let after = self
            .after
            .or_else(|error| if is_gone_instance(&write.id, &error) { Ok(None) } else { Err(error) });
        Self { outcome, after }
    }
}

impl Engine {
    pub(super) fn start(&mut self, write: Write, now: Instant) -> Option<Job> {
        let tick = self.tick();
        let job =
            Job::new(write.clone(), self.snapshot.item(&write.subject()), &self.settings.config, tick, now)?;
        self.memory.in_flight.insert(write.id.clone(), write);
        Some(job)
    }

    pub fn write_finished(&mut self, job: &Job, completion: Completion, now: Instant) {
        let (write, tick) = (&job.write, self.tick());
        let completion = completion.interpreted(write);
        self.watch_write(write, &completion.outcome, now);
        self.outdated.retain(|id, at| {
            *at >= self.snapshot.tick_of(id)
                && (self.snapshot.item(id).is_some() || self.snapshot.items(id).next().is_some())
        });
        self.outdated.extend(write.depends_on.iter().map(|id| (id.clone(), tick)));
        let error = completion.outcome.as_ref().err();
        self.record_label_removal(write, error);
        let is_cause_removed = self.record_tags(write, error, now)
            || error.is_some_and(|error| self.record_refused_address(write, error, now));
        let may_have_landed = error.is_none_or(|error| error.status.is_none_or(|status| status >= 500));
        match (&job.request, error) {
            (Request::Put(sent), Some(error)) if may_have_landed && error.kind != ErrorKind::Conflict => {
                self.snapshot.note_failure(&write.id, tick, sent)
            }
            (_, None) if matches!(write.action, Action::CreateIp(_)) => {
                self.ip_creation = now - job.started_at
            }
            _ => {}
        }
        self.note_replaced_version(job, &completion, now);
        let subject = write.subject();
        let after = completion.after.ok().filter(|after| !self.read_lag.lags(&subject, after.as_ref()));
        if after.is_some_and(|after| self.snapshot.record_one(&subject, tick, after).is_ok()) {
            self.memory.in_flight.remove(&write.id);
        } else {
            self.unconfirmed.insert(write.id.clone(), tick);
        }
        if let Some(error) = error {
            self.note_late_write(job, error, now);
        }
        if let Action::EditBalancer(edit) = &write.action {
            self.yielding.insert(write.id.clone());
            self.memory
                .new_pools
                .extend(edit.pools.put.iter().filter(|_| may_have_landed).map(|pool| pool.id.clone()));
        }
        match completion.outcome {
            Ok(()) => self.succeeded(write, job.started, now),
            Err(_) if is_cause_removed => self.retries.clear(&write.id),
            Err(error) => self.failed(write, &error, job.started, now),
        }
    }

    fn note_replaced_version(&mut self, job: &Job, completion: &Completion, now: Instant) {
        let subject = job.write.subject();
        let shows_a_change =
            completion.after.as_ref().is_ok_and(|after| Precondition::of(after.as_ref()) != job.precondition);
        // A failure may have changed nothing, and a migration shows only later.
        let is_done = completion.outcome.is_ok() && !matches!(job.request, Request::Post { .. });
        if is_done || shows_a_change {
            if matches!(job.request, Request::Delete) && job.write.id == subject {
                self.read_lag.deleted(&subject);
            }
            self.read_lag.written(&subject, &job.precondition, now);
        }
    }

    fn has_changed_since(&self, write: &Write, started: Tick) -> bool {
        write
            .services
            .iter()
            .any(|uid| self.cluster.services.get(uid).is_none_or(|known| known.seen > started))
    }

    fn succeeded(&mut self, write: &Write, started: Tick, now: Instant) {
        self.retries.succeeded(write, started, now);
        self.memory.obstructed.remove(&write.id);
        match write.action {
            Action::CreateIp(_) if !self.has_changed_since(write, started) => {
                self.memory.new_ips.extend(write.services.first().map(|uid| (write.id.clone(), uid.clone())));
            }
            Action::MigratePool { members } => {
                self.memory.migrations.insert(write.id.clone(), Migration::Running { members });
                self.migrations_started.insert(write.id.clone(), now);
            }
            _ if write.is_batch() => self.holds.accepted(write),
            _ => {}
        }
    }

    fn failed(&mut self, write: &Write, error: &ArmError, started: Tick, now: Instant) {
        let is_obstructed = error.has_code("ReferencedResourceNotProvisioned")
            && write.id.resource_type() == Some(ResourceType::LoadBalancer);
        if is_obstructed {
            self.memory.obstructed.insert(write.id.clone());
        }
        // A refusal often means that something which the write refers to has changed.
        if is_obstructed || matches!(error.kind, ErrorKind::Refused | ErrorKind::NotFound) {
            self.reads.refresh_early(now);
        }
        let is_isolated = write.is_batch()
            && error.kind == ErrorKind::Refused
            && (self.has_changed_since(write, started)
                || self.holds.refused(write, error, &self.cluster, now));
        if is_isolated {
            self.retries.clear(&write.id)
        } else {
            self.retries.failed(write, error, started, now)
        }
    }

    /// A write whose result could not be read counts as running until it has been.
    pub(super) fn demand_confirmations(&self, demands: &mut Demands) {
        let unconfirmed = self
            .unconfirmed
            .iter()
            .filter_map(|(id, tick)| Some((self.memory.in_flight.get(id)?.subject(), *tick)));
        for (id, tick) in unconfirmed.chain(self.snapshot.unlisted()) {
            let demand = demands.entry(Source::One(id)).or_default();
            // The first read may lag too.
            *demand = Demand { since: demand.since.max(tick), soon: true };
        }
    }

    pub(super) fn confirm_writes(&mut self) {
        let in_flight = &mut self.memory.in_flight;
        self.unconfirmed.retain(|id, tick| {
            let is_unread = in_flight.get(id).map(Write::subject).is_some_and(|subject| {
                self.snapshot.tick_of(&subject) <= *tick
                    || self.read_lag.lags(&subject, self.snapshot.item(&subject).map(Item::resource))
            });
            if !is_unread {
                in_flight.remove(id);
            }
            is_unread
        });
    }
}
