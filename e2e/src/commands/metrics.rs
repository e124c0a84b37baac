//! `cargo e2e metrics`: prints a scrape of a working controller, for `promtool check metrics`.

use anyhow::Result;
use e2e::harness::{Cluster, ServiceSpec, User, free_port};
use e2e::simulator::{Fault, MachineSpec, Method, Refusal, Settings};

/// Many series appear only with their first sample, so every controller works, and fails once, first.
pub async fn run() -> Result<()> {
    let cluster = Cluster::start(Settings::default()).await?;
    cluster.allow_scraping(User::Unprivileged).await?;
    let machine = cluster.add_node(MachineSpec::uniform("pool")).await?;
    for (refusal, path) in
        [(Refusal::internal(), "routeTables"), (Refusal::throttled(1), "publicIPAddresses")]
    {
        cluster.azure().inject(Fault::refuse(refusal).method(Method::PUT).path(path).times(1));
    }
    let port = free_port()?;
    let _controller =
        cluster.controller().flag("leader-elect", true).routes("10.244.0.0/16").serving(port).start()?;

    let invalid = ServiceSpec::new("invalid", 80).annotate("azure-load-balancer-tcp-idle-timeout", "never");
    cluster.create_service(invalid).await?;
    cluster.expose(ServiceSpec::new("public", 80)).await?;
    cluster.expose(ServiceSpec::new("internal", 80).internal()).await?;
    cluster.delete_service("internal").await?;
    cluster.routed(&machine).await?;
    print!("{}", cluster.scrape(port, User::Unprivileged).await?);
    cluster.finish()
}
