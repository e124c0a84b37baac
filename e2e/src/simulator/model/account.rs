//! The tenants, subscriptions, credentials and resource names of the simulated account.

use serde_json::{Value, json};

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
pub const RESOURCE_GROUP: &str = "Cluster-RG";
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
        "resourceGroup": RESOURCE_GROUP,
        "location": LOCATION,
        "vmType": "vmss",
        "vnetName": VIRTUAL_NETWORK,
        "subnetName": SUBNET,
        "securityGroupName": SECURITY_GROUP,
        "loadBalancerSku": "standard",
    })
}

/// The resource id of the user-assigned identity.
pub fn managed_identity_id() -> String {
    let scope = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/{RESOURCE_GROUP}");
    format!("{scope}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/cluster")
}

pub(in crate::simulator) const SUBSCRIPTIONS: [(&str, &str); 2] =
    [(SUBSCRIPTION, TENANT), (NETWORK_SUBSCRIPTION, NETWORK_TENANT)];

pub(in crate::simulator) fn tenant_of(subscription: &str) -> Option<&'static str> {
    SUBSCRIPTIONS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(subscription))
        .map(|(_, tenant)| *tenant)
}
