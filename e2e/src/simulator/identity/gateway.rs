//! Sends each HTTPS request to endpoint metadata, to sign-in, or past the token check to ARM.

use serde_json::json;

use crate::simulator::{AUDIENCE, Azure, Method, Request, Response};

impl Azure {
    /// Answers anything that arrives over HTTPS. ARM calls need a token.
    pub fn serve(&mut self, request: &Request) -> Response {
        let segments: Vec<_> = request.path.split('/').skip(1).collect();
        match (&request.method, &segments[..]) {
            (&Method::GET, ["metadata", "endpoints"]) => self.endpoints(),
            (&Method::POST, [authority, "oauth2", ..]) => self.sign_in(authority, request),
            _ => match self.authorise(request) {
                Ok(()) => self.call(request),
                Err(refusal) => self.reject(request, refusal),
            },
        }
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
}
