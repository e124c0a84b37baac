//! From a config to a working client: endpoints, HTTP clients and the first sign-in.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail};
use azure_core::http::{ClientOptions, Pipeline, RetryOptions, Transport};
use reqwest::redirect;
use url::Url;

use crate::{
    arm::{ArmClient, ArmOptions, Connections, Observer},
    auth::{AuthorizePolicy, SignIn},
    backoff::Backoff,
    config::{CloudEnvironment, Endpoints, Loaded, process_environment},
    process::{WriteGate, describe},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PING_AFTER: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(10);
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(15);
const DISCOVERY_TRIES: u32 = 5;
const MIN_SLOW_POLL_GAP: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Hooks {
    pub observer: Option<Observer>,
    pub may_write: Option<WriteGate>,
    /// Fail even if Azure is only out of reach, instead of leaving the sign-in to later calls.
    pub must_sign_in: bool,
}

/// Fails if Azure refuses the credential.
pub async fn connect(config: &Loaded, hooks: Hooks) -> anyhow::Result<ArmClient> {
    let http =
        builder().https_only(true).build().context("cannot make an HTTPS client; see SSL_CERT_FILE")?;
    let sign_in = SignIn {
        endpoints: endpoints(&config.access.cloud, &http, !hooks.must_sign_in).await?,
        http,
        imds: imds_endpoint()?,
        imds_http: imds_http_client()?,
        credential: config.access.credential.clone(),
    };
    connect_through(sign_in, config, hooks).await
}

pub(crate) async fn connect_through(
    sign_in: SignIn,
    config: &Loaded,
    hooks: Hooks,
) -> anyhow::Result<ArmClient> {
    let (sign_in, access) = (Arc::new(sign_in), &config.access);
    let authorize = AuthorizePolicy {
        main: sign_in.tokens(access.credential.clone()),
        network: access.network_credential.clone().map(|credential| {
            (config.cloud.network_subscription_id.clone(), sign_in.tokens(Some(credential)))
        }),
        user_agent: access.user_agent.clone(),
        may_write: hooks.may_write.clone(),
    };
    let network = authorize.network.as_ref().map(|(_, tokens)| tokens);
    for (credential, tokens) in
        [(&access.credential, Some(&authorize.main)), (&access.network_credential, network)]
    {
        let Some((credential, tokens)) = credential.as_ref().zip(tokens) else { continue };
        let method = credential.method();
        match tokens.get().await {
            Ok(_) => tracing::info!(method, arm = %sign_in.endpoints.arm, "signed in to Azure"),
            Err(error) if error.refused || hooks.must_sign_in => {
                bail!("cannot sign in to Azure by {method}: {error}")
            }
            Err(error) => tracing::warn!(method, %error, "cannot sign in to Azure yet"),
        }
    }
    let connections = Arc::new(Connections::new(sign_in.http.clone()));
    let options = ClientOptions {
        transport: Some(Transport::new(connections.clone())),
        retry: RetryOptions::none(),
        ..Default::default()
    };
    Ok(ArmClient::new(ArmOptions {
        endpoint: sign_in.endpoints.arm.clone(),
        // In this order, the right to write is checked after the wait for a connection.
        pipeline: Pipeline::new(
            None,
            None,
            options,
            Vec::new(),
            vec![connections, Arc::new(authorize)],
            None,
        ),
        azure_stack: config.cloud.azure_stack,
        min_poll_gap: if access.slow_polling { MIN_SLOW_POLL_GAP } else { Duration::ZERO },
        observer: hooks.observer,
        may_write: hooks.may_write,
    }))
}

/// The root of the instance metadata service, ending in a slash.
pub fn imds_endpoint() -> anyhow::Result<Url> {
    let text = process_environment("AZURE_IMDS_ENDPOINT").unwrap_or_else(|| "http://169.254.169.254".into());
    let url = Url::parse(&format!("{}/", text.trim().trim_end_matches('/'))).ok();
    url.filter(|url| url.scheme() == "http").context("AZURE_IMDS_ENDPOINT: expected an http:// address")
}

/// Never uses a proxy. It loads no CAs, which IMDS does not need and an image may not have.
pub fn imds_http_client() -> anyhow::Result<reqwest::Client> {
    builder().no_proxy().no_gzip().tls_certs_only([]).build().context("cannot make a client for IMDS")
}

/// A redirect could carry a token or secret to another host, so none is followed.
/// All calls share one HTTP/2 connection, so pings must find out soon if it has died.
pub(crate) fn builder() -> reqwest::ClientBuilder {
    crate::process::install_crypto();
    reqwest::Client::builder()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_TIMEOUT)
}

