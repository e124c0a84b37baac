//! Checks that every kind of document shares: names, tags, children, enums and ranges.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::state::outline::BACK_REFERENCES;
use crate::simulator::{Id, Refusal, ZONES};

/// Gives a resource or child its identity, and drops whatever the server owns.
pub fn normalise(id: &Id, body: &mut Value) -> ArmResult {
    require!(
        is_valid_name(id.name()),
        "InvalidResourceName",
        "Resource name {} is invalid. The name can be up to 80 characters long. It must begin with a word \
         character, and it must end with a word character or with '_'.",
        id.name()
    );
    body.fill(json!({"properties": {}}));
    require!(body["properties"].is_object(), "InvalidRequestFormat", "Cannot parse the request for {id}.");
    body.merge(json!({"id": id.as_str(), "name": id.name(), "type": id.arm_type()}));
    body.unset("etag");
    body["properties"].unset("provisioningState");
    body["properties"].unset("inboundNatRulesPortMapping");
    for (.., field) in BACK_REFERENCES.iter().filter(|(target, ..)| id.is_in(target)) {
        body["properties"].unset(field);
    }
    Ok(())
}

/// Normalises each child in a collection. A collection that is left out becomes empty.
pub fn normalise_children(id: &Id, body: &mut Value, collection: &str) -> ArmResult {
    let children = &mut body["properties"][collection];
    children.fill(json!([]));
    require!(children.is_array(), "InvalidRequestFormat", "Cannot parse {collection} of {id}.");
    let mut seen = BTreeSet::new();
    for child in children.items_mut("") {
        let name = child.text("/name").to_owned();
        require!(
            is_valid_name(&name),
            "InvalidResourceName",
            "Resource name {name} in {collection} of {id} is invalid."
        );
        let child_id = id.child(collection, &name);
        normalise(&child_id, child)?;
        require!(
            seen.insert(child_id),
            "DuplicateResourceName",
            "Resource {id} has two child resources with the same name ({name})."
        );
    }
    Ok(())
}

/// The id that [`normalise`] gave.
pub fn id_of(normalised: &Value) -> Id {
    Id::at(normalised, "").expect("normalised documents have ids")
}

/// Replaces the child of the same name, or appends it.
pub fn upsert_child(parent: &mut Value, collection: &str, child: Value) {
    if let Value::Array(children) = &mut parent["properties"][collection] {
        match children.iter_mut().find(|other| id_of(other) == id_of(&child)) {
            Some(slot) => *slot = child,
            None => children.push(child),
        }
    }
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= 80
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

pub fn check_tags(body: &Value, limit: usize) -> ArmResult {
    require!(
        body["tags"].is_object() || !body.has("/tags"),
        "InvalidRequestContent",
        "Cannot parse the tags."
    );
    let Some(tags) = body["tags"].as_object() else { return Ok(()) };
    require!(tags.len() <= limit, "InvalidTag", "Too many tags: a resource can have {limit}.");
    let mut seen = BTreeSet::new();
    for (key, value) in tags {
        let fits = key.len() <= 512 && value.as_str().is_some_and(|value| value.len() <= 256);
        require!(fits, "InvalidTag", "Tag '{key}' is too long, or its value is not a string.");
        require!(seen.insert(key.to_lowercase()), "DuplicateTagKey", "Tag '{key}' is given twice.");
    }
    Ok(())
}

/// Accepts a property in any case and stores Azure's spelling.
pub fn one_of(item: &mut Value, property: &str, allowed: &[&'static str]) -> ArmResult<&'static str> {
    let given = item["properties"][property].text("").to_owned();
    let Some(spelling) = allowed.iter().find(|value| value.eq_ignore_ascii_case(&given)) else {
        let id = id_of(item);
        return Err(Refusal::invalid(
            "InvalidRequestFormat",
            format!("{id} has invalid {property} '{given}'. Allowed values: {allowed:?}."),
        ));
    };
    item["properties"][property] = json!(spelling);
    Ok(spelling)
}

pub fn in_range(item: &Value, property: &str, range: RangeInclusive<i64>) -> ArmResult<i64> {
    let given = &item["properties"][property];
    given.as_i64().filter(|number| range.contains(number)).ok_or_else(|| {
        Refusal::invalid(
            "ValueOutOfRange",
            format!("{} has invalid {property} {given}. The allowed range is {range:?}.", id_of(item)),
        )
    })
}

pub fn is_standard(body: &Value) -> bool {
    body.text("/sku/name").eq_ignore_ascii_case("Standard")
}

/// Zones in a fixed order, since their order has no meaning.
pub fn zones(body: &Value) -> BTreeSet<&str> {
    body.items("/zones").iter().map(|zone| zone.text("")).collect()
}

pub fn check_zones(body: &Value) -> ArmResult {
    for zone in zones(body) {
        require!(
            ZONES.contains(&zone),
            "InvalidAvailabilityZone",
            "The zone '{zone}' for resource {} is not supported.",
            id_of(body)
        );
    }
    Ok(())
}
