//! The HTTPS listener: health for everyone, metrics for those whom the cluster's RBAC allows.

mod access;
mod certificates;
mod expiring;
mod flags;
mod listener;
mod peer;
#[cfg(test)]
mod tests;
mod tls;

use std::{net::SocketAddr, sync::Arc};

use access::{Access, Verdict};
use anyhow::Context;
pub use flags::ServingFlags;
use http_body_util::Full;
use hyper::{Method, Response, StatusCode, body::Bytes, header, http::request::Parts};
use prometheus::TextEncoder;
use rustls::pki_types::CertificateDer;

/// Says why the process is not healthy.
pub type Health = Arc<dyn Fn() -> Result<(), String> + Send + Sync>;

/// Listens on `port` from a task of its own and returns the address. Port 0 means no listener.
pub async fn serve(
    program: &str,
    port: u16,
    flags: &ServingFlags,
    kube: &kube::Config,
    health: Health,
) -> anyhow::Result<Option<SocketAddr>> {
    flags.validate()?;
    if port == 0 {
        return Ok(None);
    }
    let address = start(program, SocketAddr::new(flags.bind_address, port), flags, kube, health).await?;
    tracing::info!(%address, "serving HTTPS");
    Ok(Some(address))
}

async fn start(
    program: &str,
    address: SocketAddr,
    flags: &ServingFlags,
    kube: &kube::Config,
    health: Health,
) -> anyhow::Result<SocketAddr> {
    let tls = tls::server_config(program, flags)?;
    let site = Arc::new(Site { access: Access::new(flags, kube).await?, health });
    let socket = listener::bind(address, flags.permit_port_sharing)
        .with_context(|| format!("cannot listen on {address} (--bind-address, --secure-port)"))?;
    let address = socket.local_addr()?;
    tokio::spawn(listener::accept(socket, Arc::new(tls).into(), site));
    Ok(address)
}

struct Site {
    access: Access,
    health: Health,
}

impl Site {
    async fn answer(&self, request: &Parts, chain: &[CertificateDer<'static>]) -> Response<Full<Bytes>> {
        let is_metrics = match request.uri.path() {
            "/healthz" | "/livez" | "/readyz" => false,
            "/metrics" | "/metrics/v2" => true,
            _ => return text(StatusCode::NOT_FOUND, "not found"),
        };
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return text(StatusCode::METHOD_NOT_ALLOWED, "only GET and HEAD are served");
        }
        match self.access.decide(request, chain).await {
            Ok(Verdict::Allowed) if is_metrics => metrics(),
            Ok(Verdict::Allowed) => match (self.health)() {
                Ok(()) => text(StatusCode::OK, "ok"),
                Err(reason) => text(StatusCode::INTERNAL_SERVER_ERROR, reason),
            },
            Ok(Verdict::Unknown) => text(StatusCode::UNAUTHORIZED, "Unauthorized"),
            Ok(Verdict::Forbidden) => text(StatusCode::FORBIDDEN, "Forbidden"),
            Err(error) => {
                tracing::warn!(error = super::describe(error.as_ref()), "cannot decide on a request");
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
