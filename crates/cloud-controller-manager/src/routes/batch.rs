//! Finds the Nodes for whose sake Azure refuses a write, by halving, so that the others go through.

use std::{collections::HashMap, time::Duration};

use azure_cloud::backoff::Backoff;
use tokio::time::Instant;

use super::plan::Change;

const HOLDS: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));

#[derive(Default)]
pub struct Batching {
    /// The most Nodes in one write, while a search is on.
    limit: Option<usize>,
    /// Nodes that were refused on their own, by UID.
    held: HashMap<String, Hold>,
}

struct Hold {
    until: Instant,
    waits: Backoff,
}

impl Batching {
    /// The changes for the next write. A Node that was refused before travels alone, and last.
    pub fn select<'a>(&mut self, changes: &'a [Change], now: Instant) -> Vec<&'a Change> {
        self.held.retain(|uid, _| changes.iter().any(|change| change.node.uid == *uid));
        let innocent = changes.iter().filter(|change| !self.held.contains_key(&change.node.uid));
        let batch: Vec<_> = innocent.take(self.limit.unwrap_or(usize::MAX)).collect();
        if !batch.is_empty() {
            return batch;
        }
        self.limit = None;
        let held = changes.iter().filter_map(|change| Some((self.held.get(&change.node.uid)?.until, change)));
        held.filter(|(until, _)| *until <= now)
            .min_by_key(|(until, _)| *until)
            .map(|(_, change)| change)
            .into_iter()
            .collect()
    }

    pub fn refused(&mut self, batch: &[&Change], now: Instant) {
        match batch {
            [] => {}
            [culprit] => {
                let hold =
                    self.held.entry(culprit.node.uid.clone()).or_insert(Hold { until: now, waits: HOLDS });
                hold.until = now + hold.waits.fail();
            }
            several => self.limit = Some(several.len() / 2),
        }
    }

    pub fn accepted(&mut self, batch: &[&Change]) {
        self.limit = self.limit.map(|limit| limit.saturating_mul(2));
        // What held one Node back, such as a policy, has probably gone for all of them.
        if batch.iter().any(|change| self.held.contains_key(&change.node.uid)) {
            self.held.clear();
        }
    }

    /// When a held Node may next be tried.
    pub fn next_release(&self) -> Option<Instant> {
        self.held.values().map(|hold| hold.until).min()
    }
}
