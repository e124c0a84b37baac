//! The connection to the API server.

use std::{
    net::IpAddr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, anyhow};
use hyper::{Method, Request, Uri, header};
use kube::{
    Client, Config,
    client::{Body, retry::RetryPolicy},
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until},
};
use tower::{BoxError, retry::Retry, service_fn};

use super::{WriteGate, flags::given};

const CALLS_AT_ONCE: usize = 32;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct KubeFlags {
    /// How to reach the API server; without it, the Pod's service account is used
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<String>,
    /// The API server's address, replacing the kubeconfig's
    #[arg(long, value_name = "URL")]
    pub master: Option<String>,
    /// Limit each client to this many calls a second; otherwise 32 calls run at a time
    #[arg(long, value_name = "RATE")]
    pub kube_api_qps: Option<f64>,
    /// Calls allowed at once above --kube-api-qps
    #[arg(long, value_name = "COUNT", default_value_t = 30)]
    pub kube_api_burst: u32,
}

impl KubeFlags {
    pub async fn config(&self) -> anyhow::Result<Config> {
        kube_config(given(&self.kubeconfig), given(&self.master)).await
    }

    pub fn options(&self) -> KubeOptions {
        let rate = self.kube_api_qps.filter(|qps| *qps > 0.0).map(|qps| (qps, self.kube_api_burst));
        KubeOptions { rate, ..KubeOptions::default() }
    }

    pub async fn client(&self) -> anyhow::Result<Client> {
        kube_client(self.config().await?, self.options())
    }
}

pub async fn kube_config(kubeconfig: Option<&str>, master: Option<&str>) -> anyhow::Result<Config> {
    let master = master.map(server_url).transpose()?;
    let mut config = match (kubeconfig, &master) {
        (Some(path), _) => {
            from_file(path).await.with_context(|| format!("cannot use the kubeconfig {path}"))?
        }
        (None, Some(master)) => Config::incluster().unwrap_or_else(|_| Config::new(master.clone())),
        (None, None) => Config::incluster().context("--kubeconfig is not given, and this is no Pod")?,
    };
    config.cluster_url = master.unwrap_or(config.cluster_url);
    let agent = concat!("azure-cloud-provider/", env!("CARGO_PKG_VERSION"));
    config.headers.push((header::USER_AGENT, header::HeaderValue::from_static(agent)));
    Ok(config)
}

fn server_url(master: &str) -> anyhow::Result<Uri> {
    let scheme = if master.contains("://") { "" } else { "https://" };
    format!("{scheme}{master}").parse().context("--master: expected a URL")
}

async fn from_file(path: &str) -> anyhow::Result<Config> {
    let file = Kubeconfig::read_from(path).map_err(|error| match error {
        // The parser quotes the lines around the fault, which may hold a key or token.
        KubeconfigError::Parse(error) => {
            anyhow!("it is no valid kubeconfig at line {}", error.location().map_or(1, |at| at.line()))
        }
        error => error.into(),
    })?;
    let names_proxy =
        file.clusters.iter().flat_map(|named| &named.cluster).any(|cluster| cluster.proxy_url.is_some());
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    // Go never sends loopback traffic to HTTPS_PROXY, so deployments do not list it in NO_PROXY.
    if !names_proxy && config.cluster_url.host().is_some_and(is_loopback) {
        config.proxy_url = None;
    }
    Ok(config)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[derive(Clone, Default)]
pub struct KubeOptions {
    /// Calls a second, and the burst above that.
    pub rate: Option<(f64, u32)>,
    pub may_write: Option<WriteGate>,
    /// Told the method of each call, and the status if there was a reply.
    pub observer: Option<fn(&Method, Option<u16>)>,
}

pub fn kube_client(mut config: Config, options: KubeOptions) -> anyhow::Result<Client> {
    let namespace = config.default_namespace.clone();
    // Retries are added outside the gate, so that each try asks it again.
    config.default_retry = false;
    let direct = Client::try_from(config).context("cannot make a client for the API server")?;
    let bucket = options.rate.map(|(qps, burst)| TokenBucket::new(qps, burst, Instant::now()));
    let shared = Arc::new((direct, Semaphore::new(CALLS_AT_ONCE), bucket.map(Mutex::new), options));
    let limited = service_fn(move |request: Request<Body>| {
        let shared = shared.clone();
        async move {
            let (direct, slots, bucket, options) = &*shared;
            if let Some(bucket) = bucket {
                let start_at = bucket.lock().unwrap_or_else(PoisonError::into_inner).reserve(Instant::now());
                sleep_until(start_at).await;
            }
            // A watch gives its slot back as soon as its headers arrive.
            let _slot = slots.acquire().await;
            let method = request.method().clone();
            if method != Method::GET && options.may_write.as_ref().is_some_and(|may_write| !may_write()) {
                return Err(BoxError::from("this process is no longer the leader"));
            }
            let reply = direct.send(request).await;
            if let Some(observer) = options.observer {
                observer(&method, reply.as_ref().ok().map(|reply| reply.status().as_u16()));
            }
            Ok(reply?)
        }
    });
    Ok(Client::new(Retry::new(RetryPolicy::server_retry(), limited), namespace))
}

/// The rate limit of `--kube-api-qps`, kept as the time at which the bucket is full again.
struct TokenBucket {
    interval: Duration,
    burst: Duration,
    full_at: Instant,
}

impl TokenBucket {
    fn new(qps: f64, burst: u32, now: Instant) -> Self {
        let interval = Duration::from_secs_f64((1.0 / qps).min(3600.0));
        Self { interval, burst: interval * burst.max(1), full_at: now }
    }

    fn reserve(&mut self, now: Instant) -> Instant {
        self.full_at = self.full_at.max(now) + self.interval;
        now + (self.full_at - now).saturating_sub(self.burst)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use kube::Api;

    use super::*;
    use crate::test_server::{TestResponse, TestServer};

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let start = Instant::now();
        let mut bucket = TokenBucket::new(2.0, 3, start);
        let waits = [0; 5].map(|_| (bucket.reserve(start) - start).as_millis());
        assert_eq!(waits, [0, 0, 0, 500, 1000]);
        let later = start + Duration::from_secs(60);
        assert_eq!(bucket.reserve(later), later);
    }

    #[tokio::test]
    async fn a_closed_gate_stops_writes_but_not_reads() {
        let server =
            TestServer::start(|_| TestResponse::json(200, serde_json::json!({"metadata": {}}))).await;
        let config = Config::new(server.url.as_str().parse().unwrap());
        let options = KubeOptions { may_write: Some(Arc::new(|| false)), ..Default::default() };
        let nodes = Api::<Node>::all(kube_client(config, options).unwrap());
        nodes.get("a").await.unwrap();
        nodes.delete("a", &Default::default()).await.unwrap_err();
        assert_eq!(server.calls(), ["GET /api/v1/nodes/a"]);
    }

    #[tokio::test]
    async fn a_broken_kubeconfig_is_not_quoted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "users:\n- user: {token: planted\n").unwrap();
        let message = format!("{:#}", kube_config(file.path().to_str(), None).await.unwrap_err());
        assert!(message.contains("at line") && !message.contains("planted"), "{message}");
    }
}
