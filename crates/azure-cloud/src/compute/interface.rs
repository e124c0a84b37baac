//! The addresses of a VM's network interface.

use std::net::IpAddr;

use super::lenient;
use crate::arm::{ArmError, Reference, Resource, ResourceId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    /// Its VM, if it is that VM's primary interface.
    pub primary_of: Option<ResourceId>,
    /// The private address of each IP configuration, in Azure's order.
    pub addresses: Vec<IpAddr>,
    /// The private address of the primary IP configuration.
    pub primary_address: Option<IpAddr>,
    /// The public IP of the primary IP configuration.
    pub public_ip: Option<ResourceId>,
}

impl Interface {
    pub fn read(resource: &Resource) -> Result<Self, ArmError> {
        let Properties { primary, virtual_machine, ip_configurations } = resource.view::<Body>()?.properties;
        let all: Vec<_> =
            ip_configurations.into_iter().map(|configuration| configuration.properties).collect();
        let main = match all.as_slice() {
            [only] => Some(only),
            several => several.iter().find(|configuration| configuration.primary),
        };
        Ok(Self {
            primary_of: virtual_machine.filter(|_| primary).map(|vm| vm.id),
            addresses: all.iter().filter_map(|configuration| configuration.private.parse().ok()).collect(),
            primary_address: main.and_then(|main| main.private.parse().ok()),
            public_ip: main.and_then(|main| main.public.as_ref()).map(|public| public.id.clone()),
        })
    }
}

lenient! {
    struct Body { properties: Properties }
    struct Properties { primary: bool, virtual_machine: Option<Reference>, ip_configurations: Vec<Configuration> }
    struct Configuration { properties: Addressing }
    struct Addressing {
        primary: bool,
        #[serde(rename = "privateIPAddress")] private: String,
        #[serde(rename = "publicIPAddress")] public: Option<Reference>,
    }
}
