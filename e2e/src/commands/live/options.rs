//! The flags of `cargo e2e live`.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// An administrator's kubeconfig
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: String,
    /// The cluster's azure.json, with a credential that works on this machine
    #[arg(long, value_name = "FILE")]
    pub cloud_config: PathBuf,
    /// Any image with BusyBox's sh and httpd
    #[arg(long, default_value = "registry.k8s.io/e2e-test-images/busybox:1.36.1-1")]
    pub image: String,
    /// Reach the Services' public addresses through this HTTP proxy
    #[arg(long, value_name = "URL")]
    pub proxy: Option<String>,
    /// How long to wait for any one thing
    #[arg(long, value_name = "SECONDS", default_value_t = 900)]
    pub patience: u64,
    /// Leave out the disk scenario, for a cluster without the chart's storage profile
    #[arg(long)]
    pub no_disks: bool,
}
