//! Azure Stack's API version counts failed probes in `numberOfProbes`, and refuses `probeThreshold`.
//!
//! The name is swapped on the wire, so that the rest of the provider knows only the newer one.

use serde_json::Value;

use super::{ResourceId, ResourceType};

const OLD: &str = "numberOfProbes";
const NEW: &str = "probeThreshold";

pub(super) fn adapt_request(id: &ResourceId, body: &mut Value) {
    rename_in_probes(id, body, NEW, OLD);
}

/// `body` is one resource or a page of them.
pub(super) fn adapt_reply(id: &ResourceId, body: &mut Value) {
    match body.get_mut("value").and_then(Value::as_array_mut) {
        Some(page) => page.iter_mut().for_each(|item| rename_in_probes(id, item, OLD, NEW)),
        None => rename_in_probes(id, body, OLD, NEW),
    }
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
