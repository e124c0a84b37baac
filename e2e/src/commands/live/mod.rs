//! The scenarios for a cluster that someone else made, on real Azure.
//!
//! They work in a namespace of their own, and only read from Azure.

mod disks;
mod nodes;
mod services;
mod site;

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use site::Site;

#[derive(clap::Args)]
pub struct Options {
    /// An administrator's kubeconfig
    #[arg(long, value_name = "FILE")]
    kubeconfig: String,
    /// The cluster's azure.json, with a credential that works on this machine
    #[arg(long, value_name = "FILE")]
    cloud_config: PathBuf,
    /// Any image with BusyBox's sh and httpd
    #[arg(long, default_value = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1")]
    image: String,
    /// Reach the Services' public addresses through this HTTP proxy
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// How long to wait for any one thing
    #[arg(long, value_name = "SECONDS", default_value_t = 900)]
    patience: u64,
    /// Leave out the disk scenario, for a cluster without the chart's storage profile
    #[arg(long)]
    no_disks: bool,
}

pub async fn run(options: Options) -> Result<()> {
    let site = Site::enter(options).await?;
    let outcome = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted before everything was verified")),
        outcome = check(&site) => outcome,
    };
    let left = site.leave().await;
    if let (Err(_), Err(error)) = (&outcome, &left) {
        eprintln!("error: {error:#}");
    }
    outcome.and(left)
}

async fn check(site: &Site) -> Result<()> {
    site.add_service_account().await?;
    nodes::check(site).await?;
    services::check(site).await?;
    if site.options.no_disks {
        println!("\nDisks were not checked, because of --no-disks.");
        return Ok(());
    }
    disks::check(site).await
}
