//! Helpers for editing a resource's ARM JSON.

use azure_cloud::arm::{Resource, ResourceId};
use serde_json::{Value, json};

/// The resource as Azure would return it after a successful write of `body`.
pub(super) fn as_written(id: &ResourceId, mut body: Value, version: usize) -> Resource {
    let state = json!({"provisioningState": "Succeeded"});
    json_patch::merge(
        &mut body,
        &json!({"id": id, "etag": format!("planned-{version}"), "properties": state}),
    );
    Resource::from_json(&body).expect("it has an id")
}

/// The items of a child collection, such as `backendAddressPools`.
pub(super) fn children<'v>(body: &'v mut Value, collection: &str) -> &'v mut [Value] {
    let list = body.get_mut("properties").and_then(|properties| properties.get_mut(collection));
    list.and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}
