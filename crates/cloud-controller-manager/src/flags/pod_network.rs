//! The flags of routes and pod CIDRs.

use std::{convert::Infallible, str::FromStr, time::Duration};

use anyhow::ensure;
use azure_cloud::process::flags::period;
use ipnet::IpNet;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Pod network")]
pub struct NetworkFlags {
    /// The pods' range, or one of each IP family
    #[arg(long, value_name = "CIDRS", default_value = "", hide_default_value = true, value_parser = cidrs_or_none)]
    pub cluster_cidr: Cidrs,
    /// Keep a route to each Node's pods in the route table
    #[arg(long, default_value_t = true)]
    pub configure_cloud_routes: bool,
    /// How often the routes are checked when no Node changes
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = period)]
    pub route_reconciliation_period: Duration,
    /// Give each Node a block of --cluster-cidr
    #[arg(long)]
    pub allocate_node_cidrs: bool,
    /// Take a block's size from the flags, or from the tags of the Node's VM set
    #[arg(long, value_name = "TYPE", default_value = "RangeAllocator")]
    pub cidr_allocator_type: AllocatorType,
    /// The prefix length of a Node's IPv4 block; 0 means 24
    #[arg(long, value_name = "BITS", default_value = "24", value_parser = mask_size::<24, 32>)]
    pub node_cidr_mask_size_ipv4: u8,
    /// The prefix length of a Node's IPv6 block; 0 means 64
    #[arg(long, value_name = "BITS", default_value = "64", value_parser = mask_size::<64, 128>)]
    pub node_cidr_mask_size_ipv6: u8,
    /// The Services' ranges, which no Node is given
    #[arg(long, value_name = "CIDRS", default_value = "", hide_default_value = true)]
    pub service_cluster_ip_range: Cidrs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum AllocatorType {
    #[value(name = "RangeAllocator")]
    Range,
    #[value(name = "CloudAllocator")]
    Cloud,
}

/// Ranges in the order given, without host bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cidrs(pub Vec<IpNet>);

impl FromStr for Cidrs {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let ranges = items.map(|item| item.parse().as_ref().map(IpNet::trunc).ok());
        ranges.collect::<Option<_>>().map(Self).ok_or("expected ranges such as 10.244.0.0/16,fd00:244::/56")
    }
}

impl Cidrs {
    fn has_one_per_family(&self) -> bool {
        matches!(self.0[..], [] | [_] | [IpNet::V4(_), IpNet::V6(_)] | [IpNet::V6(_), IpNet::V4(_)])
    }
}

/// Install templates pass `<nil>` and the like when no controller needs the flag. So a bad value counts as
/// empty here, and `validate` refuses it if a controller needs it.
fn cidrs_or_none(text: &str) -> Result<Cidrs, Infallible> {
    Ok(text.parse().unwrap_or_default())
}

fn mask_size<const DEFAULT: u8, const MAX: u8>(text: &str) -> Result<u8, String> {
    match text.parse() {
        Ok(0) => Ok(DEFAULT),
        Ok(bits) if bits <= MAX => Ok(bits),
        _ => Err(format!("expected a prefix length up to {MAX}")),
    }
}

/// An IPv6 cluster CIDR is split into at most 2^16 blocks.
const MAX_IPV6_BLOCK_BITS: u8 = 16;

impl NetworkFlags {
    pub(super) fn validate(&self, routes: bool, pod_cidrs: bool) -> anyhow::Result<()> {
        let usable = !self.cluster_cidr.0.is_empty() && self.cluster_cidr.has_one_per_family();
        for (needed, flag) in [(routes, "--configure-cloud-routes"), (pod_cidrs, "--allocate-node-cidrs")] {
            ensure!(
                usable || !needed,
                "--cluster-cidr: expected one range such as 10.244.0.0/16, or one of each IP family, because {flag} is on"
            );
        }
        if !pod_cidrs {
            return Ok(());
        }
        ensure!(
            self.service_cluster_ip_range.has_one_per_family(),
            "--service-cluster-ip-range: expected at most one range of each IP family"
        );
        for range in self.cluster_cidr.0.iter().filter(|_| self.cidr_allocator_type == AllocatorType::Range) {
            let shortest = range.prefix_len();
            let (family, mask, longest) = match range {
                IpNet::V4(_) => ("ipv4", self.node_cidr_mask_size_ipv4, 32),
                IpNet::V6(_) => {
                    ("ipv6", self.node_cidr_mask_size_ipv6, (shortest + MAX_IPV6_BLOCK_BITS).min(128))
                }
            };
            ensure!(
                (shortest..=longest).contains(&mask),
                "--node-cidr-mask-size-{family}: expected {shortest} to {longest} for --cluster-cidr {range}, found {mask}"
            );
        }
        Ok(())
    }
}
