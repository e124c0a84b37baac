//! The provider documents, which say what zones a region has.

use serde_json::json;

use crate::simulator::model::refusal::ArmResult;
use crate::simulator::{Refusal, Response};

pub fn document(subscription: &str, namespace: &str) -> ArmResult<Response> {
    let (namespace, regional, zonal) = match namespace {
        "microsoft.compute" => {
            ("Microsoft.Compute", "availabilitySets", ["virtualMachines", "virtualMachineScaleSets"])
        }
        "microsoft.network" => {
            ("Microsoft.Network", "virtualNetworks", ["publicIPAddresses", "publicIPPrefixes"])
        }
        _ => {
            return Err(Refusal::new(
                404,
                "InvalidResourceNamespace",
                format!("The resource namespace '{namespace}' is invalid."),
            ));
        }
    };
    // As in Azure, regions go by display name and zones come in no order.
    let locations = ["West Europe", "West Central US"];
    let mappings = json!([
        {"location": "West Central US", "zones": []},
        {"location": "West Europe", "zones": ["3", "1", "2"]},
    ]);
    let mut types = vec![json!({"resourceType": regional, "locations": locations})];
    types.extend(
        zonal.map(|name| json!({"resourceType": name, "locations": locations, "zoneMappings": mappings})),
    );
    Ok(Response::new(
        200,
        json!({
            "id": format!("/subscriptions/{subscription}/providers/{namespace}"),
            "namespace": namespace,
            "registrationState": "Registered",
            "resourceTypes": types,
        }),
    ))
}
