//! Reads one source.

use azure_cloud::{
    arm::{ArmClient, ArmError, ErrorKind, Resource, ResourceId, ResourceType},
    config::CloudConfig,
    network::zones_of_region,
};
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;

use crate::{
    cluster::call,
    context::Context,
    load_balancer::snapshot::{Found, Source},
};

pub async fn read(context: &Context, source: &Source) -> Result<Found, ArmError> {
    let Context { arm, config, .. } = context;
    match source {
        Source::List(id) => arm.list(id, query(config, id)).await.map(Found::Resources),
        Source::One(id) => Ok(Found::Resources(get(arm, config, id).await?.into_iter().collect())),
        Source::Zones => {
            // Each subscription has its own zones, and addresses are made in the network's.
            let subscription = &config.network_subscription_id;
            let provider = format!("/subscriptions/{subscription}/providers/Microsoft.Compute");
            Ok(Found::Zones(zones_of_region(&arm.get_json(&provider.into(), &[]).await?, &config.location)))
        }
        Source::Namespace(name) => {
            match call(Api::<Namespace>::all(context.provider_kube.clone()).get(name)).await {
                Ok(namespace) => Ok(Found::Labels(namespace.metadata.labels.unwrap_or_default())),
                Err(error) => Err(ArmError::new(ErrorKind::Unavailable, error.to_string())),
            }
        }
    }
}

pub async fn get(
    arm: &ArmClient,
    config: &CloudConfig,
    id: &ResourceId,
) -> Result<Option<Resource>, ArmError> {
    arm.get(id, query(config, id)).await
}

/// A stopped instance must not be written, and only its instance view shows that it is stopped.
fn query(config: &CloudConfig, id: &ResourceId) -> &'static [(&'static str, &'static str)] {
    let is_of_instances = id.resource_type() == Some(ResourceType::ScaleSet) && id.is_within(&id.top());
    if is_of_instances && !config.list_vmss_virtual_machines_without_instance_view {
        &[("$expand", "instanceView")]
    } else {
        &[]
    }
}
