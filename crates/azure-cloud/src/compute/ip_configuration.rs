//! The IP configurations of a network interface or a scale set's network profile, with their backend pools.

use azure_mgmt_compute::models::{
    self, virtual_machine_scale_set_ip_configuration_properties::PrivateIpAddressVersion,
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    arm::{ArmError, Resource, ResourceId},
    family::Family,
    network::json,
};

pub(super) const POOLS: &str = "loadBalancerBackendAddressPools";

#[derive(Clone, Debug)]
pub(super) struct IpConfiguration {
    /// Where it is in the resource's JSON.
    pub pointer: String,
    pub family: Family,
    /// Whether it may be chosen to join a pool.
    pub eligible: bool,
    pub primary: bool,
    pub pools: Vec<ResourceId>,
}

pub(super) fn of_interface(body: &Value) -> Vec<IpConfiguration> {
    let read = |(index, item): (usize, &Value)| IpConfiguration {
        pointer: format!("/properties/ipConfigurations/{index}"),
        family: Family::named(json::text(&item["properties"]["privateIPAddressVersion"])),
        eligible: json::address(&item["properties"]["privateIPAddress"]).is_some(),
        primary: item["properties"]["primary"] == true,
        pools: json::referenced_ids(&item["properties"][POOLS]).collect(),
    };
    json::items(&body["properties"]["ipConfigurations"]).iter().enumerate().map(read).collect()
}

/// `profile` is the JSON pointer to the network profile in `body`.
pub(super) fn of_network_profile(
    resource: &Resource,
    body: &Value,
    profile: &str,
) -> Result<Vec<IpConfiguration>, ArmError> {
    let pointer = format!("{profile}/networkInterfaceConfigurations");
    let listed = body.pointer(&pointer).map_or(&[][..], json::items);
    let mut configurations = Vec::new();
    for (position, interface) in listed.iter().enumerate() {
        let interface = models::VirtualMachineScaleSetNetworkConfiguration::deserialize(interface)
            .map_err(|error| ArmError::malformed(format!("{}: {error}", resource.id)))?;
        let Some(interface) = interface.properties else { continue };
        let on_primary = listed.len() == 1 || interface.primary == Some(true);
        let is_alone = interface.ip_configurations.len() == 1;
        for (index, configuration) in interface.ip_configurations.into_iter().enumerate() {
            let properties = configuration.properties.unwrap_or_default();
            let is_v6 = properties.private_ip_address_version == Some(PrivateIpAddressVersion::IPv6);
            let pools = properties.load_balancer_backend_address_pools.into_iter().filter_map(|pool| pool.id);
            configurations.push(IpConfiguration {
                pointer: format!("{pointer}/{position}/properties/ipConfigurations/{index}"),
                family: if is_v6 { Family::V6 } else { Family::V4 },
                eligible: on_primary && (is_v6 || is_alone || properties.primary == Some(true)),
                primary: properties.primary == Some(true),
                pools: pools.map(ResourceId::from).collect(),
            });
        }
    }
    Ok(configurations)
}
