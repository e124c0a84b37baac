//! What a Service's condition says, and when that is worth a patch of its own.

#[cfg(test)]
mod tests;

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};

use super::{
    intent::{CONDITION, Goal, Service, Uid, annotations::PAUSED},
    names::cut,
    plan::{Blocker, Cluster, Outcome, State, is_published},
    snapshot::Tick,
};

const MAX_MESSAGE_BYTES: usize = 1024;
/// A shorter wait is an ordinary step. One message also stands this long before the next of its kind.
const PATIENCE: Duration = Duration::from_secs(10);
/// For a ready Service that nobody has edited, which a restart, a repair or a short outage must not unsettle.
const LONG_PATIENCE: Duration = Duration::from_secs(60);
/// Conditions that only describe what was there before wait for this much quiet, up to the long patience.
const QUIET: Duration = Duration::from_millis(1500);

struct Wanted<'a> {
    status: &'static str,
    reason: &'static str,
    message: Cow<'a, str>,
}

impl<'a> Wanted<'a> {
    fn of(service: &'a Service, state: &'a State) -> Self {
        let (status, reason, message) = match (&service.goal, state) {
            _ if service.is_paused() => {
                let message = format!("Nothing of it is written until {} is removed", PAUSED.full_key());
                ("Unknown", "Paused", message.into())
            }
            (Goal::Invalid(problem), _) => ("False", "Invalid", bounded(problem)),
            (_, State::Blocked(Blocker::Failed(problem))) => {
                ("False", "Failed", bounded(&problem.to_string()))
            }
            (goal, State::Blocked(Blocker::Waiting(what))) => {
                let reason = if *goal == Goal::Remove { "Deleting" } else { "Provisioning" };
                let what = if service.has_finalizer { what.to_string() } else { "Azure".into() };
                ("False", reason, bounded(&format!("Waiting for {what}")))
            }
            _ => ("True", "Ready", "Azure serves this Service as it is specified".into()),
        };
        Self { status, reason, message }
    }

    fn is_shown_by(&self, service: &Service) -> bool {
        service.condition.as_ref().is_some_and(|held| {
            (held.status.as_str(), held.reason.as_str(), held.message.as_str(), held.observed_generation)
                == (self.status, self.reason, &*self.message, service.generation)
        })
    }

    fn entry(&self, service: &Service) -> Value {
        let held = service.condition.as_ref().filter(|held| held.status == self.status);
        json!({
            "type": CONDITION, "status": self.status, "reason": self.reason, "message": self.message,
            "observedGeneration": service.generation,
            "lastTransitionTime": Time(held.map_or_else(Timestamp::now, |held| held.since)),
        })
    }
}

/// One line of limited length: Azure's errors have neither property.
fn bounded(message: &str) -> Cow<'static, str> {
    let shown = cut(message, MAX_MESSAGE_BYTES);
    let end = if shown.len() < message.len() { "…" } else { "" };
    (shown.replace(char::is_control, " ") + end).into()
}

/// The entry for a patch that is sent anyway, or that is due. `None` if the condition needs no change.
pub fn entry_for(service: &Service, state: &State) -> Option<Value> {
    if *state == State::Removed {
        return service.condition.as_ref().map(|_| json!({"type": CONDITION, "$patch": "delete"}));
    }
    let wanted = Wanted::of(service, state);
    // A finalizer that `kubectl replace` dropped is put back with no word on a Service that never stopped.
    let is_only_claimed =
        wanted.reason == "Provisioning" && !service.has_finalizer && !service.published.is_empty();
    (!is_only_claimed && !wanted.is_shown_by(service)).then(|| wanted.entry(service))
}

/// How one Service has fared lately.
struct Course {
    /// Its `seen` when it was last ready, or first known.
    calm: Tick,
    unready_since: Option<Instant>,
    waiting_since: Option<Instant>,
    written_at: Option<Instant>,
    due_at: Option<Instant>,
}

