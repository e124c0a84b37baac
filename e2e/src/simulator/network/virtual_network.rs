//! Virtual networks and their subnets.

use ipnet::IpNet;
use serde_json::{Value, json};

use crate::json::Json;
use crate::simulator::Id;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::validation::{id_of, normalise_children};

pub fn admit(id: &Id, body: &mut Value) -> ArmResult {
    normalise_children(id, body, "subnets")?;
    let space: Vec<IpNet> = parse_all(body.items("/properties/addressSpace/addressPrefixes")).collect();
    let mut used: Vec<IpNet> = Vec::new();
    for subnet in body.items_mut("/properties/subnets") {
        subnet["properties"].fill(json!({
            "privateLinkServiceNetworkPolicies": "Enabled",
            "privateEndpointNetworkPolicies": "Disabled",
            "delegations": [],
        }));
        let subnet_id = id_of(subnet);
        require!(
            subnet_prefixes(subnet).next().is_some(),
            "NoAddressPrefixOrPoolProvided",
            "Subnet {subnet_id} has no address prefix."
        );
        for prefix in subnet_prefixes(subnet) {
            require!(
                space.iter().any(|range| range.contains(&prefix)),
                "NetcfgSubnetRangeOutsideVnet",
                "Subnet {subnet_id} is outside the range of its virtual network."
            );
            require!(
                !used.iter().any(|other| other.contains(&prefix) || prefix.contains(other)),
                "NetcfgSubnetRangesOverlap",
                "Subnet {subnet_id} overlaps another subnet."
            );
            used.push(prefix);
        }
    }
    Ok(())
}

pub fn subnet_prefixes(subnet: &Value) -> impl Iterator<Item = IpNet> {
    let single = subnet.text("/properties/addressPrefix").parse().ok();
    single.into_iter().chain(parse_all(subnet.items("/properties/addressPrefixes")))
}

fn parse_all(prefixes: &[Value]) -> impl Iterator<Item = IpNet> {
    prefixes.iter().filter_map(|prefix| prefix.text("").parse().ok())
}
