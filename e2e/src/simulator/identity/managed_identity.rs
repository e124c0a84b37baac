//! IMDS's token endpoint. Unlike Entra ID, it sends numbers as strings.

use serde_json::json;

use super::tokens::oauth_error;
use crate::simulator::{
    Azure, CredentialKind, MANAGED_IDENTITY_CLIENT_ID, Request, Response, TENANT, managed_identity_id,
};

impl Azure {
    pub(in crate::simulator) fn managed_identity_token(&mut self, request: &Request) -> Response {
        let Some(resource) = request.parameter("resource") else {
            return oauth_error(400, "invalid_request", "The parameter `resource` is missing.");
        };
        let credential = match ["client_id", "msi_res_id", "object_id"].map(|name| request.parameter(name)) {
            [None, None, None] => CredentialKind::SystemIdentity,
            [Some(MANAGED_IDENTITY_CLIENT_ID), None, None] => CredentialKind::IdentityByClientId,
            [None, Some(id), None] if id.eq_ignore_ascii_case(&managed_identity_id()) => {
                CredentialKind::IdentityByResourceId
            }
            _ => return oauth_error(400, "invalid_request", "Identity not found"),
        };
        let (issued, lifetime) = (self.settings.epoch + self.now, self.settings.token_lifetime);
        let body = json!({
            "access_token": self.issue_token(credential, TENANT, resource),
            "refresh_token": "",
            "expires_in": lifetime.as_secs().to_string(),
            "expires_on": (issued + lifetime).as_secs().to_string(),
            "not_before": issued.as_secs().to_string(),
            "resource": resource,
            "token_type": "Bearer",
        });
        Response::new(200, body)
    }
}
