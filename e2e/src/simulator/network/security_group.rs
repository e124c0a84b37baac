//! Network security groups.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::validation::{id_of, in_range, normalise_children, one_of};
use crate::simulator::{Id, Limits, Refusal};

const RULES: &str = "/properties/securityRules";
const ADDRESS_FIELDS: [&str; 2] = ["sourceAddressPrefix", "destinationAddressPrefix"];
const PORT_FIELDS: [&str; 2] = ["sourcePortRange", "destinationPortRange"];
/// Azure has many more. A tag may be followed by a region or a part, as in `Storage.WestEurope`.
const SERVICE_TAGS: [&str; 10] = [
    "ApiManagement",
    "AppService",
    "AzureCloud",
    "AzureFrontDoor",
    "AzureLoadBalancer",
    "AzureTrafficManager",
    "Internet",
    "Sql",
    "Storage",
    "VirtualNetwork",
];

pub fn admit(id: &Id, body: &mut Value, limits: &Limits) -> ArmResult {
    normalise_children(id, body, "securityRules")?;
    body["properties"]["defaultSecurityRules"] = default_rules();
    normalise_children(id, body, "defaultSecurityRules")?;

    let mut priorities = BTreeMap::new();
    for rule in body.items_mut(RULES) {
        admit_rule(rule)?;
        let slot =
            (one_of(rule, "direction", &["Inbound", "Outbound"])?, in_range(rule, "priority", 100..=4096)?);
        let name = rule.text("/name").to_owned();
        if let Some(other) = priorities.insert(slot, name.clone()) {
            return Err(Refusal::invalid(
                "SecurityRuleConflict",
                format!(
                    "Security rule {other} conflicts with rule {name}. Rules cannot have the same Priority \
                     and Direction."
                ),
            ));
        }
    }
    let rules = body.items(RULES);
    require!(
        rules.len() <= limits.security_rules,
        "SecurityRuleCountLimitReached",
        "A network security group cannot have more than {} rules.",
        limits.security_rules
    );
    for field in ADDRESS_FIELDS {
        let count: usize = rules.iter().map(|rule| security_rule_values(rule, field).len()).sum();
        require!(
            count <= limits.security_addresses,
            "SecurityRuleAddressCountLimitReached",
            "A network security group cannot have more than {} of {field}.",
            limits.security_addresses
        );
    }
    Ok(())
}

/// The values of a field that has both a singular and a plural form.
pub fn security_rule_values<'a>(rule: &'a Value, singular: &str) -> Vec<&'a str> {
    let properties = &rule["properties"];
    let one = properties[singular].as_str().filter(|value| !value.is_empty());
    one.into_iter().chain(properties[plural(singular)].items("").iter().map(|value| value.text(""))).collect()
}

fn plural(singular: &str) -> String {
    format!("{singular}{}", if singular.ends_with('x') { "es" } else { "s" })
}

fn admit_rule(rule: &mut Value) -> ArmResult {
    let id = id_of(rule);
    one_of(rule, "access", &["Allow", "Deny"])?;
    one_of(rule, "protocol", &["Tcp", "Udp", "Icmp", "Esp", "Ah", "*"])?;
    for field in ADDRESS_FIELDS.into_iter().chain(PORT_FIELDS) {
        let properties = &mut rule["properties"];
        properties[plural(field)].fill(json!([]));
        let application_groups = field.replace("AddressPrefix", "ApplicationSecurityGroups");
        let forms = [
            !properties[field].text("").is_empty(),
            properties[plural(field)].has("/0"),
            properties.has(&format!("/{application_groups}/0")),
        ];
        require!(
            forms.iter().filter(|given| **given).count() == 1,
            "SecurityRuleParameterMissingOrAmbiguous",
            "Security rule {id} must have exactly one form of {field}."
        );
    }
    for range in PORT_FIELDS.iter().flat_map(|field| security_rule_values(rule, field)) {
        let valid = range == "*" || range.splitn(2, '-').all(|port| port.parse::<u16>().is_ok());
        require!(
            valid,
            "SecurityRuleInvalidPortRange",
            "Security rule {id} has invalid port range. Value provided: {range}."
        );
    }
    let mut networks = parse_networks(rule, ADDRESS_FIELDS[0])?;
    networks.extend(parse_networks(rule, ADDRESS_FIELDS[1])?);
    require!(
        networks.windows(2).all(|pair| pair[0].addr().is_ipv4() == pair[1].addr().is_ipv4()),
        "ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies",
        "Resource {id} contains IP addresses or prefixes that belong to different address families."
    );
    Ok(())
}

fn parse_networks(rule: &Value, field: &str) -> ArmResult<Vec<IpNet>> {
    let id = id_of(rule);
    // Tags and `*` are allowed only in the singular form.
    let single = rule["properties"][field].text("");
    let tag = single.split('.').next().unwrap_or_default();
    if single == "*" || SERVICE_TAGS.iter().any(|known| known.eq_ignore_ascii_case(tag)) {
        return Ok(Vec::new());
    }
    let mut networks = Vec::new();
    for value in security_rule_values(rule, field) {
        let network = value.parse::<IpNet>().ok().or_else(|| value.parse::<IpAddr>().ok().map(IpNet::from));
        let network = network.filter(|network| *network == network.trunc());
        networks.push(network.ok_or_else(|| {
            Refusal::invalid(
                "SecurityRuleInvalidAddressPrefix",
                format!("Security rule {id} has invalid Address prefix. Value provided: {value}"),
            )
        })?);
    }
    networks.sort();
    for pair in networks.windows(2) {
        require!(
            !pair[0].contains(&pair[1]),
            "OverlappingSubnetsNotPermittedInSecurityRule",
            "Security rule {id} has the overlapping prefixes {} and {}.",
            pair[0],
            pair[1]
        );
    }
    Ok(networks)
}

fn default_rules() -> Value {
    let rules = [
        ("AllowVnetInBound", "Inbound", 65000, "Allow", "VirtualNetwork", "VirtualNetwork"),
        ("AllowAzureLoadBalancerInBound", "Inbound", 65001, "Allow", "AzureLoadBalancer", "*"),
        ("DenyAllInBound", "Inbound", 65500, "Deny", "*", "*"),
        ("AllowVnetOutBound", "Outbound", 65000, "Allow", "VirtualNetwork", "VirtualNetwork"),
        ("AllowInternetOutBound", "Outbound", 65001, "Allow", "*", "Internet"),
        ("DenyAllOutBound", "Outbound", 65500, "Deny", "*", "*"),
    ];
    json!(rules.map(|(name, direction, priority, access, source, destination)| {
        json!({"name": name, "properties": {
            "direction": direction, "priority": priority, "access": access, "protocol": "*",
            "sourceAddressPrefix": source, "sourcePortRange": "*",
            "destinationAddressPrefix": destination, "destinationPortRange": "*",
        }})
    }))
}
