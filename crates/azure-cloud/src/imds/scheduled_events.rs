//! Scheduled Events: Azure's notice of what it is about to do to the VMs of a placement group.

use serde::de::Error;
use serde_json::Value;

/// The event types that take a VM away, the most urgent first. A `Freeze` lasts seconds and is not one.
pub(crate) const DISRUPTIONS: [&str; 4] = ["Preempt", "Terminate", "Redeploy", "Reboot"];

/// Enough for an id or a date, which go into the Node's status.
const MAX_FIELD_CHARS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disruption {
    /// `Preempt`, `Terminate`, `Redeploy` or `Reboot`.
    pub kind: &'static str,
    pub id: String,
    /// Empty once it has started.
    pub not_before: String,
}

impl Disruption {
    /// The most urgent one for the VM that the instance document calls `vm`. That is `<set>_<id>` in a
    /// scale set, and not the host name.
    pub(super) fn read(body: &[u8], vm: &str) -> serde_json::Result<Option<Self>> {
        let document: Value = serde_json::from_slice(body)?;
        let events = document["Events"].as_array().ok_or_else(|| Error::missing_field("Events"))?;
        let mut ours = Vec::new();
        for event in events {
            let kind = event["EventType"].as_str().ok_or_else(|| Error::missing_field("EventType"))?;
            let names = event["Resources"].as_array().ok_or_else(|| Error::missing_field("Resources"))?;
            if names.iter().filter_map(Value::as_str).any(|name| name.eq_ignore_ascii_case(vm)) {
                ours.push((kind, event));
            }
        }
        Ok(DISRUPTIONS.into_iter().find_map(|kind| {
            let (_, event) = ours.iter().find(|(found, _)| found.eq_ignore_ascii_case(kind))?;
            let text = |key: &str| {
                let chars = event[key].as_str().unwrap_or_default().chars();
                chars.filter(|c| !c.is_control()).take(MAX_FIELD_CHARS).collect()
            };
            Some(Self { kind, id: text("EventId"), not_before: text("NotBefore") })
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kind_for(vm: &str, events: &[(&str, &[&str])]) -> Option<&'static str> {
        let events: Vec<_> =
            events.iter().map(|(kind, names)| json!({"EventType": kind, "Resources": names})).collect();
        let body = json!({"Events": events}).to_string();
        Disruption::read(body.as_bytes(), vm).unwrap().map(|event| event.kind)
    }

    #[test]
    fn only_the_whole_name_of_this_vm_counts() {
        let events: &[(&str, &[&str])] = &[("Reboot", &["pool_25", "Pool_3"])];
        let kinds = ["pool_2", "pool_25", "pool_3", "pool"].map(|vm| kind_for(vm, events));
        assert_eq!(kinds, [None, Some("Reboot"), Some("Reboot"), None]);
    }

    #[test]
    fn the_most_urgent_event_wins_and_a_freeze_is_none() {
        assert_eq!(kind_for("a", &[("Freeze", &["a"]), ("Novelty", &["a"])]), None);
        assert_eq!(kind_for("a", &[("Reboot", &["a"]), ("Preempt", &["a"])]), Some("Preempt"));
    }

    #[test]
    fn a_malformed_document_is_not_an_empty_one() {
        let incomplete =
            [r#"{"Events": [{"EventType": "Reboot"}]}"#, r#"{"Events": [{"Resources": ["a"]}]}"#];
        for body in ["", "<html>", "{}", "[]", r#"{"Events": null}"#].into_iter().chain(incomplete) {
            assert!(Disruption::read(body.as_bytes(), "a").is_err(), "{body}");
        }
    }
}
