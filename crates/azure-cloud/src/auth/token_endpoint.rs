//! Sends azure_identity's requests where this cloud wants them, and keeps the reason for a refusal.

use std::sync::Arc;

use azure_core::{
    Error,
    error::ErrorKind,
    http::{
        Body, Context, Request, Url,
        policies::{Policy, PolicyResult},
    },
};
use serde_json::Value;

use super::SignInError;

const MAX_REASON_CHARS: usize = 600;

/// Sends the token request to this URL instead. azure_identity has a fixed address for IMDS and does not know
/// AD FS.
#[derive(Debug)]
pub(super) struct TokenEndpointPolicy(pub Url);

/// The token endpoint of a tenant.
pub(super) fn token_url(login: &Url, tenant: &str) -> Url {
    let mut url = login.clone();
    let is_adfs =
        tenant.eq_ignore_ascii_case("adfs") || login.path().trim_end_matches('/').ends_with("/adfs");
    url.set_path(&if is_adfs { "/adfs/oauth2/token".into() } else { format!("/{tenant}/oauth2/v2.0/token") });
    url
}

#[async_trait::async_trait]
impl Policy for TokenEndpointPolicy {
    async fn send(&self, context: &Context, request: &mut Request, next: &[Arc<dyn Policy>]) -> PolicyResult {
        let mut url = self.0.clone();
        url.set_query(request.url().query());
        *request.url_mut() = url;
        // Every failure is reported as a credential error, which the SDK does not retry: callers have their
        // own back-off.
        let failure = |error: SignInError| Error::new(ErrorKind::Credential, error);
        let response = next[0].send(context, request, &next[1..]).await;
        let response = response.map_err(|error| failure(error.into()))?;
        let status = u16::from(response.status());
        if (200..300).contains(&status) {
            return Ok(response);
        }
        let body: Value = serde_json::from_slice(&response.into_body().collect().await?).unwrap_or_default();
        let [code, description] =
            ["error", "error_description"].map(|key| body[key].as_str().unwrap_or_default());
        let reason: String = without_secrets(format!("{code} {description}"), request)
            .chars()
            .take(MAX_REASON_CHARS)
            .collect();
        let message = format!("{} answered HTTP {status} {}", self.0, reason.trim());
        let refused = matches!(status, 400 | 401 | 403) && code != "temporarily_unavailable";
        Err(failure(if refused { SignInError::refused(message) } else { SignInError::unavailable(message) }))
    }
}

/// A proxy or login service may quote the request in its answer.
fn without_secrets(mut text: String, request: &Request) -> String {
    if let Body::Bytes(form) = request.body() {
        for (name, value) in url::form_urlencoded::parse(form) {
            if matches!(&*name, "client_secret" | "client_assertion") && !value.is_empty() {
                let encoded: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
                text = text.replace(&*value, "<hidden>").replace(&encoded, "<hidden>");
            }
        }
    }
    text
}
