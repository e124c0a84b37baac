//! `cargo e2e live`: scenarios for an existing cluster on real Azure.
//!
//! They work in a namespace of their own, and only read from Azure.

mod connection;
mod disks;
mod nodes;
mod options;
mod services;

use anyhow::{Result, anyhow};

use self::connection::LiveCluster;
pub use self::options::Options;

pub async fn run(options: Options) -> Result<()> {
    let cluster = LiveCluster::create_namespace(options).await?;
    let outcome = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted before everything was verified")),
        outcome = check(&cluster) => outcome,
    };
    let cleanup = cluster.delete_namespace().await;
    if let (Err(_), Err(error)) = (&outcome, &cleanup) {
        eprintln!("error: {error:#}");
    }
    outcome.and(cleanup)
}

async fn check(cluster: &LiveCluster) -> Result<()> {
    cluster.add_service_account().await?;
    nodes::check(cluster).await?;
    services::check(cluster).await?;
    if cluster.options.no_disks {
        println!("\nDisks were not checked, because of --no-disks.");
        return Ok(());
    }
    disks::check(cluster).await
}