async fn endpoints(
    cloud: &CloudEnvironment,
    http: &reqwest::Client,
    wait_out_outages: bool,
) -> anyhow::Result<Endpoints> {
    match (&cloud.from_file, &cloud.discovery_url) {
        (Some(from_file), _) => Ok(from_file.clone()),
        (None, None) => cloud.well_known(),
        (None, Some(discovery_url)) => {
            let discover = async {
                let listed = list_clouds(discovery_url, http, wait_out_outages).await?;
                cloud.select_from(discovery_url, &serde_json::from_slice(&listed).unwrap_or_default())
            };
            discover.await.with_context(|| format!("resourceManagerEndpoint {discovery_url}"))
        }
    }
}

/// With `wait_out_outages`, a 5xx or 429 is retried for ever. No reply at all may mean a wrong address, so
/// that is retried only a few times.
async fn list_clouds(
    discovery_url: &Url,
    http: &reqwest::Client,
    wait_out_outages: bool,
) -> reqwest::Result<Vec<u8>> {
    let url =
        format!("{}/metadata/endpoints?api-version=2019-05-01", discovery_url.as_str().trim_end_matches('/'));
    let fetch =
        async || http.get(&url).timeout(DISCOVERY_TIMEOUT).send().await?.error_for_status()?.bytes().await;
    let (mut backoff, mut tries) = (Backoff::new(Duration::from_millis(500), Duration::from_secs(8)), 0);
    loop {
        let error = match fetch().await {
            Ok(bytes) => return Ok(bytes.into()),
            Err(error) => error,
        };
        tries += 1;
        let should_retry = match error.status() {
            Some(status) => {
                (status.is_server_error() || status == 429) && (wait_out_outages || tries < DISCOVERY_TRIES)
            }
            None => tries < DISCOVERY_TRIES,
        };
        if !should_retry {
            return Err(error);
        }
        tracing::warn!(error = describe(&error), "cannot discover Azure's endpoints; retrying");
        tokio::time::sleep(backoff.fail()).await;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::test_server::{TestResponse, TestServer};

    /// Every client is built on what [`endpoints`] returns, and a well-known cloud takes no call to resolve.
    #[tokio::test]
    async fn the_cloud_name_decides_every_endpoint_in_any_case_and_an_unknown_one_is_refused() {
        let load = |name: &str| {
            let config = json!({"cloud": name, "useManagedIdentityExtension": true});
            Loaded::from_bytes(config.to_string().as_bytes(), &|_| None)
        };
        for (name, domain, login) in [
            ("AzureUSGovernmentCloud", "usgovcloudapi.net", "microsoftonline.us"),
            ("azureusgovernment", "usgovcloudapi.net", "microsoftonline.us"),
            ("AZURECHINACLOUD", "chinacloudapi.cn", "chinacloudapi.cn"),
        ] {
            let cloud = load(name).unwrap().access.cloud;
            let found = endpoints(&cloud, &imds_http_client().unwrap(), false).await.unwrap();
            assert_eq!(found.arm.as_str(), format!("https://management.{domain}/"));
            assert_eq!(found.login.as_str(), format!("https://login.{login}/"));
            assert_eq!(found.audience, format!("https://management.core.{domain}/"));
        }
        let refusal = format!("{:#}", load("AzureGermanCloud").err().unwrap());
        assert!(
            refusal.contains("expected AzurePublicCloud") && refusal.contains("AzureGermanCloud"),
            "{refusal}"
        );
    }

    #[tokio::test]
    async fn discovery_waits_out_an_outage_but_not_a_refusal() {
        for (status, succeeds) in [(503, true), (404, false)] {
            let server = TestServer::start(move |request| {
                TestResponse::json(if request.number == 0 { status } else { 200 }, json!([]))
            })
            .await;
            let listed = list_clouds(&server.url, &imds_http_client().unwrap(), true).await;
            assert_eq!(listed.is_ok(), succeeds);
            assert_eq!(server.calls()[0], "GET /metadata/endpoints");
        }
    }
}
