//! The loop under every per-Node controller. Each Node has its own timer, so a slow one delays no other.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use anyhow::Context as _;
use azure_cloud::backoff::Backoff;
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep_until, timeout};

use crate::{
    cluster::{Listing, NodeInfo, Watched},
    context::Context,
    progress::Progress,
};

pub const WATCH_ENDED: &str = "the Node watch has ended";
const RETRIES: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(15));

pub struct Visits {
    /// What a visit does, for the log line of a failed one.
    pub purpose: &'static str,
    pub at_once: usize,
    /// The least time between the starts of two visits, which spares Azure's read quota.
    pub gap: Duration,
}

/// When to come back to a Node, if nothing about it changes before then.
pub enum Next {
    Never,
    After(Duration),
}

impl Next {
    /// After a write that ends the concern. The watch may never show that write, if it is undone at once.
    pub const AGAIN_IF_UNDONE: Self = Self::After(Duration::from_secs(5));
}

/// A wait that starts at `first` and doubles with each round, up to `cap`.
pub fn doubling(first: Duration, round: u32, cap: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(round)).min(cap)
}

/// Keeps the controller alive in the health check's eyes while it waits for `work`, which has
/// deadlines of its own.
pub async fn reporting<T>(progress: &Progress, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        progress.report();
        if let Ok(outcome) = timeout(Progress::PERIOD, &mut work).await {
            return outcome;
        }
    }
}

/// Waits until every Node has been listed.
pub async fn first_listing(context: &Context) -> anyhow::Result<Listing<NodeInfo>> {
    let mut nodes = context.nodes.clone();
    let listing = reporting(&context.progress, nodes.wait_for(Option::is_some)).await.context(WATCH_ENDED)?;
    Ok(listing.clone().unwrap_or_default())
}

impl Visits {
    /// Visits each Node for which `concern` gives a value, and again whenever that value changes.
    ///
    /// `visit` is also told how many visits have succeeded since then. A failed one is repeated.
    pub async fn run<K, F>(
        self,
        mut nodes: Watched<NodeInfo>,
        progress: &Progress,
        concern: impl Fn(&NodeInfo) -> Option<K>,
        visit: impl Fn(Arc<NodeInfo>, u32) -> F,
    ) -> anyhow::Result<()>
    where
        K: PartialEq,
        F: Future<Output = anyhow::Result<Next>>,
    {
        let (mut schedule, mut running) = (Schedule(BTreeMap::new()), FuturesUnordered::new());
        let mut earliest_start = Instant::now();
        nodes.mark_changed();
        loop {
            progress.report();
            let next_due = schedule.first_due().filter(|_| running.len() < self.at_once);
            let start = next_due.map(|(due, _)| due.max(earliest_start));
            let heartbeat = Instant::now() + Progress::PERIOD;
            tokio::select! {
                biased;
                Some((name, outcome)) = running.next() => {
                    if let Err(error) = &outcome {
                        tracing::warn!(node = name, error = format!("{error:#}"), "cannot {}; retrying", self.purpose);
                    }
                    schedule.finish(String::as_str(&name), outcome);
                }
                changed = nodes.changed() => {
                    changed.context(WATCH_ENDED)?;
                    if let Some(listing) = &*nodes.borrow_and_update() {
                        schedule.follow(listing, &concern);
                    }
                }
                () = until(start.map_or(heartbeat, |start| start.min(heartbeat))) => {
                    if let Some((node, round)) = start.filter(|start| *start <= Instant::now()).and_then(|_| schedule.start()) {
                        earliest_start = Instant::now() + self.gap;
                        let name = node.name.clone();
                        running.push(visit(node, round).map(|outcome| (name, outcome)));
                    }
                }
            }
        }
    }
}

/// A timer rounds up to the next millisecond, which adds up over thousands of Nodes.
async fn until(moment: Instant) {
    if moment > Instant::now() {
        sleep_until(moment).await;
    }
}

struct Entry<K> {
    node: Arc<NodeInfo>,
    /// `None` while a visit finishes for a Node that no longer needs one.
    concern: Option<K>,
    due: Option<Instant>,
    is_running: bool,
    round: u32,
    retries: Backoff,
}

struct Schedule<K>(BTreeMap<String, Entry<K>>);

