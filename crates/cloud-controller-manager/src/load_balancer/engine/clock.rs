//! The logical clock. It puts edits, reads and writes in order, even those of the same instant.

use crate::load_balancer::snapshot::Tick;

#[derive(Default)]
pub struct Clock(Tick);

impl Clock {
    /// Returns a tick that is later than every one before.
    pub fn tick(&mut self) -> Tick {
        self.0 += 1;
        self.0
    }

    pub fn current(&self) -> Tick {
        self.0
    }
}
