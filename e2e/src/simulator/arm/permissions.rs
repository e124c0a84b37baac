//! The list of what the caller may do. It is only reported: a [`crate::simulator::Fault`] refuses a call.

use serde_json::json;

use crate::simulator::model::refusal::ArmResult;
use crate::simulator::{Azure, Request, Response};

const SUFFIX: &str = "/providers/microsoft.authorization/permissions";

impl Azure {
    /// `scope` is the id of a subscription, group or resource.
    pub fn assign_role(&mut self, scope: &str, actions: &[&str], not_actions: &[&str]) {
        let role =
            json!({"actions": actions, "notActions": not_actions, "dataActions": [], "notDataActions": []});
        self.roles.entry(scope.to_lowercase()).or_default().push(role);
    }

    /// Inherited roles included.
    pub(in crate::simulator) fn list_permissions(
        &self,
        resource_group: &str,
        request: &Request,
    ) -> ArmResult<Response> {
        self.require_resource_group(resource_group)?;
        if self.roles.is_empty() {
            return Ok(Response::new(200, json!({"value": [{"actions": ["*"], "notActions": []}]})));
        }
        let asked = format!("{}/", request.path.to_lowercase().trim_end_matches(SUFFIX));
        let applying = self.roles.iter().filter(|(scope, _)| asked.starts_with(&format!("{scope}/")));
        let roles: Vec<_> = applying.flat_map(|(_, roles)| roles).collect();
        Ok(Response::new(200, json!({"value": roles})))
    }
}
