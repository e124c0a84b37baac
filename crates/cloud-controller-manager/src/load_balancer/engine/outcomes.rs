//! Adds to a plan's outcomes the failures that only the engine knows of.

use std::collections::BTreeMap;

use crate::load_balancer::{
    intent::Uid,
    notice::Notice,
    plan::{Blocker, Failure, Outcome, State, Write},
};

/// A Service that waits for the write fails with it. One that is ready stays so, and gets a warning.
pub fn report_failure(outcomes: &mut BTreeMap<Uid, Outcome>, write: &Write, failure: &Failure) {
    for uid in &write.services {
        let Some(outcome) = outcomes.get_mut(uid) else { continue };
        if matches!(outcome.state, State::Ready(_)) {
            warn_once(outcome, "UpdateLoadBalancerFailed", failure);
        }
        fail_if_waiting(outcome, failure);
    }
}

/// Tells a Service that someone else keeps making these changes, which undo its settings.
pub fn report_contested(outcomes: &mut BTreeMap<Uid, Outcome>, uid: &Uid, changes: &str) {
    let Some(outcome) = outcomes.get_mut(uid) else { return };
    let failure = Failure::RepairsBackingOff { changes: changes.into() };
    warn_once(outcome, "DriftContested", &failure);
    fail_if_waiting(outcome, &failure);
}

fn fail_if_waiting(outcome: &mut Outcome, failure: &Failure) {
    if outcome.is_waiting() {
        outcome.state = State::Blocked(Blocker::Failed(failure.clone()));
    }
}

fn warn_once(outcome: &mut Outcome, reason: &'static str, failure: &Failure) {
    if outcome.notices.iter().all(|notice| notice.reason != reason) {
        outcome.notices.push(Notice::warning(reason, failure.to_string()));
    }
}
