//! The IDs of the resource groups and resources that a config names.

use azure_cloud::{
    arm::{ResourceId, ResourceType},
    config::CloudConfig,
};

/// `None` is a resource that the config leaves unnamed.
pub struct ConfiguredResources {
    pub vm_resource_group: ResourceId,
    pub load_balancer_resource_group: ResourceId,
    pub ip_resource_group: ResourceId,
    pub private_link_resource_group: ResourceId,
    pub security_group: Option<ResourceId>,
    pub virtual_network: Option<ResourceId>,
    pub subnet: Option<ResourceId>,
    pub route_table: Option<ResourceId>,
    pub primary_scale_set: Option<ResourceId>,
    pub primary_availability_set: Option<ResourceId>,
}

pub fn resource_group_id(subscription: &str, name: &str) -> ResourceId {
    format!("/subscriptions/{subscription}/resourceGroups/{name}").into()
}

impl ConfiguredResources {
    pub fn of(config: &CloudConfig) -> Self {
        use ResourceType::*;
        let (vm_subscription, network_subscription) =
            (&config.subscription_id, &config.network_subscription_id);
        let named = |kind: ResourceType, subscription, resource_group, name: &str| {
            (!name.is_empty()).then(|| kind.id(subscription, resource_group, name))
        };
        let in_vm_resource_group = |kind, name| named(kind, vm_subscription, &config.resource_group, name);
        let virtual_network =
            named(VirtualNetwork, network_subscription, &config.vnet_resource_group, &config.vnet_name);
        let with_subnet = virtual_network.as_ref().filter(|_| !config.subnet_name.is_empty());
        Self {
            vm_resource_group: resource_group_id(vm_subscription, &config.resource_group),
            load_balancer_resource_group: resource_group_id(
                network_subscription,
                &config.load_balancer.resource_group,
            ),
            ip_resource_group: resource_group_id(network_subscription, &config.resource_group),
            private_link_resource_group: resource_group_id(
                vm_subscription,
                &config.private_link_service_resource_group,
            ),
            security_group: named(
                SecurityGroup,
                network_subscription,
                &config.security_group_resource_group,
                &config.security_group_name,
            ),
            subnet: with_subnet.map(|id| id.child("subnets", &config.subnet_name)),
            virtual_network,
            route_table: named(
                RouteTable,
                network_subscription,
                &config.route_table_resource_group,
                &config.route_table_name,
            ),
            primary_scale_set: in_vm_resource_group(ScaleSet, &config.primary_scale_set_name),
            primary_availability_set: in_vm_resource_group(
                AvailabilitySet,
                &config.primary_availability_set_name,
            ),
        }
    }
}
