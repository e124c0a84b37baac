//! Scheduled Events. As in one placement group, every machine sees the events of all.

use serde_json::{Value, json};

use crate::simulator::Azure;

impl Azure {
    /// `kind` is an `EventType`, and `machines` are the names that the instance documents give.
    pub fn schedule_event(&mut self, kind: &str, machines: &[&str]) {
        let event = json!({
            "EventId": self.next_guid(),
            "EventStatus": "Scheduled",
            "EventType": kind,
            "ResourceType": "VirtualMachine",
            "Resources": machines,
            "NotBefore": "Mon, 02 Mar 2026 09:15:00 GMT",
            "Description": "",
            "EventSource": "Platform",
            "DurationInSeconds": -1,
        });
        self.scheduled_events.push(event);
        self.events_incarnation += 1;
    }

    /// An event that is over, or called off, just disappears.
    pub fn end_events(&mut self, kind: &str) {
        self.scheduled_events.retain(|event| event["EventType"] != kind);
        self.events_incarnation += 1;
    }

    pub(in crate::simulator) fn scheduled_events_document(&self) -> Value {
        json!({"DocumentIncarnation": self.events_incarnation, "Events": self.scheduled_events})
    }
}
