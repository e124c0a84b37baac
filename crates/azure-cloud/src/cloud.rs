//! From a config to a working client: endpoints, HTTP clients and the first sign-in.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail};
use azure_core::http::{ClientOptions, Pipeline, RetryOptions, Transport};
use reqwest::redirect;
use url::Url;

use crate::{
    arm::{ArmClient, ArmOptions, Observer},
    auth::{Authorize, SignIn},
    backoff::Backoff,
    config::{Cloud, Endpoints, Loaded, process_environment},
    process::{WriteGate, describe},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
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
        endpoints: endpoints(&config.access.cloud, &http).await?,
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
    let authorize = Authorize {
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
    let options = ClientOptions {
        transport: Some(Transport::new(Arc::new(sign_in.http.clone()))),
        retry: RetryOptions::none(),
        ..Default::default()
    };
    Ok(ArmClient::new(ArmOptions {
        endpoint: sign_in.endpoints.arm.clone(),
        pipeline: Pipeline::new(None, None, options, Vec::new(), vec![Arc::new(authorize)], None),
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
    builder().no_proxy().tls_certs_only([]).build().context("cannot make a client for IMDS")
}

/// A redirect could carry a token or secret to another host, so none is followed.
pub(crate) fn builder() -> reqwest::ClientBuilder {
    crate::process::install_crypto();
    reqwest::Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT)
}

async fn endpoints(cloud: &Cloud, http: &reqwest::Client) -> anyhow::Result<Endpoints> {
    match (&cloud.pinned, &cloud.directory) {
        (Some(pinned), _) => Ok(pinned.clone()),
        (None, None) => cloud.well_known(),
        (None, Some(directory)) => {
            let discover = async {
                cloud.among(directory, &serde_json::from_slice(&list_clouds(directory, http).await?)?)
            };
            discover.await.with_context(|| format!("resourceManagerEndpoint {directory}"))
        }
    }
}

async fn list_clouds(directory: &Url, http: &reqwest::Client) -> reqwest::Result<Vec<u8>> {
    let url =
        format!("{}/metadata/endpoints?api-version=2019-05-01", directory.as_str().trim_end_matches('/'));
    let fetch =
        async || http.get(&url).timeout(DISCOVERY_TIMEOUT).send().await?.error_for_status()?.bytes().await;
    let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(4));
    for _ in 1..DISCOVERY_TRIES {
        match fetch().await {
            Err(error) if error.status().is_none_or(|status| status.is_server_error() || status == 429) => {
                tracing::warn!(error = describe(&error), "cannot discover Azure's endpoints; retrying");
                tokio::time::sleep(backoff.fail()).await;
            }
            outcome => return outcome.map(Vec::from),
        }
    }
    fetch().await.map(Vec::from)
}
