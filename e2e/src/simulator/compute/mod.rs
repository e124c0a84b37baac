//! What Microsoft.Compute accepts. Unlike Network, it merges a PUT into what it holds.

mod instances;
mod machines;
pub(super) mod quota;
mod scale_set;
mod spec;

use serde_json::{Value, json};

use super::refusal::{Outcome, require};
use super::{Azure, Id, Kind};
use crate::json::Json;
pub use machines::Machine;
pub(super) use machines::NICS;
pub use spec::{MachineKind, MachineSpec};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Power {
    Running,
    Stopping,
    Stopped,
    Deallocating,
    Deallocated,
}

impl Azure {
    pub(super) fn admit_compute(
        &self,
        id: &Id,
        kind: Kind,
        mut body: Value,
        previous: &Value,
    ) -> Outcome<Value> {
        body["properties"].unset("instanceView");
        if kind == Kind::Instance {
            if previous.is_null() {
                return Err(self.not_found(id));
            }
            body.unset("name");
        }
        let mut merged = previous.clone();
        if body.has("/tags") {
            merged.unset("tags");
        }
        merged.merge(body);
        for nic in scale_set::nic_configurations(&merged) {
            let configurations = nic.items("/properties/ipConfigurations");
            let complete = !configurations.is_empty()
                && configurations.iter().all(|item| item.has("/name") && item.has("/properties/subnet"));
            require!(
                complete,
                "InvalidParameter",
                "Each IP configuration of {id} needs a name and a subnet."
            );
            self.check_joined_pools(id, configurations)?;
        }
        let is_flexible = merged.text("/properties/orchestrationMode") == "Flexible";
        let profile = merged.pointer("/properties/virtualMachineProfile/networkProfile");
        require!(
            !is_flexible || profile.is_none_or(|profile| profile.has("/networkApiVersion")),
            "InvalidParameter",
            "The network profile of {id} needs a networkApiVersion."
        );
        Ok(merged)
    }

    pub(super) fn instance_view(&self, id: &Id) -> Option<Value> {
        let record =
            self.store.record(id).filter(|record| matches!(record.kind, Kind::Vm | Kind::Instance))?;
        let status = |kind: &str, value: String| {
            let code = format!("{kind}/{}", value.to_lowercase());
            json!({"code": code, "level": "Info", "displayStatus": value})
        };
        Some(json!({
            "computerName": record.body.text("/properties/osProfile/computerName"),
            "platformFaultDomain": record.body.number("/properties/platformFaultDomain").unwrap_or(0),
            "platformUpdateDomain": 0,
            "statuses": [
                status("ProvisioningState", format!("{:?}", record.state)),
                status("PowerState", format!("{:?}", record.power)),
            ],
        }))
    }
}
