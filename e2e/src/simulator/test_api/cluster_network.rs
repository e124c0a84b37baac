//! The network resources that an installer makes before the provider starts.

use serde_json::json;

use crate::simulator::{
    Azure, Id, Kind, NETWORK_SUBSCRIPTION, RESOURCE_GROUP, ROUTE_TABLE, Refusal, SECURITY_GROUP, SUBNET,
    SUBNET_PREFIX, SUBSCRIPTION, Settings, VIRTUAL_NETWORK,
};

impl Azure {
    /// One resource group with a dual-stack subnet, its NSG and its route table.
    pub fn with_cluster_network(settings: Settings) -> Self {
        let mut azure = Self::new(settings);
        let security_group = azure.network_resource(Kind::SecurityGroup, SECURITY_GROUP);
        let route_table = azure.network_resource(Kind::RouteTable, ROUTE_TABLE);
        let network = json!({"properties": {
            "addressSpace": {"addressPrefixes": ["10.224.0.0/12", "fd00:224::/48"]},
            "subnets": [{"name": SUBNET, "properties": {
                "addressPrefixes": [SUBNET_PREFIX, "fd00:224::/64"],
                "networkSecurityGroup": security_group.reference(),
                "routeTable": route_table.reference(),
            }}],
        }});
        azure.add_resource_group(RESOURCE_GROUP);
        for (id, body) in
            [(security_group, json!({})), (route_table, json!({})), (azure.node_subnet().root(), network)]
        {
            azure.provision(&id, body).expect("the cluster network is valid");
        }
        azure
    }

    /// A public load balancer that an installer made for outbound traffic alone. Returns its pool.
    pub fn add_outbound_load_balancer(&mut self, name: &str) -> Result<Id, Refusal> {
        let ip = self.network_resource(Kind::PublicIp, &format!("{name}-ip"));
        let load_balancer = self.network_resource(Kind::LoadBalancer, name);
        let pool = load_balancer.child("backendAddressPools", "out");
        let sku = json!({"name": "Standard"});
        self.provision(&ip, json!({"sku": sku, "properties": {"publicIPAllocationMethod": "Static"}}))?;
        let properties = json!({
            "frontendIPConfigurations": [{"name": "out", "properties": {"publicIPAddress": ip.reference()}}],
            "backendAddressPools": [{"name": "out"}],
            "outboundRules": [{"name": "out", "properties": {
                "protocol": "All",
                "frontendIPConfigurations": [load_balancer.child("frontendIPConfigurations", "out").reference()],
                "backendAddressPool": pool.reference(),
            }}],
        });
        self.provision(&load_balancer, json!({"sku": sku, "properties": properties}))?;
        Ok(pool)
    }

    /// A resource in the cluster's resource group, in the subscription that holds the network.
    pub fn network_resource(&self, kind: Kind, name: &str) -> Id {
        let subscription =
            if self.settings.separate_network_tenant { NETWORK_SUBSCRIPTION } else { SUBSCRIPTION };
        Id::in_subscription(subscription, RESOURCE_GROUP, kind, name)
    }

    pub fn node_subnet(&self) -> Id {
        self.network_resource(Kind::VirtualNetwork, VIRTUAL_NETWORK).child("subnets", SUBNET)
    }
}
