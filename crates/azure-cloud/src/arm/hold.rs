//! Locks that a hung call must not keep.

use std::{pin::pin, time::Duration};

use tokio::time::timeout;

/// Runs `work` to its end, and drops `guard` then or after `limit`, whichever comes first.
pub(super) async fn hold_at_most<G, T>(guard: G, limit: Duration, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Ok(outcome) = timeout(limit, &mut work).await {
        return outcome;
    }
    drop(guard);
    work.await
}

#[cfg(test)]
mod tests {
    use tokio::sync::Mutex;

    use super::*;

    #[tokio::test]
    async fn work_that_outlasts_the_limit_gives_up_the_lock_and_goes_on() {
        let lock = Mutex::new(7);
        let needs_the_lock = async { *lock.lock().await };
        assert_eq!(hold_at_most(lock.lock().await, Duration::ZERO, needs_the_lock).await, 7);
    }
}
