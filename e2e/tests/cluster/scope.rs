//! Flags and keys that narrow what the controllers may do.

use std::collections::BTreeSet;

use crate::support::*;

#[tokio::test]
async fn controllers_act_through_service_accounts_with_kubernetes_own_roles() -> Result<()> {
    let cluster = cluster().await?;
    let account = |name| format!("system:serviceaccount:kube-system:{name}");
    cluster.grant(User::Controller.name(), "tokens", &[("", "serviceaccounts/token", "create")]).await?;
    let provider =
        [("coordination.k8s.io", "leases", "get create update"), ("", "nodes", "get patch update")];
    cluster.grant(&account("azure-cloud-provider"), "provider", &provider).await?;
    let machine = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let launch = cluster.controller().routes("10.244.0.0/16");
    let _controller = launch.flag("use-service-account-credentials", true).start()?;

    cluster.routed(&machine).await?;
    cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.delete_service("web").await?;
    cluster.azure().delete_machine(&machine.id);
    cluster.set_ready(&machine, false).await?;
    cluster
        .until("the Node is deleted", async || cluster.nodes().check_gone(&machine.node_name).await)
        .await?;

    let audit = cluster.control_plane.audit()?;
    let writes = audit.iter().filter(|event| ["patch", "update", "delete"].contains(&event.text("/verb")));
    let writers: BTreeSet<_> = writes.map(|event| event.text("/user/username")).collect();
    assert!(!writers.contains(User::Controller.name()), "{writers:?}");
    for name in ["node-controller", "route-controller", "service-controller"] {
        assert!(writers.contains(account(name).as_str()), "{name}: {writers:?}");
    }
    cluster.finish()
}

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
