//! A Node's `NetworkUnavailable` condition, which says whether its pods have routes.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::api::Patch;
use serde_json::{Value, json};

/// The states of the `NetworkUnavailable` condition that the provider writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RouteCondition {
    Pending,
    Created,
    Failed,
}

impl RouteCondition {
    /// The condition's status and reason.
    pub fn condition(self) -> (&'static str, &'static str) {
        match self {
            Self::Pending => ("True", "NodeInitialization"),
            Self::Created => ("False", "RouteCreated"),
            Self::Failed => ("True", "NoRouteCreated"),
        }
    }

    /// A patch for the status of the Node with this UID, whose condition has `status_now`.
    pub fn patch(self, uid: &str, status_now: Option<&str>) -> Patch<Value> {
        let ((status, reason), now) = (self.condition(), Time(Timestamp::now()));
        let message = match self {
            Self::Pending => "Waiting for cloud routes",
            Self::Created => "RouteController created a route",
            Self::Failed => "RouteController failed to create a route",
        };
        let mut condition = json!({
            "type": "NetworkUnavailable", "status": status, "reason": reason, "message": message, "lastHeartbeatTime": now,
        });
        if status_now != Some(status) {
            condition["lastTransitionTime"] = json!(now);
        }
        Patch::Strategic(json!({"metadata": {"uid": uid}, "status": {"conditions": [condition]}}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_reason_alone_is_no_transition() {
        let has_transition = |status_now| match RouteCondition::Created.patch("uid", status_now) {
            Patch::Strategic(patch) => patch["status"]["conditions"][0].get("lastTransitionTime").is_some(),
            other => panic!("{other:?} would replace the other conditions"),
        };
        assert_eq!([None, Some("True"), Some("False")].map(has_transition), [true, true, false]);
    }
}
