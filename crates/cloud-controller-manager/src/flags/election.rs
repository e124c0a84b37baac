//! The flags of leader election.

use std::time::Duration;

use anyhow::ensure;
use azure_cloud::process::flags::duration;

use super::object_name::is_object_name;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Leader election")]
pub struct ElectionFlags {
    /// Run the controllers only while holding a Lease
    #[arg(long, default_value_t = true)]
    pub leader_elect: bool,
    /// The Lease's name
    #[arg(
        long = "leader-elect-resource-name",
        value_name = "NAME",
        default_value = "cloud-controller-manager"
    )]
    pub lease_name: String,
    /// The Lease's namespace
    #[arg(long = "leader-elect-resource-namespace", value_name = "NAME", default_value = "kube-system")]
    pub lease_namespace: String,
    /// Only leases
    #[arg(
        long = "leader-elect-resource-lock",
        value_name = "KIND",
        default_value = "leases",
        hide_short_help = true
    )]
    pub lock_kind: String,
    /// How long others wait for a silent leader
    #[arg(long = "leader-elect-lease-duration", value_name = "DURATION", default_value = "15s", value_parser = duration)]
    pub lease_duration: Duration,
    /// How long the leader acts without a renewal
    #[arg(long = "leader-elect-renew-deadline", value_name = "DURATION", default_value = "10s", value_parser = duration, hide_short_help = true)]
    pub renew_deadline: Duration,
    /// The time between tries to take or renew the Lease
    #[arg(long = "leader-elect-retry-period", value_name = "DURATION", default_value = "2s", value_parser = duration, hide_short_help = true)]
    pub retry_period: Duration,
}

impl ElectionFlags {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        if !self.leader_elect {
            return Ok(());
        }
        ensure!(self.lock_kind == "leases", "--leader-elect-resource-lock: expected leases");
        for (flag, name) in [("name", &self.lease_name), ("namespace", &self.lease_namespace)] {
            ensure!(is_object_name(name), "--leader-elect-resource-{flag}: expected a Kubernetes name");
        }
        ensure!(!self.retry_period.is_zero(), "--leader-elect-retry-period: expected more than 0");
        ensure!(
            self.renew_deadline > self.retry_period.mul_f64(1.2),
            "--leader-elect-renew-deadline: expected more than 1.2 times --leader-elect-retry-period"
        );
        ensure!(
            self.lease_duration > self.renew_deadline,
            "--leader-elect-lease-duration: expected more than --leader-elect-renew-deadline"
        );
        Ok(())
    }
}
