//! The HTTP clients for Azure and for the instance metadata service (IMDS).

use std::time::Duration;

use anyhow::Context;
use reqwest::redirect;
use url::Url;

use crate::{config::process_environment, process::install_crypto};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_AFTER: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// The root of the instance metadata service, ending in a slash.
pub fn imds_endpoint() -> anyhow::Result<Url> {
    let text = process_environment("AZURE_IMDS_ENDPOINT").unwrap_or_else(|| "http://169.254.169.254".into());
    let url = Url::parse(&format!("{}/", text.trim().trim_end_matches('/'))).ok();
    url.filter(|url| url.scheme() == "http").context("AZURE_IMDS_ENDPOINT: expected an http:// address")
}

/// Never uses a proxy. It loads no CAs, which IMDS does not need and an image may not have.
pub fn imds_http_client() -> anyhow::Result<reqwest::Client> {
    http_client_builder()
        .no_proxy()
        .no_gzip()
        .tls_certs_only([])
        .build()
        .context("cannot make a client for IMDS")
}

/// A redirect could carry a token or secret to another host, so none is followed.
/// All calls share one HTTP/2 connection, so pings must find out soon if it has died.
pub(crate) fn http_client_builder() -> reqwest::ClientBuilder {
    install_crypto();
    reqwest::Client::builder()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_TIMEOUT)
}
