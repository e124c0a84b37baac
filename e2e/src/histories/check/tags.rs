//! A policy may overrule tags. A controller finds that out by trying, and must then let it be.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Rule, Verdict, require};
use crate::json::Json;
use crate::simulator::Id;

#[derive(Default)]
pub struct OverruledTags {
    /// What was last sent in vain for each key. Null stands for its removal.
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

    pub(super) fn written_in_vain(&mut self, id: &Id, sent: &Value) -> Verdict {
        let is_first = self.attempts.insert((id.clone(), sent.to_string()));
        require!(is_first, Rule::TagWritesEnd, "{} is given {sent} in vain again", id.name());
        Ok(())
    }

    /// A write that seems to have failed teaches the controller nothing.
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
