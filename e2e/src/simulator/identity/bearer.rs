//! The tokens on an ARM call: one for the subscription, and one for each other tenant that it links to.

use crate::simulator::model::refusal::ArmResult;
use crate::simulator::{AUDIENCE, Azure, Refusal, Request, Response, SUBSCRIPTIONS, TENANT, tenant_of};

impl Azure {
    pub(super) fn authorise(&self, request: &Request) -> ArmResult {
        let tenant = self.tenant_of_token(request.header("authorization").unwrap_or_default())?;
        let subscription = request.path.split('/').nth(2).unwrap_or_default();
        if tenant_of(subscription).is_some_and(|owner| owner != tenant) {
            let message = format!("Subscription {subscription} does not belong to tenant {tenant}.");
            return Err(Refusal::new(401, "InvalidAuthenticationTokenTenant", message));
        }
        let auxiliary =
            request.header("x-ms-authorization-auxiliary").into_iter().flat_map(|list| list.split(','));
        let mut tenants =
            auxiliary.map(|token| self.tenant_of_token(token.trim())).collect::<ArmResult<Vec<_>>>()?;
        tenants.push(tenant);

        let body = String::from_utf8_lossy(&request.body).to_ascii_lowercase();
        for (linked, owner) in SUBSCRIPTIONS {
            if !tenants.contains(&owner) && body.contains(&format!("/subscriptions/{linked}/")) {
                let message =
                    format!("The request links to subscription {linked}, but has no token of its tenant.");
                return Err(Refusal::new(403, "LinkedAuthorizationFailed", message));
            }
        }
        Ok(())
    }

    pub(super) fn reject(&mut self, request: &Request, refusal: Refusal) -> Response {
        let mut response = Response::from(refusal);
        if response.status == 401 {
            response = response.with_header("www-authenticate", "Bearer error=\"invalid_token\"");
        }
        self.log_call(request, &response);
        response
    }

    fn tenant_of_token(&self, header: &str) -> ArmResult<&str> {
        let refuse = |code, message| Err(Refusal::new(401, code, message));
        let token = header.strip_prefix("Bearer ");
        match self.logins.iter().rfind(|login| token == Some(&login.token)) {
            None => refuse("InvalidAuthenticationToken", "The access token is missing or invalid."),
            Some(login) if login.expires_at <= self.now => {
                refuse("ExpiredAuthenticationToken", "The access token has expired.")
            }
            Some(login) if login.audience.trim_end_matches('/') != AUDIENCE.trim_end_matches('/') => {
                refuse("InvalidAuthenticationTokenAudience", "The access token is for another audience.")
            }
            Some(login) if login.authority == "adfs" => Ok(TENANT),
            Some(login) => Ok(&login.authority),
        }
    }
}