/// Decides when a condition that cannot ride in another patch is written.
#[derive(Default)]
pub struct Conditions {
    courses: HashMap<Uid, Course>,
    started: Option<Instant>,
    quiet_since: Option<Instant>,
}

impl Conditions {
    /// `is_busy` says that calls are under way or about to be.
    pub fn observe(
        &mut self,
        cluster: &Cluster,
        outcomes: &BTreeMap<Uid, Outcome>,
        is_busy: bool,
        now: Instant,
    ) {
        if self.courses.len() > outcomes.len() {
            self.courses.retain(|uid, _| outcomes.contains_key(uid));
        }
        let known = |(uid, outcome)| Some((cluster.services.get(uid)?, outcome));
        let is_busy = is_busy
            || outcomes
                .iter()
                .filter(|(_, outcome)| outcome.is_waiting())
                .filter_map(known)
                .any(|(known, _)| !known.service.is_paused());
        self.quiet_since = (!is_busy).then(|| self.quiet_since.unwrap_or(now));
        let latest = *self.started.get_or_insert(now) + LONG_PATIENCE;
        let back_fill_at = self.quiet_since.map_or(latest, |since| latest.min(since + QUIET));
        for (known, outcome) in outcomes.iter().filter_map(known) {
            let course = self.courses.entry(known.service.uid.clone()).or_insert(Course {
                calm: known.seen,
                unready_since: None,
                waiting_since: None,
                written_at: None,
                due_at: None,
            });
            let is_ready = matches!(outcome.state, State::Ready(_));
            if is_ready {
                course.calm = known.seen;
            }
            course.unready_since = (!is_ready).then(|| course.unready_since.unwrap_or(now));
            course.waiting_since = outcome.is_waiting().then(|| course.waiting_since.unwrap_or(now));
            course.due_at = course.next_write(&known.service, &outcome.state, known.seen, back_fill_at, now);
        }
    }

    pub fn is_due(&self, uid: &Uid, now: Instant) -> bool {
        self.courses.get(uid).and_then(|course| course.due_at).is_some_and(|at| at <= now)
    }

    pub fn written(&mut self, uid: &Uid, now: Instant) {
        self.courses.get_mut(uid).into_iter().for_each(|course| course.written_at = Some(now));
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.courses.values().filter_map(|course| course.due_at).filter(|at| *at > now).min()
    }
}

impl Course {
    fn next_write(
        &self,
        service: &Service,
        state: &State,
        seen: Tick,
        back_fill_at: Instant,
        now: Instant,
    ) -> Option<Instant> {
        if *state == State::Removed {
            return service.condition.as_ref().map(|_| now);
        }
        let wanted = Wanted::of(service, state);
        if wanted.is_shown_by(service) {
            return None;
        }
        let is_edited = seen != self.calm;
        let Some(held) = &service.condition else {
            return match state {
                State::Ready(addresses) if !is_published(addresses, &service.published) => None,
                _ if service.is_paused() || !matches!(state, State::Blocked(Blocker::Waiting(_))) => {
                    Some(if is_edited { now } else { back_fill_at })
                }
                _ => Some(back_fill_at.max(self.waiting_since? + PATIENCE)),
            };
        };
        let is_calm = held.status == "True" && !is_edited && held.observed_generation == service.generation;
        let next_message_at = self.written_at.map_or(now, |at| at + PATIENCE);
        Some(match wanted.reason {
            "Ready" | "Paused" | "Invalid" => now,
            _ if is_calm => self.unready_since? + LONG_PATIENCE,
            "Failed" if held.reason == wanted.reason => next_message_at,
            "Failed" => now,
            // What these say has just been put right by an edit.
            _ if matches!(held.reason.as_str(), "Paused" | "Invalid") => now,
            _ => next_message_at.max(self.waiting_since? + PATIENCE),
        })
    }
}
