//! The loop under every per-Node controller. Each Node has its own timer, so a slow one delays no other.

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::Context as _;

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep_until, timeout};

use super::schedule::Schedule;
use crate::{
    cluster::{Listing, NodeInfo, Watched},
    context::Context,
    progress::Progress,
};

pub const WATCH_ENDED: &str = "the Node watch has ended";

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
        let (mut schedule, mut running) = (Schedule::new(), FuturesUnordered::new());
        let mut earliest_start = Instant::now();
        nodes.mark_changed();
        loop {
            progress.report();
            let next_due = schedule.first_due().filter(|_| running.len() < self.at_once);
            let start = next_due.map(|(due, _)| due.max(earliest_start));
            let heartbeat = Instant::now() + Progress::PERIOD;
            tokio::select! {
                biased;
                Some::<(String, _)>((name, outcome)) = running.next() => {
                    if let Err(error) = &outcome {
                        tracing::warn!(node = name, error = format!("{error:#}"), "cannot {}; retrying", self.purpose);
                    }
                    schedule.finish(&name, outcome);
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
