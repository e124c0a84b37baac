//! A second cluster that shares the resource group, the subnet and the NSG.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::azure::{SECURITY_RULES, nsg_id};
use crate::json::Json;
use crate::simulator::{Azure, Kind, cluster_resource};

/// The names of its load balancers and its public IP start with this.
pub const NAME: &str = "green";
/// The name of its frontends, made from the UID of a Service that this cluster does not have.
pub const FRONTEND: &str = "a9999999900004000800000000000000";
/// An address in the NSG that nothing in the resource group accounts for.
pub const UNKNOWN_ADDRESS: &str = "198.51.100.77";
const PRIVATE_ADDRESS: &str = "10.224.200.9";
const NODE_ADDRESS: &str = "10.224.201.4";
/// The rule for TCP 443 from the Internet. Its name is a hash, so both clusters write to the same rule.
const SHARED_RULE: &str = "k8s-azure-lb_allow_IPv4_bc87afc9aeeece13e643801ad1da615f";

/// Every address that it has, or may come to have, in the NSG.
pub fn addresses(azure: &Azure) -> Vec<IpAddr> {
    let fixed = [UNKNOWN_ADDRESS, PRIVATE_ADDRESS, NODE_ADDRESS].into_iter();
    fixed.chain(public_address(azure)).filter_map(|address| address.parse().ok()).collect()
}

fn ip_name() -> String {
    format!("{NAME}-{FRONTEND}")
}

fn public_address(azure: &Azure) -> Option<&str> {
    Some(azure.stored(&cluster_resource(Kind::PublicIp, &ip_name()))?.text("/properties/ipAddress"))
}

/// Gives it a public Service, an internal one with deny-all, and a node port. Its public Service has the
/// namespace and name of one of ours.
pub fn add(azure: &mut Azure) {
    let is_free = azure.has_succeeded(&nsg_id()) && azure.has_succeeded(&azure.node_subnet().root());
    if public_address(azure).is_some() || !is_free {
        return;
    }
    let (ip, sku) = (cluster_resource(Kind::PublicIp, &ip_name()), json!({"name": "Standard"}));
    let tags = json!({"k8s-azure-service": "default/s0", "k8s-azure-cluster-name": NAME});
    let body = json!({"sku": sku, "tags": tags, "properties": {"publicIPAllocationMethod": "Static"}});
    azure.provision(&ip, body).expect("the public IP is valid");
    let private = json!({
        "subnet": azure.node_subnet().reference(),
        "privateIPAllocationMethod": "Static",
        "privateIPAddress": PRIVATE_ADDRESS,
    });
    for (suffix, frontend) in [("", json!({"publicIPAddress": ip.reference()})), ("-internal", private)] {
        let properties = json!({
            "frontendIPConfigurations": [{"name": FRONTEND, "properties": frontend}],
            "backendAddressPools": [{"name": NAME}],
        });
        let id = cluster_resource(Kind::LoadBalancer, &format!("{NAME}{suffix}"));
        azure.provision(&id, json!({"sku": sku, "properties": properties})).expect("it is valid");
    }
    let public = public_address(azure).expect("it was just made").to_owned();
    let entries = [
        (SHARED_RULE, "Allow", "Internet", public.as_str(), "443"),
        ("k8s-azure-lb_allow_IPv4_node-port", "Allow", "Internet", NODE_ADDRESS, "31443"),
        ("k8s-azure-lb_deny-all_IPv4", "Deny", "*", PRIVATE_ADDRESS, "*"),
    ];
    let add_entries = |nsg: &mut Value| entries.into_iter().for_each(|entry| add_entry(nsg, entry));
    azure.edit(&nsg_id(), add_entries).expect("the rules are valid");
}

/// Adds the destination to the rule of this name, which is made if need be.
fn add_entry(nsg: &mut Value, (name, access, source, destination, port): (&str, &str, &str, &str, &str)) {
    let mut rules = nsg.items(SECURITY_RULES).to_vec();
    let mut destinations = vec![json!(destination)];
    if let Some(rule) = rules.iter_mut().find(|rule| rule["name"] == name) {
        destinations.extend_from_slice(rule.items("/properties/destinationAddressPrefixes"));
        destinations.extend(rule.pointer("/properties/destinationAddressPrefix").cloned());
        destinations.retain(Value::is_string);
        rule["properties"].unset("destinationAddressPrefix");
        rule["properties"]["destinationAddressPrefixes"] = json!(destinations);
    } else {
        let is_allow = access == "Allow";
        let mut priorities = (0..3000).map(|step| if is_allow { 500 + step } else { 4095 - step });
        let is_free =
            |free: &i64| rules.iter().all(|rule| rule.number("/properties/priority") != Some(*free));
        let mut properties = json!({
            "access": access, "direction": "Inbound", "protocol": if is_allow { "Tcp" } else { "*" },
            "priority": priorities.find(is_free), "sourceAddressPrefix": source, "sourcePortRange": "*",
            "destinationAddressPrefixes": destinations,
        });
        properties.merge(match port {
            "*" => json!({"destinationPortRange": port}),
            _ => json!({"destinationPortRanges": [port]}),
        });
        rules.push(json!({"name": name, "properties": properties}));
    }
    nsg["properties"]["securityRules"] = json!(rules);
}
