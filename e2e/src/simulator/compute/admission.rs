//! Checks a PUT of a Compute resource. Unlike Network, Compute merges it into the stored document.

use serde_json::Value;

use super::scale_set;
use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::{Azure, Id, Kind};

impl Azure {
    pub(in crate::simulator) fn admit_compute(
        &self,
        id: &Id,
        kind: Kind,
        mut body: Value,
        previous: &Value,
    ) -> ArmResult<Value> {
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
}
