//! The cloud config.

use azure_cloud::arm::ResourceType;
use azure_cloud::config::{LoadedConfig, keys::KEYS};
use e2e::histories::random::Random;
use serde_json::{Value, json};

use crate::hostile::{damage, splice, text, value};
use crate::recorder::{path_of, shape};

fn good() -> Value {
    json!({
        "tenantId": "t", "subscriptionId": "s", "aadClientId": "c", "aadClientSecret": "secret",
        "resourceGroup": "g", "location": "westeurope", "vnetName": "vnet", "subnetName": "nodes",
        "securityGroupName": "nsg", "routeTableName": "routes", "tags": "a=b", "tagsMap": {"c": "d"},
        "loadBalancerBackendPoolConfigurationType": "nodeIP",
        "multipleStandardLoadBalancerConfigurations": [
            {"name": "kubernetes", "primaryVMSet": "pool"},
            {"name": "edge", "primaryVMSet": "edge", "nodeSelector": {"matchLabels": {"role": "edge"}}},
        ],
    })
}

/// Returns whether it was accepted.
async fn check(document: &str) -> bool {
    let Ok(loaded) = LoadedConfig::from_bytes(document.as_bytes(), &|_| None) else { return false };
    assert!(!loaded.effective().is_empty());
    let cloud = &loaded.cloud;
    let entries = cloud.load_balancer.entries.iter().map(|entry| &entry.name);
    let names = [
        &cloud.subscription_id,
        &cloud.network_subscription_id,
        &cloud.resource_group,
        &cloud.vnet_name,
        &cloud.vnet_resource_group,
        &cloud.subnet_name,
        &cloud.security_group_name,
        &cloud.security_group_resource_group,
        &cloud.route_table_name,
        &cloud.route_table_resource_group,
        &cloud.private_link_service_resource_group,
        &cloud.primary_availability_set_name,
        &cloud.primary_scale_set_name,
        &cloud.load_balancer.resource_group,
    ];
    let odd = names.into_iter().chain(entries).chain(&cloud.load_balancer.name);
    for name in odd.filter(|name| !name.chars().all(|letter| letter.is_ascii_alphanumeric())) {
        if let Some(path) = path_of(&ResourceType::LoadBalancer.id("s", name, name)).await {
            assert_eq!(shape(&path), "loadbalancers*", "{name:?} in {document}");
        }
    }
    true
}

#[tokio::test]
async fn any_value_of_any_key_is_refused_or_harmless() {
    let (mut random, mut accepted) = (Random::new(3), 0);
    for key in KEYS.iter().cycle().take(KEYS.len() * 40) {
        let mut config = good();
        config[key.name] = if random.percent(50) { value(&mut random) } else { text(&mut random).into() };
        accepted += usize::from(check(&config.to_string()).await);
    }
    assert!(accepted > KEYS.len(), "only {accepted} were accepted");
}

#[tokio::test]
async fn a_damaged_file_is_refused_or_harmless() {
    let (mut random, mut accepted) = (Random::new(4), 0);
    let yaml = serde_saphyr::to_string(&good()).unwrap();
    for _ in 0..1000 {
        let mut config = good();
        damage(&mut random, &mut config);
        for document in
            [config.to_string(), splice(&mut random, &good().to_string()), splice(&mut random, &yaml)]
        {
            accepted += usize::from(check(&document).await);
        }
    }
    assert!(accepted > 100, "only {accepted} were accepted");
}
