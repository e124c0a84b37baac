//! Reads that lag a write which has succeeded. Writes and polls always see the present.
//!
//! Of three writes, one shows at once, one seems to be still running, and one seems not to have been
//! made. Only the written resource lags, with its children and its entry in lists.

use serde_json::Value;

use crate::simulator::model::deterministic::stable_hash;
use crate::simulator::state::outline::Outline;
use crate::simulator::state::stale_reads::{StaleCopy, Staleness};
use crate::simulator::state::store::child_of;
use crate::simulator::{Azure, Id, Kind};

impl Azure {
    /// From now on, no read lags a write that has begun so far.
    pub fn end_lag(&mut self) {
        self.stale_reads.copies.clear();
        for running in self.operations.running.values_mut() {
            running.operation.staleness = Staleness::None;
        }
    }

    /// Call it before the write changes anything.
    pub(in crate::simulator) fn draw_staleness(&self, container: &Id) -> Staleness {
        match stable_hash(self.operations_begun()) % 3 {
            _ if self.settings.read_lag.is_zero() => Staleness::None,
            0 => Staleness::None,
            1 => Staleness::StillRunning,
            _ => Staleness::Earlier(self.render(container)),
        }
    }

    /// Call it just before the write takes effect.
    pub(in crate::simulator) fn start_lag(&mut self, container: &Id, staleness: Staleness) {
        let body = match staleness {
            Staleness::None => return,
            Staleness::StillRunning => self.render(container),
            Staleness::Earlier(body) => body,
        };
        self.stale_reads
            .copies
            .insert(container.clone(), StaleCopy { body, until: self.now + self.settings.read_lag });
    }

    /// A resource or child as a client's read finds it.
    pub(in crate::simulator) fn visible(&self, id: &Id) -> Option<Value> {
        let container = if id.kind().is_some_and(Kind::is_embedded) { id.root() } else { id.clone() };
        let Some(StaleCopy { body, .. }) = self.stale_reads.copies.get(&container) else {
            return self.render(id);
        };
        if container == *id { body.clone() } else { child_of(body.as_ref()?, id).cloned() }
    }

    /// The ids of a kind that a client's list finds, in order.
    pub(in crate::simulator) fn visible_ids(&self, kind: Kind) -> Vec<Id> {
        let mut ids = self.store.ids(kind);
        ids.retain(|id| {
            !self.stale_reads.copies.contains_key(&if kind.is_embedded() { id.root() } else { id.clone() })
        });
        for (container, copy) in &self.stale_reads.copies {
            let Some(body) = &copy.body else { continue };
            if kind.is_embedded() {
                ids.extend(
                    Outline::of(container, body).parts.into_iter().filter(|id| id.kind() == Some(kind)),
                );
            } else if container.kind() == Some(kind) {
                ids.push(container.clone());
            }
        }
        ids.sort();
        ids
    }
}
