//! An Azure Policy that modifies the tags of every resource as it is written, by anyone.

use serde_json::{Value, json};

/// The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct TagPolicy {
    added: Vec<(&'static str, &'static str)>,
    rewritten: Vec<(&'static str, &'static str)>,
}

impl TagPolicy {
    /// Adds this tag where it is missing.
    pub fn adding(mut self, key: &'static str, value: &'static str) -> Self {
        self.added.push((key, value));
        self
    }

    /// Replaces the value of this tag where it is present.
    pub fn rewriting(mut self, key: &'static str, value: &'static str) -> Self {
        self.rewritten.push((key, value));
        self
    }

    pub(in crate::simulator) fn apply(&self, body: &mut Value) {
        for (key, value) in &self.added {
            if tag(body, key).is_none() {
                body["tags"][key] = json!(value);
            }
        }
        for (key, value) in &self.rewritten {
            if let Some(present) = tag(body, key) {
                *present = json!(value);
            }
        }
    }
}

fn tag<'a>(body: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    let mut tags = body.get_mut("tags")?.as_object_mut()?.iter_mut();
    tags.find_map(|(name, value)| name.eq_ignore_ascii_case(key).then_some(value))
}
