//! Backend pools, and the members of those that list addresses.

use std::{collections::HashMap, fmt, net::IpAddr};

use azure_mgmt_network::models;
use serde_json::Value;

use super::{Child, MAX_NAME_BYTES, json};
use crate::arm::ResourceId;

pub(super) const ADDRESSES: &str = "loadBalancerBackendAddresses";
/// Ends the name of an entry that we have set `Down`. An entry has no tags, and no Node's name has a `_`.
const DRAINED: &str = "_drained";

#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub id: ResourceId,
    pub addresses: Vec<PoolAddress>,
    /// The IP configurations that joined through their interfaces.
    pub interface_members: Vec<ResourceId>,
    /// Only for the addresses whose admin state overrides the health probe.
    pub admin_states: HashMap<IpAddr, AdminState>,
    pub has_nat_rules: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AdminState {
    Up,
    Down,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolAddress {
    pub name: String,
    pub ip: IpAddr,
}

impl PoolAddress {
    pub fn is_drained(&self) -> bool {
        self.name.ends_with(DRAINED)
    }

    /// The name that it has when it is not drained.
    pub fn usual_name(&self) -> &str {
        self.name.strip_suffix(DRAINED).unwrap_or(&self.name)
    }

    pub(super) fn drained_name(&self) -> String {
        match self.usual_name() {
            name if name.len() + DRAINED.len() <= MAX_NAME_BYTES => format!("{name}{DRAINED}"),
            _ => format!("ip-{}{DRAINED}", self.ip.to_string().replace(['.', ':'], "-")),
        }
    }
}

pub(super) fn admin_state_of(entry: &Value) -> Option<AdminState> {
    let is = |word| json::is(&entry["properties"]["adminState"], word);
    // `Drain` is what one older API version could also write.
    if is("Down") || is("Drain") { Some(AdminState::Down) } else { is("Up").then_some(AdminState::Up) }
}

pub(super) fn ip_of(entry: &Value) -> Option<IpAddr> {
    json::address(&entry["properties"]["ipAddress"])
}

impl Pool {
    pub fn empty(id: ResourceId) -> Self {
        Self::read(id, &Value::Null)
    }

    pub fn read(id: ResourceId, body: &Value) -> Self {
        let properties = &body["properties"];
        let address = |entry: &Value| {
            Some(PoolAddress { name: json::text(&entry["name"]).to_owned(), ip: ip_of(entry)? })
        };
        let addresses: Vec<_> = json::items(&properties[ADDRESSES]).iter().filter_map(address).collect();
        // A pool is of one kind, so if it has addresses, the interfaces that it lists only own them.
        let interface_members = if addresses.is_empty() {
            json::referenced_ids(&properties["backendIPConfigurations"]).collect()
        } else {
            Vec::new()
        };
        let state = |entry| admin_state_of(entry).and_then(|state| Some((ip_of(entry)?, state)));
        let admin_states = json::items(&properties[ADDRESSES]).iter().filter_map(state).collect();
        let has_nat_rules = !json::items(&properties["inboundNatRules"]).is_empty();
        Self { id, addresses, interface_members, admin_states, has_nat_rules }
    }
}

/// In a load balancer write a pool is only ever created, empty. Its members are written with a `PoolEdit`.
impl Child for Pool {
    const COLLECTION: &str = "backendAddressPools";
    const OWNED: &[&str] = &[];

    fn name(&self) -> &str {
        self.id.name()
    }

    fn model(&self) -> Value {
        json::of(models::BackendAddressPool {
            name: Some(self.name().to_owned()),
            properties: Some(Default::default()),
            ..Default::default()
        })
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drained_name_stays_within_azures_limit() {
        let drained = |name: String| PoolAddress { name, ip: [10, 0, 0, 4].into() }.drained_name();
        assert_eq!(drained("n".repeat(72)).len(), MAX_NAME_BYTES);
        assert_eq!(drained("n".repeat(73)), "ip-10-0-0-4_drained");
    }
}
