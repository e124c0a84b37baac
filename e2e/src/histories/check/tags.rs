//! Checks that the controller does not fight a tag policy. It may send an overruled tag once, since it can
//! learn of the policy only by trying.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{CheckResult, Rule, require};
use crate::json::Json;
use crate::simulator::Id;

#[derive(Default)]
pub struct OverruledTags {
    /// For each resource, the last value sent for each overruled tag. Null stands for its removal.
    sent: BTreeMap<Id, BTreeMap<String, Value>>,
    /// The running controller's writes that changed nothing, with their tags.
    attempts: BTreeSet<(Id, String)>,
}

impl OverruledTags {
    /// Returns whether Azure kept other tags than were sent.
    pub(super) fn note(&mut self, id: &Id, sent: &Value, kept: &Value) -> bool {
        let keys = kept.as_object().into_iter().flatten().filter(|(key, value)| sent[key] != **value);
        let overruled: Vec<_> = keys.map(|(key, _)| (key.clone(), sent[key].clone())).collect();
        let is_any = !overruled.is_empty();
        self.sent.entry(id.clone()).or_default().extend(overruled);
        is_any
    }

    pub(super) fn written_without_effect(&mut self, id: &Id, sent: &Value) -> CheckResult {
        let is_first = self.attempts.insert((id.clone(), sent.to_string()));
        require!(is_first, Rule::TagWritesEnd, "{} is given {sent} in vain again", id.name());
        Ok(())
    }

    /// Allows another attempt after a write that seemed to fail, since that showed the controller nothing.
    pub fn forget_attempts_on(&mut self, id: &Id) {
        self.attempts.retain(|(resource, _)| resource != id);
    }

    pub(super) fn forget_attempts(&mut self) {
        self.attempts.clear();
    }

    /// Gives a resource the tags that it would have without the policy.
    pub fn undo_policy(&self, body: &mut Value) {
        for (key, sent) in Id::at(body, "").and_then(|id| self.sent.get(&id)).into_iter().flatten() {
            match body["tags"].get_mut(key) {
                Some(kept) if !sent.is_null() => *kept = sent.clone(),
                _ => body["tags"].unset(key),
            }
        }
    }
}
