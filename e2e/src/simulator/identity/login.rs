//! The token endpoints of Entra ID and AD FS.

use std::collections::BTreeMap;

use serde_json::json;

use super::tokens::oauth_error;
use crate::simulator::{
    Azure, AzureService, CLIENT_ID, CredentialKind, Effect, NETWORK_TENANT, Request, Response, TENANT,
};

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

struct Form(BTreeMap<String, String>);

impl Form {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

impl Azure {
    pub(super) fn sign_in(&mut self, authority: &str, request: &Request) -> Response {
        if let Some(Effect::Refuse(refusal)) = self.take_fault(AzureService::Login, request) {
            return oauth_error(refusal.status, "temporarily_unavailable", &refusal.message);
        }
        let endpoint = match authority {
            TENANT | NETWORK_TENANT => format!("/{authority}/oauth2/v2.0/token"),
            "adfs" => "/adfs/oauth2/token".to_owned(),
            _ => return oauth_error(400, "invalid_request", "AADSTS90002: There is no such tenant."),
        };
        if request.path != endpoint {
            return oauth_error(404, "invalid_request", &format!("The token endpoint is {endpoint}."));
        }
        let form = Form(url::form_urlencoded::parse(&request.body).into_owned().collect());
        if form.get("grant_type") != Some("client_credentials") {
            return oauth_error(400, "unsupported_grant_type", "AADSTS70003: Unknown grant type.");
        }
        if form.get("client_id") != Some(CLIENT_ID) {
            return oauth_error(400, "unauthorized_client", "AADSTS700016: There is no such application.");
        }
        let scope = form.get("scope").and_then(|scope| scope.strip_suffix("/.default"));
        let Some(audience) = scope.or(form.get("resource").filter(|_| authority == "adfs")) else {
            return oauth_error(400, "invalid_scope", "AADSTS1002012: The scope must end in /.default.");
        };
        match self.check_credential(&form, &format!("{}{endpoint}", self.settings.origin)) {
            Ok(credential) => {
                let lifetime = self.settings.token_lifetime.as_secs();
                let token = self.issue_token(credential, authority, audience);
                let mut body = json!({"token_type": "Bearer", "expires_in": lifetime, "access_token": token});
                if authority != "adfs" {
                    body["ext_expires_in"] = json!(lifetime);
                }
                Response::new(200, body)
            }
            Err(reason) => oauth_error(401, "invalid_client", reason),
        }
    }

    fn check_credential(&self, form: &Form, endpoint: &str) -> Result<CredentialKind, &'static str> {
        match (form.get("client_secret"), form.get("client_assertion")) {
            (Some(secret), None) if secret == self.application.secret => Ok(CredentialKind::Secret),
            (Some(_), None) => Err("AADSTS7000215: The client secret is wrong."),
            (None, Some(assertion)) if form.get("client_assertion_type") == Some(ASSERTION_TYPE) => {
                self.application.check_assertion(assertion, endpoint, self.settings.epoch + self.now)
            }
            _ => Err("AADSTS7000218: Send either a client secret or a typed client assertion."),
        }
    }
}
