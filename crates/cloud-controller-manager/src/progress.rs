//! A controller's liveness signal, which the health check reads.

use std::{
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, timeout};

/// The time of the last report. Clones share it.
#[derive(Clone, Debug)]
pub struct Progress(Arc<Mutex<Instant>>);

impl Progress {
    /// A controller reports at least this often, even with nothing to do.
    pub const PERIOD: Duration = Duration::from_secs(30);

    pub fn report(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    /// Keeps reporting until `work` is done. `work` must have deadlines of its own.
    pub async fn report_while<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            self.report();
            if let Ok(outcome) = timeout(Self::PERIOD, &mut work).await {
                return outcome;
            }
        }
    }

    pub fn silent_for(&self) -> Duration {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).elapsed()
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }
}
