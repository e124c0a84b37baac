//! Old copies of resources, which reads go on showing for a while after a write.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::simulator::Id;

/// What reads will show once a write has ended.
pub enum Staleness {
    None,
    StillRunning,
    /// `None` for a resource that did not exist.
    Earlier(Option<Value>),
}

pub struct StaleCopy {
    pub body: Option<Value>,
    pub until: Duration,
}

#[derive(Default)]
pub struct StaleReads {
    pub copies: BTreeMap<Id, StaleCopy>,
}

impl StaleReads {
    pub fn catch_up(&mut self, container: &Id) {
        self.copies.remove(container);
    }

    pub fn last_end(&self) -> Option<Duration> {
        self.copies.values().map(|copy| copy.until).max()
    }

    pub fn expire(&mut self, now: Duration) {
        self.copies.retain(|_, copy| copy.until > now);
    }
}
