//! The settings of the simulator in a benchmark.

use std::time::Duration;

use e2e::simulator::{Bucket, Quota, Settings, Timings};

/// How long every operation takes: as in the conformance rig's benchmark, and with the same `Retry-After`.
pub const OPERATION_TIME: Duration = Duration::from_secs(1);

/// Azure with its published limits and quotas. Only operations take time.
///
/// A "floor" in the table is the least time that a change can take: its operations, one after another.
pub fn settings() -> Settings {
    let timings = Timings { poll_after: Some(OPERATION_TIME.as_secs()), ..Timings::uniform(OPERATION_TIME) };
    Settings {
        timings,
        page_size: 100,
        read_lag: Duration::ZERO,
        instance_acceptance: Duration::ZERO,
        ..Settings::default()
    }
}

/// For building a large cluster quickly, before the measurement starts.
pub fn unlimited_quota() -> Quota {
    let bucket = Bucket { size: 1e6, refill_per_second: 1e6 };
    let mut quota = Quota::default();
    (quota.reads, quota.writes, quota.deletes) = (bucket, bucket, bucket);
    (quota.network_reads, quota.network_writes) = (usize::MAX, usize::MAX);
    quota.compute = false;
    quota
}
