//! `cargo scale`: the controller at large sizes and under Azure's quotas, as one table.
//!
//! A missed target is shown, not failed: times depend on the machine. A wrong end state is an error.

mod azure;
mod churn;
mod interfaces;
mod population;
mod quota;
mod size;
mod table;
mod usage;

use anyhow::Result;
use clap::ValueEnum;
use e2e::harness::Binaries;

use self::table::Table;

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
