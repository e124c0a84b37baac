//! Reads that lag a write which has succeeded. Writes and polls always see the present.
//!
//! Of three writes, one shows at once, one seems to be still running, and one seems not to have been
//! made. Only the written resource lags, with its children and its entry in lists.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::links::Outline;
use super::store::child_of;
use super::{Azure, Id, Kind, scatter};

/// What reads will show once a write has ended.
pub enum Staleness {
    None,
    StillRunning,
    /// `None` for a resource that did not exist.
    Earlier(Option<Value>),
}

struct StaleCopy {
    body: Option<Value>,
    until: Duration,
}

#[derive(Default)]
pub struct Lag(BTreeMap<Id, StaleCopy>);

impl Lag {
    pub fn catch_up(&mut self, holder: &Id) {
        self.0.remove(holder);
    }

    pub fn last_end(&self) -> Option<Duration> {
        self.0.values().map(|copy| copy.until).max()
    }

    pub fn expire(&mut self, now: Duration) {
        self.0.retain(|_, copy| copy.until > now);
    }
}

impl Azure {
    /// From now on, reads show every write that has ended.
    pub fn end_lag(&mut self) {
        self.lag.0.clear();
    }

    /// Call it before the write changes anything.
    pub(super) fn draw_staleness(&self, holder: &Id) -> Staleness {
        match scatter(self.operations_begun()) % 3 {
            _ if self.settings.read_lag.is_zero() => Staleness::None,
            0 => Staleness::None,
            1 => Staleness::StillRunning,
            _ => Staleness::Earlier(self.render(holder)),
        }
    }

    /// Call it just before the write takes effect.
    pub(super) fn start_lag(&mut self, holder: &Id, staleness: Staleness) {
        let body = match staleness {
            Staleness::None => return,
            Staleness::StillRunning => self.render(holder),
            Staleness::Earlier(body) => body,
        };
        self.lag.0.insert(holder.clone(), StaleCopy { body, until: self.now + self.settings.read_lag });
    }

    /// A resource or child as a client's read finds it.
    pub(super) fn visible(&self, id: &Id) -> Option<Value> {
        let holder = if id.kind().is_some_and(Kind::is_embedded) { id.root() } else { id.clone() };
        let Some(StaleCopy { body, .. }) = self.lag.0.get(&holder) else { return self.render(id) };
        if holder == *id { body.clone() } else { child_of(body.as_ref()?, id).cloned() }
    }

    /// The ids of a kind that a client's list finds, in order.
    pub(super) fn visible_ids(&self, kind: Kind) -> Vec<Id> {
        let mut ids = self.store.ids(kind);
        ids.retain(|id| !self.lag.0.contains_key(&if kind.is_embedded() { id.root() } else { id.clone() }));
        for (holder, copy) in &self.lag.0 {
            let Some(body) = &copy.body else { continue };
            if kind.is_embedded() {
                ids.extend(Outline::of(holder, body).parts.into_iter().filter(|id| id.kind() == Some(kind)));
            } else if holder.kind() == Some(kind) {
                ids.push(holder.clone());
            }
        }
        ids.sort();
        ids
    }
}
