//! Answers one request to the health or metrics paths.

use std::sync::Arc;

use http_body_util::Full;
use hyper::{Method, Response, StatusCode, body::Bytes, header, http::request::Parts};
use prometheus::TextEncoder;
use rustls::pki_types::CertificateDer;

use super::authorizer::{AccessDecision, Authorizer};
use crate::process::describe;

/// Says why the process is not healthy.
pub type HealthCheck = Arc<dyn Fn() -> Result<(), String> + Send + Sync>;

pub(super) struct Handler {
    pub authorizer: Authorizer,
    pub health: HealthCheck,
}

impl Handler {
    pub async fn answer(&self, request: &Parts, chain: &[CertificateDer<'static>]) -> Response<Full<Bytes>> {
        let is_metrics = match request.uri.path() {
            "/healthz" | "/livez" | "/readyz" => false,
            "/metrics" | "/metrics/v2" => true,
            _ => return text(StatusCode::NOT_FOUND, "not found"),
        };
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return text(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are served");
        }
        match self.authorizer.decide(request, chain).await {
            Ok(AccessDecision::Allowed) if is_metrics => metrics(),
            Ok(AccessDecision::Allowed) => match (self.health)() {
                Ok(()) => text(StatusCode::OK, "ok"),
                Err(reason) => text(StatusCode::INTERNAL_SERVER_ERROR, reason),
            },
            Ok(AccessDecision::Unauthenticated) => text(StatusCode::UNAUTHORIZED, "Unauthorized"),
            Ok(AccessDecision::Forbidden) => text(StatusCode::FORBIDDEN, "Forbidden"),
            Err(error) => {
                tracing::warn!(error = describe(error.as_ref()), "cannot decide on a request");
                text(StatusCode::INTERNAL_SERVER_ERROR, "the caller could not be reviewed; the log says why")
            }
        }
    }
}

fn metrics() -> Response<Full<Bytes>> {
    match TextEncoder::new().encode_to_string(&prometheus::gather()) {
        Ok(page) => {
            let mut response = text(StatusCode::OK, page);
            let format = header::HeaderValue::from_static(prometheus::TEXT_FORMAT);
            response.headers_mut().insert(header::CONTENT_TYPE, format);
            response
        }
        Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    }
}

fn text(status: StatusCode, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    let plain = header::HeaderValue::from_static("text/plain; charset=utf-8");
    response.headers_mut().insert(header::CONTENT_TYPE, plain);
    response
}
