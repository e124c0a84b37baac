//! Exponential back-off as plain state, for loops that keep their own timers.

use std::time::Duration;

/// A delay that doubles with each failure, up to a cap.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    next: Duration,
    cap: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, cap: Duration) -> Self {
        Self { next: first, cap }
    }

    /// Records a failure and returns how long to wait.
    pub fn fail(&mut self) -> Duration {
        let delay = self.next;
        self.next = (delay * 2).min(self.cap);
        delay
    }
}
