//! When each Node in a work queue is due for its next sync.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use azure_cloud::backoff::Backoff;
use tokio::time::Instant;

use crate::cluster::{Listing, NodeInfo};

const FIRST_RETRY: Duration = Duration::from_millis(250);
/// The longest retry delay grows by this much for each failing Node, which limits the load during an outage.
const TIME_PER_FAILING_NODE: Duration = Duration::from_millis(500);
const RETRY_CAP_FOR_FEW_NODES: Duration = Duration::from_secs(15);
const RETRY_CAP_FOR_MANY_NODES: Duration = Duration::from_secs(5 * 60);

/// When to sync a Node again, if its trigger does not change before then.
pub enum Requeue {
    Never,
    After(Duration),
}

impl Requeue {
    /// After a write that should clear the trigger. If someone undoes that write at once, the watch may never
    /// show it, so the Node is checked again.
    pub const TO_VERIFY: Self = Self::After(Duration::from_secs(5));
}

struct Entry<K> {
    node: Arc<NodeInfo>,
    /// `None` while a sync is still running for a Node that no longer needs one.
    trigger: Option<K>,
    due: Option<Instant>,
    is_running: bool,
    /// Syncs that have succeeded since the trigger last changed.
    successes: u32,
    failures: u32,
}

pub struct Schedule<K> {
    entries: BTreeMap<String, Entry<K>>,
    /// The entries that are due at some time and not running.
    queue: BTreeSet<(Instant, String)>,
}

impl<K: PartialEq> Schedule<K> {
    pub fn new() -> Self {
        Self { entries: BTreeMap::new(), queue: BTreeSet::new() }
    }

    /// Makes new Nodes and those whose trigger changed due now, and forgets those that need no sync.
    pub fn update(&mut self, listing: &Listing<NodeInfo>, trigger: impl Fn(&NodeInfo) -> Option<K>) {
        let now = Instant::now();
        for (name, node) in listing {
            let known = self.entries.get_mut(name);
            if known.as_ref().is_some_and(|known| Arc::ptr_eq(&known.node, node)) {
                continue;
            }
            match (known, trigger(node)) {
                (Some(known), trigger) if known.trigger == trigger && known.node.uid == node.uid => {
                    known.node = node.clone()
                }
                (None, None) => {}
                (_, trigger) => self.restart(name, node.clone(), trigger, now),
            }
        }
        self.forget_unneeded(listing);
    }

    /// Makes a Node due now, with its counts reset. If a sync is running, [`Self::finish`] queues the next.
    fn restart(&mut self, name: &str, node: Arc<NodeInfo>, trigger: Option<K>, now: Instant) {
        let previous = self.entries.remove(name);
        let is_running = previous.as_ref().is_some_and(|previous| previous.is_running);
        if let Some(due) = previous.and_then(|previous| previous.due) {
            self.queue.remove(&(due, name.to_owned()));
        }
        if !is_running {
            self.queue.insert((now, name.to_owned()));
        }
        let entry = Entry { node, trigger, due: Some(now), is_running, successes: 0, failures: 0 };
        self.entries.insert(name.to_owned(), entry);
    }

    fn forget_unneeded(&mut self, listing: &Listing<NodeInfo>) {
        self.entries.retain(|name, entry| {
            if !listing.contains_key(name) {
                entry.trigger = None;
            }
            if let Some(due) = entry.due.filter(|_| entry.trigger.is_none()) {
                self.queue.remove(&(due, name.clone()));
            }
            entry.is_running || entry.trigger.is_some()
        });
    }

    pub fn first_due(&self) -> Option<(Instant, &String)> {
        self.queue.first().map(|(due, name)| (*due, name))
    }

    /// Takes the first Node off the queue, with its number of successful syncs.
    pub fn start(&mut self) -> Option<(Arc<NodeInfo>, u32)> {
        let (_, name) = self.queue.pop_first()?;
        let entry = self.entries.get_mut(&name)?;
        (entry.due, entry.is_running) = (None, true);
        Some((entry.node.clone(), entry.successes))
    }

    /// Requeues the Node as its sync asked, unless a change during the sync has already made it due.
    pub fn finish(&mut self, name: &str, outcome: anyhow::Result<Requeue>) {
        let Some(mut entry) = self.entries.remove(name).filter(|entry| entry.trigger.is_some()) else {
            return;
        };
        entry.is_running = false;
        if entry.due.is_none() {
            let wait = match outcome {
                Ok(next) => {
                    (entry.successes, entry.failures) = (entry.successes.saturating_add(1), 0);
                    if let Requeue::After(wait) = next { Some(wait) } else { None }
                }
                Err(_) => {
                    entry.failures += 1;
                    Some(Backoff::new(FIRST_RETRY, self.max_retry_delay()).delay(entry.failures - 1))
                }
            };
            entry.due = wait.and_then(|wait| Instant::now().checked_add(wait));
        }
        self.queue.extend(entry.due.map(|due| (due, name.to_owned())));
        self.entries.insert(name.to_owned(), entry);
    }

    fn max_retry_delay(&self) -> Duration {
        let failing = self.entries.values().filter(|entry| entry.failures > 0).map(|_| TIME_PER_FAILING_NODE);
        failing.sum::<Duration>().clamp(RETRY_CAP_FOR_FEW_NODES, RETRY_CAP_FOR_MANY_NODES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Passes on Nodes given as name and UID. The trigger is their readiness, which never changes.
    fn update(schedule: &mut Schedule<bool>, nodes: &[(&str, &str)]) {
        let node = |(name, uid): &(&str, &str)| NodeInfo {
            name: (*name).into(),
            uid: (*uid).into(),
            ..Default::default()
        };
        let listing = nodes.iter().map(node).map(|node| (node.name.clone(), Arc::new(node))).collect();
        schedule.update(&listing, |node| Some(node.ready));
    }

    fn started(schedule: &mut Schedule<bool>) -> Option<(String, u32)> {
        schedule.start().map(|(node, successes)| (node.uid.clone(), successes))
    }

    #[test]
    fn a_node_is_synced_again_only_on_request_or_after_a_failure() {
        let mut schedule = Schedule::new();
        update(&mut schedule, &[("a", "1")]);
        assert_eq!(started(&mut schedule), Some(("1".into(), 0)));
        schedule.finish("a", Err(anyhow::anyhow!("down")));
        assert_eq!(started(&mut schedule), Some(("1".into(), 0)));
        schedule.finish("a", Ok(Requeue::After(Duration::ZERO)));
        assert_eq!(started(&mut schedule), Some(("1".into(), 1)));
        schedule.finish("a", Ok(Requeue::Never));
        update(&mut schedule, &[("a", "1")]);
        assert_eq!(started(&mut schedule), None);
    }

    #[test]
    fn a_node_replaced_during_a_sync_gets_its_own_sync_afterwards() {
        let mut schedule = Schedule::new();
        update(&mut schedule, &[("a", "1")]);
        started(&mut schedule);
        update(&mut schedule, &[]);
        update(&mut schedule, &[("a", "2")]);
        assert_eq!(started(&mut schedule), None);
        schedule.finish("a", Ok(Requeue::Never));
        assert_eq!(started(&mut schedule), Some(("2".into(), 0)));
    }

    #[test]
    fn a_node_deleted_during_a_sync_is_forgotten() {
        let mut schedule = Schedule::new();
        update(&mut schedule, &[("a", "1")]);
        started(&mut schedule);
        update(&mut schedule, &[]);
        schedule.finish("a", Err(anyhow::anyhow!("gone")));
        assert!(schedule.entries.is_empty() && schedule.queue.is_empty());
    }
}
