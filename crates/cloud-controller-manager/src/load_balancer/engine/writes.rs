//! What is learnt when a write starts and ends.

use std::time::Instant;

use azure_cloud::arm::{ArmError, ErrorKind, Precondition, Resource, ResourceType};

use super::{Engine, Request, WriteTask};
use crate::load_balancer::{
    plan::{Action, Migration, ReadRequest, ReadRequests, Write},
    snapshot::{Item, Query, Tick, is_gone_instance},
};

pub struct WriteResult {
    pub outcome: Result<(), ArmError>,
    /// The write's subject, read once the write had ended.
    pub after: Result<Option<Resource>, ArmError>,
}

impl WriteResult {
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
    pub(super) fn start(&mut self, write: Write, now: Instant) -> Option<WriteTask> {
        let tick = self.tick();
        let task = WriteTask::new(
            write.clone(),
            self.snapshot.item(&write.subject()),
            &self.settings.config,
            tick,
            now,
        )?;
        self.memory.in_flight.insert(write.id.clone(), write);
        Some(task)
    }

    pub fn write_finished(&mut self, task: &WriteTask, completion: WriteResult, now: Instant) {
        let (write, tick) = (&task.write, self.tick());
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
        match (&task.request, error) {
            (Request::Put(sent), Some(error)) if may_have_landed && error.kind != ErrorKind::Conflict => {
                self.snapshot.note_failure(&write.id, tick, sent)
            }
            (_, None) if matches!(write.action, Action::CreateIp(_)) => {
                self.ip_creation = now - task.started_at
            }
            _ => {}
        }
        self.note_replaced_version(task, &completion, now);
        let subject = write.subject();
        let after = completion.after.ok().filter(|after| !self.read_lag.lags(&subject, after.as_ref()));
        if after.is_some_and(|after| self.snapshot.record_one(&subject, tick, after).is_ok()) {
            self.memory.in_flight.remove(&write.id);
        } else {
            self.unconfirmed.insert(write.id.clone(), tick);
        }
        if let Some(error) = error {
            self.note_late_write(task, error, now);
        }
        if let Action::EditLoadBalancer(edit) = &write.action {
            self.yielding.insert(write.id.clone());
            self.memory
                .new_pools
                .extend(edit.pools.put.iter().filter(|_| may_have_landed).map(|pool| pool.id.clone()));
        }
        match completion.outcome {
            Ok(()) => self.succeeded(write, task.started, now),
            Err(_) if is_cause_removed => self.retries.clear(&write.id),
            Err(error) => self.failed(write, &error, task.started, now),
        }
    }

    fn note_replaced_version(&mut self, task: &WriteTask, completion: &WriteResult, now: Instant) {
        let subject = task.write.subject();
        let shows_a_change = completion
            .after
            .as_ref()
            .is_ok_and(|after| Precondition::of(after.as_ref()) != task.precondition);
        // A failure may have changed nothing, and a migration shows only later.
        let is_done = completion.outcome.is_ok() && !matches!(task.request, Request::Post { .. });
        if is_done || shows_a_change {
            if matches!(task.request, Request::Delete) && task.write.id == subject {
                self.read_lag.deleted(&subject);
            }
            self.read_lag.written(&subject, &task.precondition, now);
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
        self.memory.refused_for_failed_reference.remove(&write.id);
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
            self.memory.refused_for_failed_reference.insert(write.id.clone());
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
    pub(super) fn demand_confirmations(&self, read_requests: &mut ReadRequests) {
        let unconfirmed = self
            .unconfirmed
            .iter()
            .filter_map(|(id, tick)| Some((self.memory.in_flight.get(id)?.subject(), *tick)));
        for (id, tick) in unconfirmed.chain(self.snapshot.unlisted()) {
            let demand = read_requests.entry(Query::Get(id)).or_default();
            // The first read may lag too.
            *demand = ReadRequest { since: demand.since.max(tick), soon: true };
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
