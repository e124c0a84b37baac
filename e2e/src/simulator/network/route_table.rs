//! Route tables.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::validation::{id_of, normalise_children, one_of};
use crate::simulator::{Id, Limits, Refusal};

const ROUTES: &str = "/properties/routes";

pub fn admit(id: &Id, body: &mut Value, limits: &Limits) -> ArmResult {
    normalise_children(id, body, "routes")?;
    body["properties"].fill(json!({"disableBgpRoutePropagation": false}));
    require!(
        body.items(ROUTES).len() <= limits.routes,
        "RouteCountLimitReached",
        "A route table cannot have more than {} routes.",
        limits.routes
    );

    let mut prefixes = BTreeMap::new();
    for route in body.items_mut(ROUTES) {
        admit_route(route)?;
        let name = route.text("/name").to_owned();
        if let Some(other) =
            prefixes.insert(route.text("/properties/addressPrefix").to_lowercase(), name.clone())
        {
            return Err(Refusal::invalid(
                "RouteConflict",
                format!(
                    "Route: {name} conflicts with Route: {other}. Routes cannot have the same AddressPrefix."
                ),
            ));
        }
    }
    Ok(())
}

fn admit_route(route: &mut Value) -> ArmResult {
    let id = id_of(route);
    route["properties"].fill(json!({"hasBgpOverride": false}));
    let hop_type = one_of(
        route,
        "nextHopType",
        &["VirtualAppliance", "VirtualNetworkGateway", "VnetLocal", "Internet", "None"],
    )?;
    let prefix = route.text("/properties/addressPrefix");
    let network = prefix.parse::<IpNet>().ok().filter(|network| *network == network.trunc());
    let is_service_tag = prefix.starts_with(|c: char| c.is_ascii_uppercase()) && !prefix.contains(['/', ':']);
    require!(
        network.is_some() || is_service_tag,
        "InvalidAddressPrefixFormat",
        "Address prefix '{prefix}' of {id} is not formatted correctly."
    );

    let hop = route.text("/properties/nextHopIpAddress").parse::<IpAddr>().ok();
    require!(
        hop.is_some() == (hop_type == "VirtualAppliance"),
        "InvalidNextHopIpAddress",
        "Route {id} must have a next hop address if, and only if, its type is VirtualAppliance."
    );
    if let (Some(network), Some(hop)) = (network, hop) {
        require!(
            network.addr().is_ipv4() == hop.is_ipv4(),
            "ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies",
            "Resource {id} contains IP addresses or prefixes that belong to different address families."
        );
    }
    Ok(())
}
