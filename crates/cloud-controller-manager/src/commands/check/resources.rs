//! Whether the resources that the config names exist, and can be read.

use azure_cloud::{
    arm::{ArmClient, ErrorKind, ResourceId, ResourceType},
    config::{CloudConfig, PoolType, Sku},
};
use futures::future::join_all;

use super::{
    finding::{Finding, Verdict, Verdict::*},
    places::Places,
};
use crate::flags::{Controller, Flags};

const AREA: &str = "resource";

struct Named {
    what: &'static str,
    /// The config keys that lead to it.
    keys: &'static str,
    id: Option<ResourceId>,
    /// If it is unnamed or cannot be read.
    gravity: Verdict,
}

pub async fn check(arm: &ArmClient, config: &CloudConfig, flags: &Flags) -> Vec<Finding> {
    join_all(named(config, flags).into_iter().map(|named| look_up(arm, named))).await
}

fn named(config: &CloudConfig, flags: &Flags) -> Vec<Named> {
    let (places, balancer, mut all) = (Places::of(config), &config.load_balancer, Vec::new());
    let mut add = |what, keys, id, gravity| all.push(Named { what, keys, id, gravity });
    // The controllers read what is in the group, and never the group itself.
    add("resource group", "subscriptionId and resourceGroup", Some(places.machine_group), Warning);
    if flags.runs(Controller::LoadBalancers) {
        let list =
            ResourceType::LoadBalancer.in_group(&config.network_subscription_id, &balancer.resource_group);
        add("load balancers", "loadBalancerResourceGroup", Some(list), Failed);
        add(
            "security group",
            "securityGroupName and securityGroupResourceGroup",
            places.security_group,
            Failed,
        );
        // Only internal Services read the subnet, but a pool of addresses names the network.
        let lacks_network = balancer.pool_type == PoolType::NodeIp && places.virtual_network.is_none();
        let gravity = if lacks_network { Failed } else { Warning };
        add("subnet", "vnetName, subnetName and vnetResourceGroup", places.subnet, gravity);
        if balancer.sku == Sku::Standard && balancer.extended_location.is_none() && !config.azure_stack {
            let provider =
                format!("/subscriptions/{}/providers/Microsoft.Compute", config.network_subscription_id);
            add(
                "the region's zones",
                "subscriptionId or networkResourceSubscriptionID",
                Some(provider.into()),
                Failed,
            );
        }
        for (keys, id) in [
            ("primaryScaleSetName", places.primary_scale_set),
            ("primaryAvailabilitySetName", places.primary_availability_set),
        ] {
            if id.is_some() && balancer.sku == Sku::Basic {
                add("primary VM set", keys, id, Warning);
            }
        }
    }
    if flags.runs(Controller::Routes) {
        add("route table", "routeTableName and routeTableResourceGroup", places.route_table, Failed);
    }
    all
}

async fn look_up(arm: &ArmClient, Named { what, keys, id, gravity }: Named) -> Finding {
    let Some(id) = id else {
        return Finding::passed(AREA, what).but(
            gravity,
            "the config does not name it",
            format!("Set {keys}"),
        );
    };
    let finding = Finding::passed(AREA, format!("{what} {id}"));
    let Err(error) = arm.get_json(&id, &[]).await else { return finding };
    match error.kind {
        ErrorKind::NotFound if id.resource_type() == Some(ResourceType::RouteTable) => finding.but(
            Warning,
            "it does not exist, and will be created",
            format!("Associate it with the subnet afterwards, or correct {keys}"),
        ),
        ErrorKind::NotFound | ErrorKind::ScopeNotFound => {
            finding.but(Failed, error, format!("Create it, or correct {keys}"))
        }
        ErrorKind::Denied => finding.but(
            gravity,
            error,
            format!("Give the identity a role that may read it, or correct {keys}. A new role can take minutes to apply"),
        ),
        _ => finding.but(Failed, error, format!("Try again; if it lasts, check the way to ARM, and {keys}")),
    }
}
