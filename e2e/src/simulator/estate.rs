//! The names of the simulated account, and the network that an installer would have made.

use serde_json::{Value, json};

use super::{Azure, Id, Kind, Refusal, Settings};

pub const TENANT: &str = "11111111-1111-4111-8111-111111111111";
pub const SUBSCRIPTION: &str = "22222222-aaaa-4222-8222-222222222222";
pub const NETWORK_TENANT: &str = "55555555-5555-4555-8555-555555555555";
pub const NETWORK_SUBSCRIPTION: &str = "66666666-bbbb-4666-8666-666666666666";
pub const AUDIENCE: &str = "https://management.core.simulated.invalid/";
pub const CLIENT_ID: &str = "33333333-3333-4333-8333-333333333333";
/// Has characters that a form must escape.
pub const CLIENT_SECRET: &str = "Hunter2-sesame +/=";
pub const MANAGED_IDENTITY_CLIENT_ID: &str = "44444444-4444-4444-8444-444444444444";
pub const LOCATION: &str = "westeurope";
pub const ZONES: [&str; 3] = ["1", "2", "3"];
/// In mixed case, to catch ids that are compared exactly.
pub const GROUP: &str = "Cluster-RG";
pub const VIRTUAL_NETWORK: &str = "vnet";
pub const SUBNET: &str = "nodes";
pub const SUBNET_PREFIX: &str = "10.224.0.0/16";
pub const SECURITY_GROUP: &str = "nsg";
pub const ROUTE_TABLE: &str = "routes";

/// The keys of an `azure.json` that name this account and its network.
pub fn cloud_config() -> Value {
    json!({
        "tenantId": TENANT,
        "subscriptionId": SUBSCRIPTION,
        "aadClientId": CLIENT_ID,
        "aadClientSecret": CLIENT_SECRET,
        "resourceGroup": GROUP,
        "location": LOCATION,
        "vmType": "vmss",
        "vnetName": VIRTUAL_NETWORK,
        "subnetName": SUBNET,
        "securityGroupName": SECURITY_GROUP,
        "loadBalancerSku": "standard",
    })
}

/// A resource in the cluster's group.
pub fn cluster_resource(kind: Kind, name: &str) -> Id {
    Id::new(GROUP, kind, name)
}

/// The resource id of the user-assigned identity.
pub fn managed_identity_id() -> String {
    let scope = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}");
    format!("{scope}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/cluster")
}

pub(super) const SUBSCRIPTIONS: [(&str, &str); 2] =
    [(SUBSCRIPTION, TENANT), (NETWORK_SUBSCRIPTION, NETWORK_TENANT)];

pub(super) fn tenant_of(subscription: &str) -> Option<&'static str> {
    SUBSCRIPTIONS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(subscription))
        .map(|(_, tenant)| *tenant)
}

impl Azure {
    /// One group with a dual-stack subnet, its NSG and its route table.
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
        azure.add_group(GROUP);
        for (id, body) in
            [(security_group, json!({})), (route_table, json!({})), (azure.node_subnet().root(), network)]
        {
            azure.provision(&id, body).expect("the cluster network is valid");
        }
        azure
    }

    /// A public load balancer that an installer made for outbound traffic alone. Returns its pool.
    pub fn add_outbound_balancer(&mut self, name: &str) -> Result<Id, Refusal> {
        let ip = self.network_resource(Kind::PublicIp, &format!("{name}-ip"));
        let balancer = self.network_resource(Kind::LoadBalancer, name);
        let pool = balancer.child("backendAddressPools", "out");
        let sku = json!({"name": "Standard"});
        self.provision(&ip, json!({"sku": sku, "properties": {"publicIPAllocationMethod": "Static"}}))?;
        let properties = json!({
            "frontendIPConfigurations": [{"name": "out", "properties": {"publicIPAddress": ip.reference()}}],
            "backendAddressPools": [{"name": "out"}],
            "outboundRules": [{"name": "out", "properties": {
                "protocol": "All",
                "frontendIPConfigurations": [balancer.child("frontendIPConfigurations", "out").reference()],
                "backendAddressPool": pool.reference(),
            }}],
        });
        self.provision(&balancer, json!({"sku": sku, "properties": properties}))?;
        Ok(pool)
    }

    /// A resource in the cluster's group, in the subscription that holds the network.
    pub fn network_resource(&self, kind: Kind, name: &str) -> Id {
        let subscription =
            if self.settings.separate_network_tenant { NETWORK_SUBSCRIPTION } else { SUBSCRIPTION };
        Id::in_subscription(subscription, GROUP, kind, name)
    }

    pub fn node_subnet(&self) -> Id {
        self.network_resource(Kind::VirtualNetwork, VIRTUAL_NETWORK).child("subnets", SUBNET)
    }
}
