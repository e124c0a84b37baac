//! The right to write. It lapses by itself, so a process that was paused finds it gone.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use azure_cloud::process::WriteGate;

/// A reading of both clocks: the monotonic one stands still while a machine is suspended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug, Default)]
enum State {
    #[default]
    Awaited,
    Granted(Moment, Duration),
    Revoked,
}

#[derive(Clone, Debug, Default)]
pub struct Mandate(Arc<Mutex<State>>);

impl Mandate {
    pub fn gate(&self) -> WriteGate {
        let mandate = self.clone();
        Arc::new(move || !mandate.time_left().is_zero())
    }

    /// For a process that runs without an election.
    pub fn grant_for_ever(&self) {
        self.extend(Moment::now(), Duration::MAX);
    }

    /// This is final.
    pub fn revoke(&self) {
        *self.state() = State::Revoked;
    }

    pub(super) fn extend(&self, from: Moment, length: Duration) {
        let mut state = self.state();
        if !matches!(*state, State::Revoked) {
            *state = State::Granted(from, length);
        }
    }

    pub(super) fn time_left(&self) -> Duration {
        match *self.state() {
            State::Granted(from, length) => length.saturating_sub(from.elapsed()),
            State::Awaited | State::Revoked => Duration::ZERO,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn writes_are_allowed_only_between_a_grant_and_its_revocation() {
        let mandate = Mandate::default();
        let may_write = mandate.gate();
        assert!(!may_write());
        mandate.extend(Moment::now(), HOUR);
        assert!(may_write());
        mandate.revoke();
        mandate.extend(Moment::now(), HOUR);
        assert!(!may_write());
    }

    #[test]
    fn time_that_only_the_wall_clock_saw_counts() {
        let mandate = Mandate::default();
        mandate.extend(Moment(Instant::now(), SystemTime::now() - 2 * HOUR), HOUR);
        assert!(!mandate.gate()());
    }
}
