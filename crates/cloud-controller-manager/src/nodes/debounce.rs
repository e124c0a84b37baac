//! Debounces Node changes. An Azure write takes seconds, so a short wait that gets a whole scale-out into one
//! write saves time.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use crate::cluster::{NodeInfo, Watched};

const QUIET_PERIOD: Duration = Duration::from_millis(100);
const MAX_WAIT: Duration = Duration::from_secs(1);

/// When the wait that began at `since` ends, unless another change comes first.
pub fn ends_at(since: Instant, last_change: Instant) -> Instant {
    (last_change + QUIET_PERIOD).min(since + MAX_WAIT)
}

/// Waits until the Nodes stop changing. Call it just after a change.
pub async fn wait_until_quiet(nodes: &mut Watched<NodeInfo>) {
    let quiet = async {
        loop {
            nodes.mark_unchanged();
            sleep(QUIET_PERIOD).await;
            if !matches!(nodes.has_changed(), Ok(true)) {
                return;
            }
        }
    };
    let _ = timeout(MAX_WAIT, quiet).await;
}
