//! Requests to IMDS.

use std::{net::IpAddr, time::Duration};

use reqwest::StatusCode;
use url::Url;

use super::{Instance, instance};

/// IMDS is on the VM's own host: an answer that takes longer is not coming.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum ImdsError {
    #[error("IMDS did not answer")]
    Unreachable(#[from] reqwest::Error),
    #[error("IMDS answered {status} for {path}")]
    Status { path: &'static str, status: StatusCode },
    #[error("cannot read the answer of IMDS")]
    Malformed(#[from] serde_json::Error),
}

pub struct Imds {
    endpoint: Url,
    http: reqwest::Client,
}

impl Imds {
    /// `http` must not use a proxy.
    pub fn new(endpoint: Url, http: reqwest::Client) -> Self {
        Self { endpoint, http }
    }

    pub async fn instance(&self) -> Result<Instance, ImdsError> {
        Ok(Instance::read(&self.get("/metadata/instance", "2021-10-01").await?)?)
    }

    /// Pairs of a private address and its Standard public IP, which the instance document lacks.
    pub async fn standard_public_ips(&self) -> Result<Vec<(IpAddr, IpAddr)>, ImdsError> {
        match self.get("/metadata/loadbalancer", "2020-10-01").await {
            Ok(body) => Ok(instance::public_ips_of_load_balancer(&body)?),
            // The document exists only for a VM with a Standard public IP or load balancer.
            Err(ImdsError::Status { status: StatusCode::NOT_FOUND, .. }) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    async fn get(&self, path: &'static str, version: &str) -> Result<Vec<u8>, ImdsError> {
        let mut url = self.endpoint.clone();
        url.set_path(path);
        url.query_pairs_mut().append_pair("api-version", version).append_pair("format", "json");
        let reply = self.http.get(url).header("Metadata", "true").timeout(CALL_TIMEOUT).send().await?;
        match reply.status() {
            StatusCode::OK => Ok(reply.bytes().await?.into()),
            status => Err(ImdsError::Status { path, status }),
        }
    }
}
