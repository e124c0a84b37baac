//! Changes to the addresses in one backend pool.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use azure_mgmt_network::models;
use serde_json::Value;

use super::{
    AdminState, Child, LoadBalancer, Pool, PoolAddress,
    back_references::trim_pool,
    json,
    pool::{ADDRESSES, admin_state_of, ip_of},
};
use crate::arm::ResourceId;

/// A write of the pool itself: ARM drops addresses that first appear in a load balancer write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PoolEdit {
    pub add: Vec<PoolAddress>,
    pub remove: Vec<PoolAddress>,
    /// Entries to set `Down`, and to mark as drained by us.
    pub drain: Vec<PoolAddress>,
    /// Entries that we drained, to be put back in service.
    pub restore: Vec<PoolAddress>,
    /// `None` removes it, so that interfaces can join the pool.
    pub virtual_network: Option<ResourceId>,
}

impl PoolEdit {
    /// The new body of the pool called `name`, if the load balancer has it.
    pub fn body(&self, load_balancer: &LoadBalancer, name: &str) -> Option<Value> {
        let pools = json::take_items(
            json::object(&mut load_balancer.resource.body(), "properties"),
            Pool::COLLECTION,
        );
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
            .map(|listed| listed.iter().map(|existing| (existing.ip, existing)).collect::<HashMap<_, _>>());
        for entry in entries {
            let Some(ip) = ip_of(entry) else { continue };
            if let Some(existing) = drain.get(&ip) {
                rename(entry, &existing.drained_name());
                entry["properties"]["adminState"] = "Down".into();
            } else if let Some(existing) = restore.get(&ip) {
                rename(entry, existing.usual_name());
                if admin_state_of(entry) == Some(AdminState::Down) {
                    entry["properties"]["adminState"] = "None".into();
                }
            }
        }
    }
}

impl fmt::Display for PoolEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for entry in &self.remove {
            write!(f, "\n  - {} {}", entry.name, entry.ip)?;
        }
        for entry in &self.add {
            write!(f, "\n  + {} {}", entry.name, entry.ip)?;
        }
        for (entries, verb) in [(&self.drain, "drain"), (&self.restore, "restore")] {
            for entry in entries {
                write!(f, "\n  ~ {verb} {} {}", entry.usual_name(), entry.ip)?;
            }
        }
        Ok(())
    }
}

fn rename(entry: &mut Value, name: &str) {
    entry["name"] = name.into();
    json::remove(entry, "id");
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_pool_names_the_network() {
        let existing = json!({"ipAddress": "10.0.0.4", "adminState": "Down", "virtualNetwork": {"id": "/n"}});
        let mut pool = json!({"properties": {ADDRESSES: [{"name": "a", "properties": existing}]}});
        PoolEdit { virtual_network: Some("/n".into()), ..Default::default() }.apply(&mut pool);
        let kept = json!([{"name": "a", "properties": {"ipAddress": "10.0.0.4", "adminState": "Down"}}]);
        assert_eq!(pool["properties"], json!({"virtualNetwork": {"id": "/n"}, ADDRESSES: kept}));
    }
}
