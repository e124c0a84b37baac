//! The references that a document makes, and the back-references that Azure shows for them.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json::Json;
use crate::simulator::Id;

/// `from` is the resource or child that holds the reference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub from: Id,
    pub to: Id,
}

const REFERENCE_FIELDS: [&str; 18] = [
    "availabilitySet",
    "backendAddressPool",
    "backendAddressPools",
    "frontendIPConfiguration",
    "frontendIPConfigurations",
    "loadBalancerBackendAddressPools",
    "loadBalancerFrontendIpConfigurations",
    "loadBalancerInboundNatPools",
    "loadBalancerInboundNatRules",
    "networkInterfaces",
    "networkSecurityGroup",
    "probe",
    "publicIPAddress",
    "publicIPPrefix",
    "routeTable",
    "subnet",
    "virtualMachineScaleSet",
    "virtualNetwork",
];

/// The target's collection, the referrer's collection, and the target's field that lists it.
pub const BACK_REFERENCES: [(&str, &str, &str); 19] = [
    ("availabilitySets", "virtualMachines", "virtualMachines"),
    ("backendAddressPools", "inboundNatRules", "inboundNatRules"),
    ("backendAddressPools", "ipConfigurations", "backendIPConfigurations"),
    ("backendAddressPools", "loadBalancingRules", "loadBalancingRules"),
    ("backendAddressPools", "outboundRules", "outboundRules"),
    ("frontendIPConfigurations", "inboundNatPools", "inboundNatPools"),
    ("frontendIPConfigurations", "inboundNatRules", "inboundNatRules"),
    ("frontendIPConfigurations", "loadBalancingRules", "loadBalancingRules"),
    ("frontendIPConfigurations", "outboundRules", "outboundRules"),
    ("networkInterfaces", "virtualMachines", "virtualMachine"),
    ("networkSecurityGroups", "networkInterfaces", "networkInterfaces"),
    ("networkSecurityGroups", "subnets", "subnets"),
    ("probes", "loadBalancingRules", "loadBalancingRules"),
    ("publicIPAddresses", "frontendIPConfigurations", "ipConfiguration"),
    ("publicIPAddresses", "ipConfigurations", "ipConfiguration"),
    ("publicIPPrefixes", "publicIPAddresses", "publicIPAddresses"),
    ("routeTables", "subnets", "subnets"),
    ("subnets", "frontendIPConfigurations", "ipConfigurations"),
    ("subnets", "ipConfigurations", "ipConfigurations"),
];

/// What one document consists of, and what it refers to.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The resource itself and all its children.
    pub parts: BTreeSet<Id>,
    pub references: BTreeSet<Reference>,
    /// References whose id is not a resource id, with the parts that have them.
    pub malformed: Vec<(Id, String)>,
}

impl Outline {
    pub fn of(id: &Id, body: &Value) -> Self {
        let mut outline = Self::default();
        outline.add_part(id, body);
        outline
    }

    fn add_part(&mut self, id: &Id, body: &Value) {
        self.parts.insert(id.clone());
        self.visit(id, "", &body["properties"]);
    }

    fn visit(&mut self, container: &Id, field: &str, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.visit(container, field, item)),
            Value::Object(fields) => {
                if let Some(child) = child_id(container, field, value) {
                    self.add_part(&child, value);
                } else if REFERENCE_FIELDS.contains(&field) {
                    match Id::at(value, "") {
                        Some(to) => drop(self.references.insert(Reference { from: container.clone(), to })),
                        None => self.malformed.push((container.clone(), value.text("/id").into())),
                    }
                } else {
                    fields.iter().for_each(|(field, value)| self.visit(container, field, value));
                }
            }
            _ => {}
        }
    }
}

/// Tells a child from a reference: some field names are used for both.
pub fn child_id(container: &Id, field: &str, item: &Value) -> Option<Id> {
    let child = container.child(field, item.get("name")?.as_str()?);
    child.as_str().eq_ignore_ascii_case(item.get("id")?.as_str()?).then_some(child)
}
