//! Reverts, in our copy of a resource, what a failed write changed.
//!
//! Azure need not roll a failed write back, so a resource in state `Failed` can show settings that never
//! applied. Echoed in the next write, they would make that one fail too.

use std::collections::HashMap;

use serde_json::Value;

use super::Resource;

#[derive(Clone, Debug)]
enum Part {
    Tags,
    Property(String),
    /// A collection in the properties, and a name in it, in lower case.
    Child(String, String),
}

/// The earlier value of each part that a write changed. `null` is a part that it added.
#[derive(Clone, Debug, Default)]
pub struct Undo(Vec<(Part, Value)>);

fn name_of(child: &Value) -> Option<String> {
    child["name"].as_str().map(str::to_lowercase)
}

/// `None` for a value that is no list of named children.
fn children(value: &Value) -> Option<HashMap<String, &Value>> {
    let items = if value.is_null() { &[][..] } else { value.as_array()? };
    items.iter().map(|child| Some((name_of(child)?, child))).collect()
}

impl Undo {
    /// Adds the differences between a resource and the body that was sent to replace it.
    pub fn note(&mut self, before: &Resource, sent: &Value) {
        let before = before.body();
        let mut parts = Vec::new();
        if before["tags"] != sent["tags"] {
            parts.push((Part::Tags, before["tags"].clone()));
        }
        let (before, sent) = (&before["properties"], &sent["properties"]);
        let keys_of = |properties| Value::as_object(properties).into_iter().flat_map(|object| object.keys());
        let added_keys = keys_of(sent).filter(|key| before.get(key).is_none());
        for key in keys_of(before).chain(added_keys).filter(|key| before[key] != sent[key]) {
            match children(&before[key]).zip(children(&sent[key])) {
                Some((old, new)) => {
                    let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
                    for name in names.filter(|name| old.get(*name) != new.get(*name)) {
                        parts.push((
                            Part::Child(key.clone(), name.clone()),
                            old.get(name).copied().cloned().unwrap_or_default(),
                        ));
                    }
                }
                None => parts.push((Part::Property(key.clone()), before[key].clone())),
            }
        }
        // The oldest value is put back last.
        self.0.splice(..0, parts);
    }

    /// The resource with those parts as they were. All else, its ETag and state too, is as Azure has it.
    pub fn apply(&self, resource: &Resource) -> Resource {
        let mut body = resource.body();
        if !body["properties"].is_object() {
            return resource.clone();
        }
        for (part, value) in &self.0 {
            match part {
                Part::Tags => body["tags"] = value.clone(),
                Part::Property(key) => body["properties"][key] = value.clone(),
                Part::Child(key, name) => {
                    let existing = body["properties"][key].take();
                    let mut items = if let Value::Array(items) = existing { items } else { Vec::new() };
                    let position = items.iter().position(|child| name_of(child).as_ref() == Some(name));
                    let place = position.map_or(items.len()..items.len(), |at| at..at + 1);
                    items.splice(place, Some(value.clone()).filter(|value| !value.is_null()));
                    body["properties"][key] = items.into();
                }
            }
        }
        resource.with_body(&body)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_write_changed_is_put_back() {
        let resource =
            |properties| Resource::from_json(&json!({"id": "/a", "properties": properties})).unwrap();
        let before = resource(
            json!({"rules": [{"name": "edited", "port": 1}, {"name": "dropped"}, {"name": "theirs", "port": 1}]}),
        );
        let sent = json!({"properties": {"label": "new", "rules": [{"name": "edited", "port": 2}, {"name": "theirs", "port": 1}, {"name": "added"}]}});
        let after = resource(
            json!({"label": "new", "other": 1, "rules": [{"name": "EDITED", "port": 2}, {"name": "theirs", "port": 9}, {"name": "added"}]}),
        );

        let mut undo = Undo::default();
        undo.note(&before, &sent);
        assert_eq!(
            undo.apply(&after).body()["properties"],
            json!({"label": null, "other": 1, "rules": [{"name": "edited", "port": 1}, {"name": "theirs", "port": 9}, {"name": "dropped"}]})
        );
    }
}
