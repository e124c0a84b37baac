//! The health check: the process is healthy while every running controller reports progress.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use crate::{flags::Controller, progress::Progress};

/// Long enough for several calls to Azure that time out in a row: a restart would not cure those.
const MAX_SILENCE: Duration = Progress::PERIOD.saturating_mul(10);

#[derive(Clone, Default)]
pub(super) struct Health(Arc<Mutex<Vec<(Controller, Progress)>>>);

impl Health {
    pub fn register(&self, controller: Controller) -> Progress {
        let progress = Progress::default();
        self.controllers().push((controller, progress.clone()));
        progress
    }

    pub fn forget_all(&self) {
        self.controllers().clear();
    }

    pub fn check(&self) -> Result<(), String> {
        self.check_within(MAX_SILENCE)
    }

    fn check_within(&self, limit: Duration) -> Result<(), String> {
        match self.controllers().iter().find(|(_, progress)| progress.silent_for() >= limit) {
            Some((controller, _)) => {
                Err(format!("the {} controller has stopped making progress", controller.name()))
            }
            None => Ok(()),
        }
    }

    fn controllers(&self) -> MutexGuard<'_, Vec<(Controller, Progress)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_running_controller_can_be_too_silent() {
        let health = Health::default();
        health.register(Controller::Routes);
        assert_eq!(health.check_within(Duration::MAX), Ok(()));
        assert!(health.check_within(Duration::ZERO).unwrap_err().contains("route controller"));
        health.forget_all();
        assert_eq!(health.check_within(Duration::ZERO), Ok(()));
    }
}
