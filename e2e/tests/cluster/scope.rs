//! Flags and keys that narrow what the controllers may do.

use crate::support::*;

#[tokio::test]
async fn a_node_outside_the_filter_keeps_its_traffic_and_is_never_deleted() -> Result<()> {
    let cluster = cluster().await?;
    let inside = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let outside = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let launch = cluster.controller().routes("10.244.0.0/16");
    let _controller = launch.flag("node-filter-requirements", "!spared").start()?;
    let block = cluster.routed(&outside).await?.remove(0);

    cluster.label_node(&outside, "spared", Some("true")).await?;
    let address = cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.reaches(address, 80, &[&inside, &outside]).await?;
    assert!(cluster.azure().routes().contains_key(&block));

    for machine in [&outside, &inside] {
        cluster.azure().delete_machine(&machine.id);
        cluster.set_ready(machine, false).await?;
    }
    cluster
        .until("the Node is deleted", async || cluster.nodes().check_gone(&inside.node_name).await)
        .await?;
    cluster.nodes().get(&outside.node_name).await?;
    cluster.finish()
}

#[tokio::test]
async fn disable_cloud_provider_stops_the_controllers_until_the_next_change() -> Result<()> {
    let cluster = cluster().await?;
    let config = cluster.cloud_config().to_string();
    let file = cluster.write_file("reloaded.json", &config)?;
    let launch = cluster.controller().routes("10.244.0.0/16").flag("cloud-config", file.display());
    let controller = launch.flag("enable-dynamic-reloading", true).start()?;
    cluster.routed(&cluster.add_node(MachineSpec::uniform("pool")).await?).await?;

    cluster.write_file("reloaded.json", "disableCloudProvider: true")?;
    until_logged(&cluster, &controller, "the controllers are stopped").await?;
    let late = cluster.add_node(MachineSpec::uniform("pool")).await?;
    cluster.until_quiet().await?;
    assert!(!cluster.nodes().get(&late.node_name).await?.has("/spec/podCIDR"));

    cluster.write_file("reloaded.json", &config)?;
    cluster.routed(&late).await?;
    cluster.finish()
}
