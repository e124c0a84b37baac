//! A machine's instance view, which shows its power state.

use serde_json::{Value, json};

use crate::json::Json;
use crate::simulator::{Azure, Id, Kind};

impl Azure {
    pub(in crate::simulator) fn instance_view(&self, id: &Id) -> Option<Value> {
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
