//! Backend pools, and the members of those that list addresses.

use std::{collections::HashSet, fmt, net::IpAddr};

use azure_mgmt_network::models;
use serde_json::Value;

use super::{Child, LoadBalancer, json};
use crate::arm::ResourceId;

const ADDRESSES: &str = "loadBalancerBackendAddresses";

#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub id: ResourceId,
    pub addresses: Vec<PoolAddress>,
    /// The IP configurations that joined through their interfaces.
    pub interface_members: Vec<ResourceId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolAddress {
    pub name: String,
    pub ip: IpAddr,
}

fn ip_of(entry: &Value) -> Option<IpAddr> {
    json::address(&entry["properties"]["ipAddress"])
}

impl Pool {
    pub fn empty(id: ResourceId) -> Self {
        Self { id, addresses: Vec::new(), interface_members: Vec::new() }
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
        Self { id, addresses, interface_members }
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
    /// `None` frees the pool to take interfaces.
    pub virtual_network: Option<ResourceId>,
}

impl PoolEdit {
    /// The new body of the pool called `name`, if the load balancer has it.
    pub fn body(&self, balancer: &LoadBalancer, name: &str) -> Option<Value> {
        let pools =
            json::take_items(json::object(&mut balancer.resource.body(), "properties"), Pool::COLLECTION);
        let mut pool = pools.into_iter().find(|pool| json::is(&pool["name"], name))?;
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
}

impl fmt::Display for PoolEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remove.iter().try_for_each(|entry| write!(f, "\n  - {} {}", entry.name, entry.ip))?;
        self.add.iter().try_for_each(|entry| write!(f, "\n  + {} {}", entry.name, entry.ip))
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
}
