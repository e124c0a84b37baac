//! What a test asks of a new machine.

use serde_json::{Value, json};

use crate::simulator::Id;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MachineKind {
    Plain,
    Uniform,
    Flexible,
}

#[derive(Clone, Debug)]
pub struct MachineSpec {
    pub(super) kind: MachineKind,
    pub(super) name: String,
    pub(super) zone: Option<u8>,
    pub(super) availability_set: Option<String>,
    pub(super) public_ip: bool,
    pub(super) dual_stack: bool,
}

impl MachineSpec {
    pub fn plain(name: &str) -> Self {
        Self {
            kind: MachineKind::Plain,
            name: name.into(),
            zone: None,
            availability_set: None,
            public_ip: false,
            dual_stack: false,
        }
    }

    /// The next instance of a uniform scale set, which is made if need be.
    pub fn uniform(set: &str) -> Self {
        Self { kind: MachineKind::Uniform, ..Self::plain(set) }
    }

    /// The next VM of a flexible scale set, which is made if need be.
    pub fn flexible(set: &str) -> Self {
        Self { kind: MachineKind::Flexible, ..Self::plain(set) }
    }

    pub fn zone(self, zone: u8) -> Self {
        Self { zone: Some(zone), ..self }
    }

    /// The set is made if need be.
    pub fn availability_set(self, name: &str) -> Self {
        Self { availability_set: Some(name.into()), ..self }
    }

    pub fn public_ip(self) -> Self {
        Self { public_ip: true, ..self }
    }

    pub fn dual_stack(self) -> Self {
        Self { dual_stack: true, ..self }
    }

    pub(super) fn nic_template(&self, subnet: &Id) -> Value {
        let versions = if self.dual_stack { &["IPv4", "IPv6"][..] } else { &["IPv4"] };
        let configuration = |version: &&str| {
            json!({"name": version.to_lowercase(), "properties": {
                "primary": *version == "IPv4",
                "privateIPAddressVersion": version,
                "subnet": subnet.reference(),
            }})
        };
        let configurations: Vec<_> = versions.iter().map(configuration).collect();
        json!({"name": "nic", "properties": {
            "primary": true,
            "enableIPForwarding": true,
            "ipConfigurations": configurations,
        }})
    }
}
