//! What one pod CIDR of a managed Node needs.
//!
//! The first row that fits applies. A route "works" if it leads to an address of the Node's VM. It leads
//! "among the nodes" if its next hop is in the nodes' subnets, or was seen to be the Node's address.
//!
//! | The VM's addresses | The route for that prefix | Result |
//! |---|---|---|
//! | Not known | Is named for the Node, and leads to one of its internal IPs | Routed |
//! | The read failed | Is missing, or is not named for the Node | Unroutable |
//! | Not known | Any other | Left alone |
//! | Known | Is missing, or is named for another Node and inside the cluster CIDR | Written |
//! | Known | Works | Routed |
//! | Known | Was seen as another Node's route | Written |
//! | Known | Is named for the Node or may be a leftover (see `ownership.rs`), and leads among the nodes | Written |
//! | Known | Is not named for the Node | Unroutable |
//! | Known | Has a next hop address, and the VM's subnet is not known | Left alone |
//! | Known | Any other: an operator has pointed it elsewhere | Redirected |

use std::net::IpAddr;

use azure_cloud::{family::Family, network::Route};
use ipnet::IpNet;

use super::{
    names::RouteNames,
    next_hops::{NextHops, known_addresses},
    ownership::Ownership,
};
use crate::cluster::NodeInfo;

pub enum CidrState<'a> {
    Routed(&'a Route),
    /// Counts as routed, through whatever the operator chose.
    Redirected(&'a Route),
    NeedsRoute {
        next_hop: IpAddr,
    },
    /// Someone else's route has the prefix.
    Taken(&'a Route),
    Unroutable(String),
    /// Azure has not said where the route should lead, so nothing is touched.
    AwaitsVm,
    /// The route leads elsewhere, and only the VM's subnet can tell whether an operator meant that.
    AwaitsSubnet,
}

/// What tells a Node's route from an operator's.
pub struct Evidence<'a> {
    pub hops: &'a NextHops,
    pub subnets: &'a [IpNet],
    pub ownership: Ownership<'a>,
}

impl Evidence<'_> {
    pub fn state<'r>(&self, node: &NodeInfo, block: IpNet, existing: Option<&'r Route>) -> CidrState<'r> {
        let own = existing.filter(|route| RouteNames::of(node, block).matches(route));
        let addresses = match (known_addresses(self.hops, node), own) {
            (Some(Ok(addresses)), _) => addresses,
            (_, Some(own)) if node.internal_ips().any(|address| own.next_hop == Some(address)) => {
                return CidrState::Routed(own);
            }
            (Some(Err(reason)), None) => return CidrState::Unroutable(reason.clone()),
            _ => return CidrState::AwaitsVm,
        };
        let family = Family::of(block.addr());
        let written = || match addresses.iter().find(|address| Family::of(**address) == family) {
            Some(&next_hop) => CidrState::NeedsRoute { next_hop },
            None => CidrState::Unroutable(format!("the VM's primary interface has no {family} address")),
        };
        let Some(route) = existing else { return written() };
        let works = route.next_hop.is_some_and(|next_hop| addresses.contains(&next_hop));
        // Upstream cannot write a route for so long a Node name, so an operator may have written this one.
        let may_be_by_hand = works && RouteNames::of(node, block).is_shortened();
        if own.is_none() && self.ownership.is_in_range(route) && !may_be_by_hand {
            return written();
        }
        if works {
            return CidrState::Routed(route);
        }
        let in_subnets = |address: &IpAddr| self.subnets.iter().any(|subnet| subnet.contains(address));
        let leads_among_nodes =
            route.next_hop.as_ref().is_some_and(in_subnets) || self.ownership.seen.led_to_node(route);
        match own {
            None if self.ownership.seen.contains(route) => written(),
            None if leads_among_nodes && self.ownership.may_be_leftover(route) => written(),
            None => CidrState::Taken(route),
            Some(_) if leads_among_nodes => written(),
            Some(_) if route.next_hop.is_some() && !addresses.iter().any(in_subnets) => {
                CidrState::AwaitsSubnet
            }
            Some(_) => CidrState::Redirected(route),
        }
    }
}
