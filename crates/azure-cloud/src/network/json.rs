//! Reading and merging ARM's JSON, where a missing field and `null` mean the same.

use std::net::IpAddr;

use azure_mgmt_network::models;
use serde::Serialize;
use serde_json::Value;

use crate::{arm::ResourceId, config::Sku, tags::Tags};

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn is(value: &Value, word: &str) -> bool {
    text(value).eq_ignore_ascii_case(word)
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn items_mut<'a>(value: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

pub fn texts<C: FromIterator<String>>(value: &Value) -> C {
    items(value).iter().map(|item| text(item).to_owned()).collect()
}

pub fn number<N: TryFrom<u64>>(value: &Value) -> Option<N> {
    value.as_u64()?.try_into().ok()
}

pub fn address(value: &Value) -> Option<IpAddr> {
    value.as_str()?.parse().ok()
}

/// The id in a reference to another resource, `{"id": ...}`.
pub fn referenced_id(value: &Value) -> Option<ResourceId> {
    value["id"].as_str().map(ResourceId::from)
}

pub fn referenced_ids(value: &Value) -> impl Iterator<Item = ResourceId> {
    items(value).iter().filter_map(referenced_id)
}

pub fn tags(resource: &Value) -> Tags {
    resource["tags"].as_object().into_iter().flatten().map(|(key, value)| (key, text(value))).collect()
}

/// A resource that names no SKU is Basic.
pub fn sku(resource: &Value) -> Sku {
    if is(&resource["sku"]["name"], "Basic") || resource["sku"].is_null() {
        Sku::Basic
    } else {
        Sku::Standard
    }
}

pub fn reference(id: &ResourceId) -> models::SubResource {
    models::SubResource { id: Some(id.to_string()) }
}

/// An ARM model as JSON.
pub fn of(model: impl Serialize) -> Value {
    serde_json::to_value(model).expect("ARM models have only text keys")
}

/// The object under `key`, made if it is missing. Unlike indexing, it cannot panic on odd JSON.
pub fn object<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if !parent.is_object() {
        *parent = Value::Object(Default::default());
    }
    if !parent[key].is_object() {
        parent[key] = Value::Object(Default::default());
    }
    &mut parent[key]
}

/// Takes the list under `key` out of `parent`, to be changed and put back.
pub fn take_items(parent: &mut Value, key: &str) -> Vec<Value> {
    match parent.get_mut(key).map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

pub fn remove(parent: &mut Value, key: &str) {
    if let Some(fields) = parent.as_object_mut() {
        fields.remove(key);
    }
}

/// Makes the `owned` properties of `target` those of `model`, and leaves the others alone.
pub fn replace_properties(target: &mut Value, model: &Value, owned: &[&str]) {
    let properties = object(target, "properties");
    for key in owned {
        match &model["properties"][key] {
            Value::Null => remove(properties, key),
            value => properties[key] = value.clone(),
        }
    }
}

pub fn set_tags(body: &mut Value, tags: Option<&Tags>) {
    if let Some(tags) = tags {
        *object(body, "tags") = of(tags);
    }
}
