//! The settings of pod CIDR allocation.

use ipnet::IpNet;
use kube::core::Selector;

#[derive(Clone, Debug)]
pub struct Settings {
    /// A Node gets one block of each, in this order.
    pub cluster_cidrs: Vec<IpNet>,
    pub service_cidrs: Vec<IpNet>,
    pub allocator: Allocator,
    /// Nodes outside it may have pod CIDRs from anywhere.
    pub node_filter: Selector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocator {
    /// Blocks of one size, assigned round-robin, so that a freed block is reused as late as possible.
    Range(Masks),
    /// Blocks sized by the tags of each VM's set, packed from the bottom so that large ones still fit.
    Cloud,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Masks {
    pub ipv4: u8,
    pub ipv6: u8,
}

impl Masks {
    pub const DEFAULT: Self = Self { ipv4: 24, ipv6: 64 };

    pub(super) fn of(self, range: IpNet) -> u8 {
        match range {
            IpNet::V4(_) => self.ipv4,
            IpNet::V6(_) => self.ipv6,
        }
    }
}
