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
    secondary_nic: bool,
    secondary_ip: bool,
    primary_last: bool,
    pools: Vec<Id>,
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
            secondary_nic: false,
            secondary_ip: false,
            primary_last: false,
            pools: Vec::new(),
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

    /// A second interface, which is not the primary one.
    pub fn secondary_nic(self) -> Self {
        Self { secondary_nic: true, ..self }
    }

    /// A second IPv4 configuration on the primary interface, as Azure CNI adds for pods.
    pub fn secondary_ip(self) -> Self {
        Self { secondary_ip: true, ..self }
    }

    /// ARM lists the interfaces and IP configurations in reverse.
    pub fn primary_last(self) -> Self {
        Self { primary_last: true, ..self }
    }

    /// Its primary IP configuration is in this pool from the start.
    pub fn in_pool(mut self, pool: &Id) -> Self {
        self.pools.push(pool.clone());
        self
    }

    pub(super) fn nic_templates(&self, subnet: &Id) -> Vec<Value> {
        let configuration = |name: &str, version: &str, is_primary: bool| {
            json!({"name": name, "properties": {
                "primary": is_primary,
                "privateIPAddressVersion": version,
                "subnet": subnet.reference(),
            }})
        };
        let nic = |name: &str, is_primary: bool, configurations: Vec<Value>| {
            json!({"name": name, "properties": {
                "primary": is_primary,
                "enableIPForwarding": true,
                "ipConfigurations": self.in_order(configurations),
            }})
        };
        let mut configurations = vec![configuration("ipv4", "IPv4", true)];
        if !self.pools.is_empty() {
            configurations[0]["properties"]["loadBalancerBackendAddressPools"] =
                self.pools.iter().map(Id::reference).collect();
        }
        configurations.extend(self.dual_stack.then(|| configuration("ipv6", "IPv6", false)));
        configurations.extend(self.secondary_ip.then(|| configuration("pods", "IPv4", false)));
        let mut nics = vec![nic("nic", true, configurations)];
        nics.extend(
            self.secondary_nic.then(|| nic("storage", false, vec![configuration("ipv4", "IPv4", true)])),
        );
        self.in_order(nics)
    }

    fn in_order(&self, mut items: Vec<Value>) -> Vec<Value> {
        if self.primary_last {
            items.reverse();
        }
        items
    }
}
