//! The HTTPS surface around ARM: endpoint metadata, sign-in and bearer tokens.

mod assertion;
mod bearer;
mod login;
mod managed;

use std::time::Duration;

use serde_json::json;

use super::{AUDIENCE, Azure, CLIENT_SECRET, Method, Request, Response};
pub use assertion::{Certificate, Federation};

/// The credentials of the one application, which both tenants know.
#[derive(Clone, Debug)]
pub struct Application {
    pub secret: String,
    pub certificate: Option<Certificate>,
    pub federation: Option<Federation>,
}

impl Default for Application {
    fn default() -> Self {
        Self { secret: CLIENT_SECRET.into(), certificate: None, federation: None }
    }
}

/// How a client showed who it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Proof {
    Secret,
    Certificate,
    FederatedToken,
    SystemIdentity,
    IdentityByClientId,
    IdentityByResourceId,
}

/// A token that was given out.
#[derive(Clone, Debug)]
pub struct Login {
    pub proof: Proof,
    /// The tenant in the request's path, which is `adfs` for AD FS.
    pub authority: String,
    pub token: String,
    audience: String,
    expires_at: Duration,
}

impl Azure {
    /// Answers anything that arrives over HTTPS. ARM calls need a token.
    pub fn serve(&mut self, request: &Request) -> Response {
        let segments: Vec<_> = request.path.split('/').skip(1).collect();
        match (&request.method, &segments[..]) {
            (&Method::GET, ["metadata", "endpoints"]) => self.endpoints(),
            (&Method::POST, [authority, "oauth2", ..]) => self.sign_in(authority, request),
            _ => match self.authorise(request) {
                Ok(()) => self.call(request),
                Err(refusal) => self.turn_away(request, refusal),
            },
        }
    }

    pub fn logins(&self) -> &[Login] {
        &self.logins
    }

    /// Every token so far stops working, as if it had expired early.
    pub fn revoke_tokens(&mut self) {
        self.logins.iter_mut().for_each(|login| login.expires_at = Duration::ZERO);
    }

    fn endpoints(&self) -> Response {
        let origin = format!("{}/", self.settings.origin);
        let cloud = |name: &str, login: String| {
            let authentication = json!({"loginEndpoint": login, "audiences": [AUDIENCE]});
            json!({"name": name, "resourceManager": origin, "authentication": authentication})
        };
        let clouds = [
            cloud("AzurePublicCloud", origin.clone()),
            cloud("AzureCloud", origin.clone()),
            cloud("AzureStackCloud", format!("{origin}adfs")),
        ];
        Response::new(200, json!(clouds))
    }

    fn grant(&mut self, proof: Proof, authority: &str, audience: &str) -> String {
        let token = format!("access-token-{}", self.next_guid());
        self.logins.push(Login {
            proof,
            authority: authority.into(),
            token: token.clone(),
            audience: audience.into(),
            expires_at: self.now + self.settings.token_lifetime,
        });
        token
    }
}

fn oauth_error(status: u16, error: &str, description: &str) -> Response {
    Response::new(status, json!({"error": error, "error_description": description}))
}
