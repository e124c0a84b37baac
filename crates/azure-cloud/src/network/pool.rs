//! Backend pools, and the members of those that list addresses.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    net::IpAddr,
};

use azure_mgmt_network::models;
use serde_json::Value;

use super::{Child, LoadBalancer, MAX_NAME_BYTES, back_references::trim_pool, json};
use crate::arm::ResourceId;

const ADDRESSES: &str = "loadBalancerBackendAddresses";
/// Ends the name of an entry that we have set `Down`. An entry has no tags, and no Node's name has a `_`.
const DRAINED: &str = "_drained";

#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub id: ResourceId,
    pub addresses: Vec<PoolAddress>,
    /// The IP configurations that joined through their interfaces.
    pub interface_members: Vec<ResourceId>,
    /// Of the addresses that do not follow their probe.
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

    fn drained_name(&self) -> String {
        match self.usual_name() {
            name if name.len() + DRAINED.len() <= MAX_NAME_BYTES => format!("{name}{DRAINED}"),
            _ => format!("ip-{}{DRAINED}", self.ip.to_string().replace(['.', ':'], "-")),
        }
    }
}

fn admin_state_of(entry: &Value) -> Option<AdminState> {
    let is = |word| json::is(&entry["properties"]["adminState"], word);
    // `Drain` is what one older API version could also write.
    if is("Down") || is("Drain") { Some(AdminState::Down) } else { is("Up").then_some(AdminState::Up) }
}

fn rename(entry: &mut Value, name: &str) {
    entry["name"] = name.into();
    json::remove(entry, "id");
}

fn ip_of(entry: &Value) -> Option<IpAddr> {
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
        // A pool is of one kind, so interfaces named beside addresses are only those addresses' owners.
        let interface_members = if addresses.is_empty() {
            json::links(&properties["backendIPConfigurations"]).collect()
        } else {
            Vec::new()
        };
        let state = |entry| admin_state_of(entry).and_then(|state| Some((ip_of(entry)?, state)));
        let admin_states = json::items(&properties[ADDRESSES]).iter().filter_map(state).collect();
        let has_nat_rules = !json::items(&properties["inboundNatRules"]).is_empty();
        Self { id, addresses, interface_members, admin_states, has_nat_rules }
    }
}

/// In a load balancer write a pool is only ever created, empty. Members go by [`PoolEdit`].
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

/// A write of the pool itself: ARM drops addresses that first appear in a load balancer write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PoolEdit {
    pub add: Vec<PoolAddress>,
    pub remove: Vec<PoolAddress>,
    /// Entries to set `Down`, and to mark as drained by us.
    pub drain: Vec<PoolAddress>,
    /// Entries to take that state and mark from.
    pub restore: Vec<PoolAddress>,
    /// `None` frees the pool to take interfaces.
    pub virtual_network: Option<ResourceId>,
}

impl PoolEdit {
    /// The new body of the pool called `name`, if the load balancer has it.
    pub fn body(&self, balancer: &LoadBalancer, name: &str) -> Option<Value> {
        let pools =
            json::take_items(json::object(&mut balancer.resource.body(), "properties"), Pool::COLLECTION);
        let mut pool = pools.into_iter().find(|pool| json::is(&pool["name"], name))?;
        trim_pool(&mut pool);
        self.apply(&mut pool);
        Some(pool)
    }

    pub fn apply(&self, pool: &mut Value) {
        let properties = json::object(pool, "properties");
        let removed: HashSet<_> = self.remove.iter().map(|entry| entry.ip).collect();
        let mut entries = json::take_items(properties, ADDRESSES);
        entries.retain(|entry| ip_of(entry).is_none_or(|ip| !removed.contains(&ip)));
        // Older releases named the network on each address, and ARM refuses it in both places.
        for entry in &mut entries {
            json::remove(json::object(entry, "properties"), "virtualNetwork");
        }
        self.set_admin_states(&mut entries);
        entries.extend(self.add.iter().map(|entry| {
            let ip_address = Some(entry.ip.to_string());
            json::of(models::LoadBalancerBackendAddress {
                name: Some(entry.name.clone()),
                properties: Some(models::LoadBalancerBackendAddressPropertiesFormat {
                    ip_address,
                    ..Default::default()
                }),
            })
        }));
        properties[ADDRESSES] = entries.into();
        match &self.virtual_network {
            Some(id) => properties["virtualNetwork"] = json::of(json::reference(id)),
            None => json::remove(properties, "virtualNetwork"),
        }
    }

    pub fn changes_admin_states(&self) -> bool {
        !self.drain.is_empty() || !self.restore.is_empty()
    }

    fn set_admin_states(&self, entries: &mut [Value]) {
        let [drain, restore] = [&self.drain, &self.restore]
            .map(|listed| listed.iter().map(|held| (held.ip, held)).collect::<HashMap<_, _>>());
        for entry in entries {
            let Some(ip) = ip_of(entry) else { continue };
            if let Some(held) = drain.get(&ip) {
                rename(entry, &held.drained_name());
                entry["properties"]["adminState"] = "Down".into();
            } else if let Some(held) = restore.get(&ip) {
                rename(entry, held.usual_name());
                if admin_state_of(entry) == Some(AdminState::Down) {
                    entry["properties"]["adminState"] = "None".into();
                }
            }
        }
    }
}

impl fmt::Display for PoolEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remove.iter().try_for_each(|entry| write!(f, "\n  - {} {}", entry.name, entry.ip))?;
        self.add.iter().try_for_each(|entry| write!(f, "\n  + {} {}", entry.name, entry.ip))?;
        [(&self.drain, "drain"), (&self.restore, "restore")].into_iter().try_for_each(|(entries, verb)| {
            entries.iter().try_for_each(|entry| write!(f, "\n  ~ {verb} {} {}", entry.usual_name(), entry.ip))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_pool_names_the_network() {
        let held = json!({"ipAddress": "10.0.0.4", "adminState": "Down", "virtualNetwork": {"id": "/n"}});
        let mut pool = json!({"properties": {ADDRESSES: [{"name": "a", "properties": held}]}});
        PoolEdit { virtual_network: Some("/n".into()), ..Default::default() }.apply(&mut pool);
        let kept = json!([{"name": "a", "properties": {"ipAddress": "10.0.0.4", "adminState": "Down"}}]);
        assert_eq!(pool["properties"], json!({"virtualNetwork": {"id": "/n"}, ADDRESSES: kept}));
    }

    #[test]
    fn a_drained_name_stays_within_azures_limit() {
        let drained = |name: String| PoolAddress { name, ip: [10, 0, 0, 4].into() }.drained_name();
        assert_eq!(drained("n".repeat(72)).len(), MAX_NAME_BYTES);
        assert_eq!(drained("n".repeat(73)), "ip-10-0-0-4_drained");
    }
}
