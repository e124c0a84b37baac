//! The node manager, and the controller's stand-in for it.

use crate::support::*;

async fn uninitialised_node_of_each_kind(cluster: &Cluster) -> Result<[Machine; 3]> {
    Ok([
        cluster.add_uninitialised_node(MachineSpec::plain("vm-0").zone(1).public_ip()).await?,
        cluster.add_uninitialised_node(MachineSpec::uniform("pool").zone(2).public_ip()).await?,
        cluster.add_uninitialised_node(MachineSpec::flexible("flex").zone(3)).await?,
    ])
}

#[tokio::test]
async fn with_imds_the_node_manager_needs_no_credentials_and_sees_only_its_own_node() -> Result<()> {
    let cluster = cluster().await?;
    let bystander = cluster.add_uninitialised_node(MachineSpec::plain("bystander")).await?;
    for machine in uninitialised_node_of_each_kind(&cluster).await? {
        let _manager = cluster.node_manager(&machine).start()?;
        cluster.initialised(&machine).await?;
    }

    assert!(has_taint(&cluster.nodes().get(&bystander.node_name).await?, UNINITIALISED));
    assert!(cluster.azure().logins().is_empty() && cluster.azure().calls().is_empty());
    let audit = cluster.control_plane.audit()?;
    assert!(audit.iter().any(|request| request["verb"] == "watch"));
    for request in audit {
        assert!(request.has("/objectRef/name"), "{} is not about one Node", request["requestURI"]);
    }
    cluster.finish()
}

#[tokio::test]
async fn with_arm_the_node_manager_finds_each_kind_of_machine_by_its_name() -> Result<()> {
    let cluster = cluster().await?;
    cluster.azure().inject(Fault::outage_of(AzureService::Metadata));
    for machine in uninitialised_node_of_each_kind(&cluster).await? {
        let launch = cluster.node_manager(&machine).flag("use-instance-metadata", false);
        let _manager = launch.config(json!({"useInstanceMetadata": false})).start()?;
        cluster.initialised(&machine).await?;
    }
    assert_eq!(writes_since(&cluster, 0), [""; 0]);
    cluster.finish()
}

#[tokio::test]
async fn a_node_stays_tainted_through_a_metadata_outage_and_then_waits_for_routes() -> Result<()> {
    let cluster = cluster().await?;
    let machine = cluster
        .add_uninitialised_node(MachineSpec::plain("vm-0").availability_set("set").dual_stack())
        .await?;
    cluster.azure().inject(Fault::outage_of(AzureService::Metadata));
    let _manager = cluster.node_manager(&machine).flag("wait-routes", true).start()?;
    until_faults_taken(&cluster, 2).await?;
    assert!(has_taint(&cluster.nodes().get("vm-0").await?, UNINITIALISED));

    cluster.azure().clear_faults();
    let node = cluster.initialised(&machine).await?;
    assert_eq!(node["metadata"]["labels"]["topology.kubernetes.io/zone"], "0", "its fault domain");
    assert!(
        node.items("/status/addresses")
            .contains(&json!({"type": "InternalIP", "address": machine.private_ipv6}))
    );
    assert_eq!(condition(&node, "NetworkUnavailable"), "True");

    let _controller = cluster.controller().routes("10.244.0.0/16").start()?;
    cluster.routed(&machine).await?;
    cluster.finish()
}

#[tokio::test]
async fn the_cloud_node_controller_initialises_nodes_without_a_node_manager() -> Result<()> {
    let cluster = cluster().await?;
    let _controller = cluster.controller().flag("controllers", "cloud-node").start()?;
    for machine in uninitialised_node_of_each_kind(&cluster).await? {
        cluster.initialised(&machine).await?;
    }
    cluster.finish()
}
