//! Health checks and metrics, under real RBAC.

use crate::support::*;

async fn until_healthy(cluster: &Cluster, port: u16) -> Result<()> {
    for path in ["/healthz", "/livez", "/readyz"] {
        let check = async || {
            let answer = cluster.fetch(port, path, None).await?;
            ensure!(answer == (200, "ok".into()), "{answer:?}");
            Ok(())
        };
        cluster.until(&format!("{path} says ok"), check).await?;
    }
    Ok(())
}

#[tokio::test]
async fn metrics_are_shown_only_to_those_whom_rbac_allows() -> Result<()> {
    let cluster = cluster().await?;
    cluster.add_node(MachineSpec::uniform("pool")).await?;
    cluster.allow_scraping(User::Unprivileged).await?;
    let port = free_port()?;
    let _controller = cluster.controller().serving(port).start()?;
    until_healthy(&cluster, port).await?;
    cluster.expose(ServiceSpec::new("web", 80)).await?;

    let unauthorised = cluster.control_plane.token(User::NodeManager);
    for (token, refusal) in [(None, 403), (Some("made-up"), 401), (Some(&unauthorised), 403)] {
        let (status, body) = cluster.fetch(port, "/metrics", token).await?;
        assert_eq!(status, refusal, "{token:?}");
        assert!(!body.contains("# TYPE"));
    }
    let scrape = cluster.scrape(port, User::Unprivileged).await?;
    assert!(scrape.contains("\narm_request_duration_seconds_count{"), "{scrape}");

    for (user, wanted) in [(User::Unprivileged, 200), (User::NodeManager, 403)] {
        let identity = reqwest::Identity::from_pem(cluster.pki.client_identity(user.name())?.as_bytes())?;
        let client = reqwest::Client::builder().identity(identity);
        assert_eq!(
            cluster.fetch_with(client, port, "/metrics", None).await?.0,
            wanted,
            "{user:?} by certificate"
        );
    }
    cluster.finish()
}

#[tokio::test]
async fn with_only_the_charts_roles_health_is_served_and_metrics_are_refused() -> Result<()> {
    let mut cluster = cluster().await?;
    cluster.expects_denials = true;
    let port = free_port()?;
    let _controller = cluster.controller().serving(port).start()?;
    until_healthy(&cluster, port).await?;

    // The controller may not ask who this is, and doubt must refuse.
    let (status, body) =
        cluster.fetch(port, "/metrics", Some(&cluster.control_plane.token(User::Admin))).await?;
    assert!(status >= 400 && !body.contains("# TYPE"), "{status}: {body}");
    cluster.finish()
}
