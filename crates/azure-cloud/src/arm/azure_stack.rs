//! Azure Stack's API version counts failed probes in `numberOfProbes`, and refuses `probeThreshold`.
//!
//! The name is swapped on the wire, so that the rest of the provider knows only the newer one.

use serde_json::Value;

use super::{Body, Resource, ResourceId, ResourceType};

const STACK_KEY: &str = "numberOfProbes";
const CURRENT_KEY: &str = "probeThreshold";

pub(super) fn adapt_request(id: &ResourceId, body: &Value) -> Body {
    let mut body = body.clone();
    rename_in_probes(id, &mut body, CURRENT_KEY, STACK_KEY);
    Body::from(&body)
}

pub(super) fn adapt_reply(id: &ResourceId, resource: &Resource) -> Resource {
    let mut body = resource.body();
    rename_in_probes(id, &mut body, STACK_KEY, CURRENT_KEY);
    resource.with_body(&body)
}

fn rename_in_probes(id: &ResourceId, body: &mut Value, from: &str, to: &str) {
    if id.resource_type() != Some(ResourceType::LoadBalancer) {
        return;
    }
    let probes = body.pointer_mut("/properties/probes").and_then(Value::as_array_mut).into_iter().flatten();
    for properties in probes.filter_map(|probe| probe.get_mut("properties")?.as_object_mut()) {
        if let Some(count) = properties.remove(from) {
            properties.insert(to.into(), count);
        }
    }
}
