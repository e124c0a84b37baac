//! The groups and resources that a config names.

use azure_cloud::{
    arm::{ResourceId, ResourceType},
    config::CloudConfig,
};

/// `None` is a resource that the config leaves unnamed.
pub struct Places {
    pub machine_group: ResourceId,
    pub balancer_group: ResourceId,
    pub ip_resource_group: ResourceId,
    pub private_link_resource_group: ResourceId,
    pub security_group: Option<ResourceId>,
    pub virtual_network: Option<ResourceId>,
    pub subnet: Option<ResourceId>,
    pub route_table: Option<ResourceId>,
    pub primary_scale_set: Option<ResourceId>,
    pub primary_availability_set: Option<ResourceId>,
}

pub fn group(subscription: &str, name: &str) -> ResourceId {
    format!("/subscriptions/{subscription}/resourceGroups/{name}").into()
}

impl Places {
    pub fn of(config: &CloudConfig) -> Self {
        use ResourceType::*;
        let (home, network) = (&config.subscription_id, &config.network_subscription_id);
        let named = |kind: ResourceType, subscription, group, name: &str| {
            (!name.is_empty()).then(|| kind.id(subscription, group, name))
        };
        let of_machines = |kind, name| named(kind, home, &config.resource_group, name);
        let virtual_network = named(VirtualNetwork, network, &config.vnet_resource_group, &config.vnet_name);
        let with_subnet = virtual_network.as_ref().filter(|_| !config.subnet_name.is_empty());
        Self {
            machine_group: group(home, &config.resource_group),
            balancer_group: group(network, &config.load_balancer.resource_group),
            ip_resource_group: group(network, &config.resource_group),
            private_link_resource_group: group(home, &config.private_link_service_resource_group),
            security_group: named(
                SecurityGroup,
                network,
                &config.security_group_resource_group,
                &config.security_group_name,
            ),
            subnet: with_subnet.map(|id| id.child("subnets", &config.subnet_name)),
            virtual_network,
            route_table: named(
                RouteTable,
                network,
                &config.route_table_resource_group,
                &config.route_table_name,
            ),
            primary_scale_set: of_machines(ScaleSet, &config.primary_scale_set_name),
            primary_availability_set: of_machines(AvailabilitySet, &config.primary_availability_set_name),
        }
    }
}