impl<K: PartialEq> Schedule<K> {
    fn follow(&mut self, listing: &Listing<NodeInfo>, concern: impl Fn(&NodeInfo) -> Option<K>) {
        let now = Instant::now();
        for (name, node) in listing {
            let held = self.0.get_mut(name);
            if held.as_ref().is_some_and(|held| Arc::ptr_eq(&held.node, node)) {
                continue;
            }
            match (held, concern(node)) {
                (Some(held), concern) if held.concern == concern && held.node.uid == node.uid => {
                    held.node = node.clone()
                }
                (None, None) => {}
                (held, concern) => {
                    let is_running = held.is_some_and(|held| held.is_running);
                    let entry = Entry {
                        node: node.clone(),
                        concern,
                        due: Some(now),
                        is_running,
                        round: 0,
                        retries: RETRIES,
                    };
                    self.0.insert(name.clone(), entry);
                }
            }
        }
        self.0.retain(|name, entry| {
            if !listing.contains_key(name) {
                entry.concern = None;
            }
            entry.is_running || entry.concern.is_some()
        });
    }

    fn first_due(&self) -> Option<(Instant, &String)> {
        self.0
            .iter()
            .filter(|(_, entry)| !entry.is_running)
            .filter_map(|(name, entry)| Some((entry.due?, name)))
            .min()
    }

    fn start(&mut self) -> Option<(Arc<NodeInfo>, u32)> {
        let name = self.first_due()?.1.clone();
        let entry = self.0.get_mut(&name)?;
        (entry.due, entry.is_running) = (None, true);
        Some((entry.node.clone(), entry.round))
    }

    fn finish(&mut self, name: &str, outcome: anyhow::Result<Next>) {
        let Some(entry) = self.0.get_mut(name) else { return };
        entry.is_running = false;
        if entry.concern.is_none() {
            self.0.remove(name);
        } else if entry.due.is_none() {
            let wait = match outcome {
                Ok(next) => {
                    (entry.round, entry.retries) = (entry.round.saturating_add(1), RETRIES);
                    let Next::After(wait) = next else { return };
                    wait
                }
                Err(_) => entry.retries.fail(),
            };
            entry.due = Instant::now().checked_add(wait);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows Nodes given as name and UID. Their concern is their readiness, which none has.
    fn follow(schedule: &mut Schedule<bool>, nodes: &[(&str, &str)]) {
        let node = |(name, uid): &(&str, &str)| NodeInfo {
            name: (*name).into(),
            uid: (*uid).into(),
            ..Default::default()
        };
        let listing = nodes.iter().map(node).map(|node| (node.name.clone(), Arc::new(node))).collect();
        schedule.follow(&listing, |node| Some(node.ready));
    }

    fn started(schedule: &mut Schedule<bool>) -> Option<(String, u32)> {
        schedule.start().map(|(node, round)| (node.uid.clone(), round))
    }

    #[test]
    fn a_node_is_visited_again_only_on_request_or_after_a_failure() {
        let mut schedule = Schedule(BTreeMap::new());
        follow(&mut schedule, &[("a", "1")]);
        assert_eq!(started(&mut schedule), Some(("1".into(), 0)));
        schedule.finish("a", Err(anyhow::anyhow!("down")));
        assert_eq!(started(&mut schedule), Some(("1".into(), 0)));
        schedule.finish("a", Ok(Next::After(Duration::ZERO)));
        assert_eq!(started(&mut schedule), Some(("1".into(), 1)));
        schedule.finish("a", Ok(Next::Never));
        follow(&mut schedule, &[("a", "1")]);
        assert_eq!(started(&mut schedule), None);
    }

    #[test]
    fn a_node_replaced_during_a_visit_gets_its_own_visit_afterwards() {
        let mut schedule = Schedule(BTreeMap::new());
        follow(&mut schedule, &[("a", "1")]);
        started(&mut schedule);
        follow(&mut schedule, &[]);
        follow(&mut schedule, &[("a", "2")]);
        assert_eq!(started(&mut schedule), None);
        schedule.finish("a", Ok(Next::Never));
        assert_eq!(started(&mut schedule), Some(("2".into(), 0)));
    }

    #[test]
    fn a_node_deleted_during_a_visit_is_forgotten() {
        let mut schedule = Schedule(BTreeMap::new());
        follow(&mut schedule, &[("a", "1")]);
        started(&mut schedule);
        follow(&mut schedule, &[]);
        schedule.finish("a", Err(anyhow::anyhow!("gone")));
        assert!(schedule.0.is_empty());
    }
}
