//! The controller's HTTPS listener, as a probe or Prometheus sees it.

use anyhow::{Result, ensure};

use super::{Cluster, Launch, User};

impl Launch<'_> {
    /// Listens on loopback with a certificate that [`Cluster::fetch`] trusts.
    pub fn serving(self, port: u16) -> Self {
        let folder = self.cluster.folder();
        self.flag("secure-port", port)
            .flag("tls-cert-file", folder.join("server.crt").display())
            .flag("tls-private-key-file", folder.join("server.key").display())
    }
}

impl Cluster {
    /// Adds what the chart lacks for `/metrics`: the right to review callers, and a caller who may read.
    pub async fn allow_scraping(&self, scraper: User) -> Result<()> {
        let reviews = [
            ("authentication.k8s.io", "tokenreviews", "create"),
            ("authorization.k8s.io", "subjectaccessreviews", "create"),
        ];
        self.grant(User::Controller.name(), "review-callers", &reviews).await?;
        self.grant(scraper.name(), "read-metrics", &[("", "/metrics", "get")]).await
    }

    /// The status and body of a GET.
    pub async fn fetch(&self, port: u16, path: &str, token: Option<&str>) -> Result<(u16, String)> {
        self.fetch_with(reqwest::Client::builder(), port, path, token).await
    }

    pub async fn fetch_with(
        &self,
        client: reqwest::ClientBuilder,
        port: u16,
        path: &str,
        token: Option<&str>,
    ) -> Result<(u16, String)> {
        let authority = reqwest::Certificate::from_pem(self.pki.authority_pem.as_bytes())?;
        let client =
            client.no_proxy().tls_certs_only([authority]).timeout(super::process::WAIT_TIMEOUT).build()?;
        let mut request = client.get(format!("https://127.0.0.1:{port}{path}"));
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        let response = request.send().await?;
        Ok((response.status().as_u16(), response.text().await?))
    }

    /// Waits until `/metrics` answers this user.
    pub async fn scrape(&self, port: u16, user: User) -> Result<String> {
        self.until("/metrics answers", async || {
            let (status, body) = self.fetch(port, "/metrics", Some(&self.control_plane.token(user))).await?;
            ensure!(status == 200, "{status}: {body}");
            Ok(body)
        })
        .await
    }
}
