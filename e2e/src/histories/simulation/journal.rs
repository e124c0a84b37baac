//! Records what happens in a history. It prints none of the product's types, so that the journals of two
//! builds can be compared.

use std::collections::BTreeSet;
use std::fmt::Display;

use cloud_controller_manager::load_balancer::engine::Step;
use cloud_controller_manager::load_balancer::plan::{Blocker, State};
use cloud_controller_manager::load_balancer::snapshot::Query;

use super::state::Simulation;
use crate::histories::JournalLevel;
use crate::simulator::Request;

impl Simulation {
    pub(super) fn note(&mut self, what: impl Display) {
        if self.options.journal != JournalLevel::Off {
            self.journal.push(format!("{:7.1}s {what}", self.azure.now().as_secs_f64()));
        }
    }

    pub(super) fn note_detail(&mut self, what: impl Display) {
        if self.options.journal == JournalLevel::Full {
            self.note(format_args!("  {what}"));
        }
    }

    pub(super) fn note_request(&mut self, request: &Request) {
        let Request { method, path, headers, body, .. } = request;
        self.note_detail(format_args!(
            "request: {method} {path} {headers:?} {}",
            String::from_utf8_lossy(body)
        ));
    }

    /// A step's reads and repairs, and what has changed in what the controller tells users.
    pub(super) fn note_step(&mut self, step: &Step) {
        if self.options.journal != JournalLevel::Full {
            return;
        }
        let (old, new) = (std::mem::take(&mut self.reported), self.report(step));
        for line in old.difference(&new) {
            self.note_detail(format_args!("no longer: {line}"));
        }
        for line in new.difference(&old) {
            self.note_detail(format_args!("now: {line}"));
        }
        self.reported = new;
        for repair in &step.repairs {
            for (uid, what) in &repair.changes {
                self.note_detail(format_args!("repair of {} for {uid}: {what:?}", repair.kind));
            }
        }
        for read in &step.reads {
            self.note_detail(match &read.query {
                Query::Get(id) => format!("read: {}", id.as_str()),
                Query::List(id) => format!("list: {}", id.as_str()),
                Query::Zones => "read: zones".into(),
                Query::Namespace(name) => format!("read: namespace {name}"),
            });
        }
    }

    fn report(&self, step: &Step) -> BTreeSet<String> {
        let mut lines = BTreeSet::new();
        for (uid, outcome) in self.controller.iter().flat_map(|controller| &controller.outcomes) {
            lines.insert(match &outcome.state {
                State::Ready(addresses) => format!("{uid} is ready at {addresses:?}"),
                State::Removed => format!("{uid} is removed"),
                State::Blocked(Blocker::Waiting(what)) => format!("{uid} waits: {what}"),
                State::Blocked(Blocker::Failed(why)) => format!("{uid} fails: {why}"),
            });
            lines.extend(outcome.is_settled.then(|| format!("{uid} is settled")));
            lines.extend(outcome.pools_in_sync.then(|| format!("{uid} has its pools up to date")));
            let events = outcome.notices.iter();
            lines.extend(
                events.map(|event| format!("{uid} has the event {}: {}", event.reason, event.message)),
            );
        }
        for orphan in &step.orphans {
            lines.insert(format!(
                "{} is an orphan, spared for {:?}",
                orphan.id.as_str(),
                orphan.spared_because
            ));
        }
        lines.extend(step.contested.iter().map(|kind| format!("a {kind} is contested")));
        lines
    }
}
