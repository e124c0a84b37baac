//! Private addresses for frontends, NICs and Private Link services.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::virtual_network::subnet_prefixes;
use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::validation::{id_of, one_of};
use crate::simulator::{Azure, Id, Refusal};

const ADDRESS: &str = "/properties/privateIPAddress";
const SUBNET: &str = "/properties/subnet";
/// Azure keeps the first four addresses of a subnet for itself.
const RESERVED: usize = 4;

impl Azure {
    /// Gives an address to each of `items` that names a subnet.
    pub(in crate::simulator) fn assign_private_addresses(
        &self,
        owner: &Id,
        items: &mut [Value],
        previous: &[Value],
    ) -> ArmResult {
        let mut taken = BTreeMap::new();
        let mut subnets: Vec<_> = items.iter().filter_map(|item| Id::at(item, SUBNET)).collect();
        subnets.sort();
        subnets.dedup();
        for subnet in subnets {
            for user in self.store.referrers(&subnet).filter(|user| !owner.contains(user)) {
                if let Some(Ok(address)) =
                    self.store.find(user).map(|user| user.text(ADDRESS).parse::<IpAddr>())
                {
                    taken.insert((subnet.clone(), address), user.clone());
                }
            }
        }

        let mut waiting = Vec::new();
        for item in items {
            let Some(subnet) = Id::at(item, SUBNET) else { continue };
            let (id, prefix) = (id_of(item), self.prefix_for(item, &subnet)?);
            let Some(address) = settled_address(item, prefix, previous)? else {
                waiting.push((item, subnet, prefix));
                continue;
            };
            if let Some(other) = taken.insert((subnet, address), id.clone()) {
                return Err(Refusal::invalid(
                    "PrivateIPAddressIsAllocated",
                    format!(
                        "IP configuration {id} is using the private IP address {address} which is already \
                         allocated to resource {other}."
                    ),
                ));
            }
            item["properties"]["privateIPAddress"] = json!(address);
        }
        for (item, subnet, prefix) in waiting {
            let mut candidates = prefix.hosts().filter(|address| !is_reserved(prefix, *address));
            let free = candidates.find(|address| !taken.contains_key(&(subnet.clone(), *address)));
            let address = free.ok_or_else(|| {
                Refusal::invalid(
                    "SubnetIsFull",
                    format!("Subnet {subnet} with address prefix {prefix} does not have enough capacity."),
                )
            })?;
            taken.insert((subnet, address), id_of(item));
            item["properties"]["privateIPAddress"] = json!(address);
        }
        Ok(())
    }

    fn prefix_for(&self, item: &mut Value, subnet: &Id) -> ArmResult<IpNet> {
        item["properties"]
            .fill(json!({"privateIPAddressVersion": "IPv4", "privateIPAllocationMethod": "Dynamic"}));
        let version = one_of(item, "privateIPAddressVersion", &["IPv4", "IPv6"])?;
        let document = self.store.find(subnet).ok_or_else(|| Refusal::dangling(subnet, &id_of(item)))?;
        let prefix = subnet_prefixes(document).find(|prefix| prefix.addr().is_ipv6() == (version == "IPv6"));
        prefix.ok_or_else(|| {
            Refusal::invalid(
                "SubnetHasNoPrefixOfVersion",
                format!("Subnet {subnet} used by {} has no {version} prefix.", id_of(item)),
            )
        })
    }
}

/// The static address asked for, or the dynamic one already held. A dynamic request is ignored.
fn settled_address(item: &mut Value, prefix: IpNet, previous: &[Value]) -> ArmResult<Option<IpAddr>> {
    let id = id_of(item);
    if one_of(item, "privateIPAllocationMethod", &["Dynamic", "Static"])? == "Dynamic" {
        let current =
            previous.iter().find(|old| id_of(old) == id).and_then(|old| old.text(ADDRESS).parse().ok());
        return Ok(current.filter(|address: &IpAddr| prefix.contains(address)));
    }
    let text = item.text(ADDRESS);
    let address: IpAddr = text.parse().map_err(|_| {
        Refusal::invalid("InvalidIPAddressFormat", format!("IP address '{text}' of {id} is not valid."))
    })?;
    require!(
        prefix.contains(&address),
        "PrivateIPAddressNotInSubnet",
        "Private static IP address {address} of {id} does not belong to the range of subnet prefix {prefix}."
    );
    require!(
        !is_reserved(prefix, address),
        "PrivateIPAddressInReservedRange",
        "Private static IP address {address} of {id} falls within the reserved range of subnet prefix \
         {prefix}."
    );
    Ok(Some(address))
}

fn is_reserved(prefix: IpNet, address: IpAddr) -> bool {
    let offset = match (prefix.network(), address) {
        (IpAddr::V4(first), IpAddr::V4(address)) => u128::from(address.to_bits() - first.to_bits()),
        (IpAddr::V6(first), IpAddr::V6(address)) => address.to_bits() - first.to_bits(),
        _ => 0,
    };
    offset < RESERVED as u128 || address == prefix.broadcast()
}
