//! Plays the kubelet: there is none, so Nodes are registered and kept Ready from here.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Cluster;
use crate::json::Json;
use crate::simulator::{LOCATION, Machine, MachineSpec};

pub const UNINITIALISED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

impl Cluster {
    /// A new machine whose Node waits for a node manager.
    pub async fn add_uninitialised_node(&self, spec: MachineSpec) -> Result<Machine> {
        let machine = self.azure().add_machine(&spec)?;
        let taint = json!({"key": UNINITIALISED, "value": "true", "effect": "NoSchedule"});
        self.register(&machine, json!({"taints": [taint]}), Vec::new()).await?;
        Ok(machine)
    }

    /// A new machine whose Node is already initialised.
    pub async fn add_node(&self, spec: MachineSpec) -> Result<Machine> {
        let machine = self.azure().add_machine(&spec)?;
        let addresses = [machine.private_ip].into_iter().chain(machine.private_ipv6);
        let addresses = addresses.map(|address| json!({"type": "InternalIP", "address": address}));
        self.register(&machine, json!({"providerID": machine.provider_id()}), addresses.collect()).await?;
        Ok(machine)
    }

    /// Waits until each pod CIDR of the Node leads to its machine, and the Node says so. Returns them.
    pub async fn routed(&self, machine: &Machine) -> Result<Vec<String>> {
        self.until(&format!("{} is routed", machine.node_name), async || {
            let node = self.nodes().get(&machine.node_name).await?;
            let cidrs: Vec<_> =
                node.items("/spec/podCIDRs").iter().map(|cidr| cidr.text("").to_owned()).collect();
            ensure!(!cidrs.is_empty(), "it has no pod CIDR");
            let routes = self.azure().routes();
            for cidr in &cidrs {
                let hop = if cidr.contains(':') { machine.private_ipv6 } else { Some(machine.private_ip) };
                let hop = hop.context("the machine has no IPv6 address")?.to_string();
                ensure!(routes.get(cidr) == Some(&hop), "{cidr} does not lead to {hop} in {routes:?}");
            }
            ensure!(
                condition(&node, "NetworkUnavailable") == "False",
                "its network is not marked as available"
            );
            Ok(cidrs)
        })
        .await
    }

    /// Waits until the Node has lost its taint and gained addresses, and checks its identity.
    pub async fn initialised(&self, machine: &Machine) -> Result<Value> {
        let name = &machine.node_name;
        let node = self
            .until(&format!("{name} is initialised"), async || {
                let node = self.nodes().get(name).await?;
                ensure!(!has_taint(&node, UNINITIALISED), "it is still tainted");
                ensure!(node.has("/status/addresses/0"), "it has no address");
                Ok(node)
            })
            .await?;
        let label = |key: &str| node["metadata"]["labels"][key].text("");
        let mut facts = vec![
            (node.text("/spec/providerID"), machine.provider_id()),
            (label("node.kubernetes.io/instance-type"), machine.size.into()),
            (label("topology.kubernetes.io/region"), LOCATION.into()),
            (node_address(&node, "InternalIP"), machine.private_ip.to_string()),
            (node_address(&node, "ExternalIP"), machine.public_ip.map_or(String::new(), |ip| ip.to_string())),
            (node_address(&node, "Hostname"), name.clone()),
        ];
        facts.extend(
            machine.zone.map(|zone| (label("topology.kubernetes.io/zone"), format!("{LOCATION}-{zone}"))),
        );
        for (found, wanted) in facts {
            ensure!(found == wanted, "{name} has {found:?} in place of {wanted:?}");
        }
        Ok(node)
    }

    pub async fn set_ready(&self, machine: &Machine, ready: bool) -> Result<()> {
        let condition = json!({"type": "Ready", "status": if ready { "True" } else { "Unknown" }});
        self.nodes().patch_status(&machine.node_name, json!({"conditions": [condition]})).await.map(drop)
    }

    pub async fn label_node(&self, machine: &Machine, key: &str, value: Option<&str>) -> Result<()> {
        self.nodes().patch(&machine.node_name, json!({"metadata": {"labels": {key: value}}})).await.map(drop)
    }

    async fn register(&self, machine: &Machine, spec: Value, addresses: Vec<Value>) -> Result<()> {
        let node = json!({
            "metadata": {"name": machine.node_name, "labels": {"kubernetes.io/hostname": machine.node_name}},
            "spec": spec,
            "status": {"addresses": addresses, "conditions": [{"type": "Ready", "status": "True"}]},
        });
        self.nodes().create(node).await.map(drop)
    }
}

fn node_address<'a>(node: &'a Value, address_type: &str) -> &'a str {
    let found = node.items("/status/addresses").iter().find(|address| address["type"] == address_type);
    found.map_or("", |address| address.text("/address"))
}

pub fn has_taint(node: &Value, key: &str) -> bool {
    node.items("/spec/taints").iter().any(|taint| taint["key"] == key)
}

/// The status of a condition, or nothing if the Node lacks it.
pub fn condition<'a>(node: &'a Value, condition_type: &str) -> &'a str {
    let found = node.items("/status/conditions").iter().find(|condition| condition["type"] == condition_type);
    found.map_or("", |condition| condition.text("/status"))
}
