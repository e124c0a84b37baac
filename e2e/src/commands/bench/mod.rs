//! `cargo scale`: the controller at large sizes and under Azure's quotas, as one table.
//!
//! A missed target is shown, not failed: times depend on the machine. A wrong end state is an error.

mod churn;
mod interfaces;
mod meter;
mod population;
mod quota;
mod size;
mod table;

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use e2e::harness::Binaries;
use e2e::simulator::{Bucket, Quota, Settings, Timings};

use self::table::Table;

/// As in the conformance rig's benchmark, and with the same `Retry-After`.
const OPERATION: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Options {
    /// Default: all
    workloads: Vec<Workload>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    /// 500 nodes with 100 Services, then ten times that
    Size,
    /// Pools that scale sets join through their interfaces
    Interfaces,
    /// 500 new Services under ARM's token buckets
    Quota,
    /// Services and nodes that change without pause
    Churn,
}

pub async fn run(Options { workloads }: Options) -> Result<()> {
    Binaries::use_release_builds()?;
    let mut table = Table::default();
    for workload in if workloads.is_empty() { Workload::value_variants() } else { &workloads } {
        match workload {
            Workload::Size => size::run(&mut table).await?,
            Workload::Interfaces => interfaces::run(&mut table).await?,
            Workload::Quota => quota::run(&mut table).await?,
            Workload::Churn => churn::run(&mut table).await?,
        }
    }
    print!("{table}");
    Ok(())
}

/// Azure with its published limits and quotas. Only operations take time, since the floors count nothing else.
fn settings() -> Settings {
    let timings = Timings { poll_after: Some(OPERATION.as_secs()), ..Timings::uniform(OPERATION) };
    Settings {
        timings,
        page_size: 100,
        read_lag: Duration::ZERO,
        instance_acceptance: Duration::ZERO,
        ..Settings::default()
    }
}

/// For setting a stage quickly.
fn unlimited_quota() -> Quota {
    let bucket = Bucket { size: 1e6, refill_per_second: 1e6 };
    let mut quota = Quota::default();
    (quota.reads, quota.writes, quota.deletes) = (bucket, bucket, bucket);
    (quota.network_reads, quota.network_writes) = (usize::MAX, usize::MAX);
    quota.compute = false;
    quota
}
