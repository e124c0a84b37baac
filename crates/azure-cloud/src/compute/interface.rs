//! The addresses of a VM's network interface.

use std::{collections::HashMap, net::IpAddr};

use crate::{
    arm::{ArmError, Reference, Resource, ResourceId},
    lenient_json::lenient_structs,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub vm: Option<ResourceId>,
    pub is_primary: bool,
    /// The private address of each IP configuration: the primary one's, then the rest in Azure's order.
    pub addresses: Vec<IpAddr>,
    /// The private address of the primary IP configuration.
    pub primary_address: Option<IpAddr>,
    /// The public IP of the primary IP configuration.
    pub public_ip: Option<ResourceId>,
}

impl Interface {
    pub fn read(resource: &Resource) -> Result<Self, ArmError> {
        let Properties { primary, virtual_machine, ip_configurations } = resource.view::<Body>()?.properties;
        let mut all: Vec<_> =
            ip_configurations.into_iter().map(|configuration| configuration.properties).collect();
        // Where none is flagged, the first IPv4 one is used: an IPv6 configuration cannot be primary.
        all.sort_by_key(|configuration| (!configuration.primary, configuration.private.contains(':')));
        let main = all.first();
        Ok(Self {
            vm: virtual_machine.map(|vm| vm.id),
            is_primary: primary,
            addresses: all.iter().filter_map(|configuration| configuration.private.parse().ok()).collect(),
            primary_address: main.and_then(|main| main.private.parse().ok()),
            public_ip: main.and_then(|main| main.public.as_ref()).map(|public| public.id.clone()),
        })
    }

    pub(super) fn has_all(&self, addresses: &[IpAddr]) -> bool {
        addresses.iter().all(|address| self.addresses.contains(address))
    }
}

lenient_structs! {
    struct Body { properties: Properties }
    struct Properties { primary: bool, virtual_machine: Option<Reference>, ip_configurations: Vec<Configuration> }
    struct Configuration { properties: Addressing }
    struct Addressing {
        primary: bool,
        #[serde(rename = "privateIPAddress")] private: String,
        #[serde(rename = "publicIPAddress")] public: Option<Reference>,
    }
}

pub(super) type InterfacesByVm = HashMap<ResourceId, Vec<Interface>>;
