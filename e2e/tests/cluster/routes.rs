//! Pod CIDRs and their routes.

use std::collections::BTreeSet;

use crate::support::*;

fn table() -> Id {
    cluster_resource(Kind::RouteTable, ROUTE_TABLE)
}

#[tokio::test]
async fn routes_follow_nodes_and_leave_other_routes_alone() -> Result<()> {
    let cluster = cluster().await?;
    let firewall = json!({"name": "node-1-egress", "properties": {
        "addressPrefix": "0.0.0.0/0", "nextHopType": "VirtualAppliance", "nextHopIpAddress": "10.224.9.9",
    }});
    cluster.azure().provision(&table(), json!({"properties": {"routes": [firewall], "unknownToUs": 1}}))?;
    let mut machines = one_node_of_each_kind(&cluster).await?.to_vec();
    machines.push(cluster.add_node(MachineSpec::plain("node-10")).await?);
    let leaving = cluster.add_node(MachineSpec::plain("node-1")).await?;
    let controller = cluster.controller().routes("10.244.0.0/16").start()?;

    let cidr = cluster.routed(&leaving).await?.remove(0);
    let name = format!("node-1____{}", cidr.replace(['.', '/'], ""));
    assert!(cluster.azure().resource(&table().child("routes", &name)).is_some(), "no route is named {name}");
    let mut cidrs = BTreeSet::from([cidr.clone()]);
    for machine in &machines {
        assert!(cidrs.insert(cluster.routed(machine).await?.remove(0)), "a pod CIDR was given twice");
    }
    assert!(cidrs.iter().all(|cidr| cidr.starts_with("10.244.") && cidr.ends_with("/24")), "{cidrs:?}");

    let mut remaining = cluster.azure().routes();
    remaining.remove(&cidr);
    cluster.nodes().delete("node-1").await?;
    let check = |azure: &Azure| {
        ensure!(azure.routes() == remaining, "the routes are {:?}", azure.routes());
        Ok(())
    };
    cluster.until_azure("only the deleted Node's route is gone", check).await?;
    assert_eq!(remaining["0.0.0.0/0"], "10.224.9.9");
    until_property(&cluster, &table(), "/properties/unknownToUs", json!(1)).await?;

    controller.terminate().await?;
    let mark = cluster.azure().calls().len();
    let unrouted = json!({"conditions": [{"type": "NetworkUnavailable", "status": "True"}]});
    cluster.nodes().patch_status("node-10", unrouted).await?;
    let _controller = cluster.controller().routes("10.244.0.0/16").start()?;
    cluster.routed(&machines[3]).await?;
    cluster.until_quiet().await?;
    assert_eq!(writes_since(&cluster, mark), [""; 0]);
    cluster.finish()
}

#[tokio::test]
async fn a_dual_stack_node_counts_as_routed_only_once_the_write_has_succeeded() -> Result<()> {
    let cluster = cluster().await?;
    let machine = cluster.add_node(MachineSpec::uniform("pool").dual_stack()).await?;
    cluster.azure().inject(Fault::new(Effect::FailOperation(Refusal::internal())).path("routeTables"));
    let _controller = cluster.controller().routes("10.244.0.0/16,fd00:244::/48").start()?;
    until_faults_taken(&cluster, 2).await?;
    assert_ne!(condition(&cluster.nodes().get(&machine.node_name).await?, "NetworkUnavailable"), "False");
    let event =
        cluster.event(&machine.node_name, "Warning", &["FailedToCreateRoute", "InternalServerError"]).await?;
    assert!(!event.contains("request-"), "repeats would make new events: {event}");

    cluster.azure().clear_faults();
    assert_eq!(cluster.routed(&machine).await?, ["10.244.0.0/24", "fd00:244::/64"]);
    cluster.finish()
}

#[tokio::test]
async fn a_full_range_gives_the_block_of_a_deleted_node_to_one_that_waits() -> Result<()> {
    let cluster = cluster().await?;
    let old = cluster.add_node(MachineSpec::plain("old")).await?;
    cluster
        .nodes()
        .patch("old", json!({"spec": {"podCIDR": "10.244.0.0/24", "podCIDRs": ["10.244.0.0/24"]}}))
        .await?;
    let second = cluster.add_node(MachineSpec::plain("second")).await?;
    let _controller = cluster.controller().routes("10.244.0.0/23").start()?;
    assert_eq!(cluster.routed(&old).await?, ["10.244.0.0/24"]);
    assert_eq!(cluster.routed(&second).await?, ["10.244.1.0/24"]);

    let waiting = cluster.add_node(MachineSpec::plain("waiting")).await?;
    cluster.event("waiting", "Warning", &["CIDRNotAvailable"]).await?;
    cluster.nodes().delete("old").await?;
    assert_eq!(cluster.routed(&waiting).await?, ["10.244.0.0/24"]);
    cluster.finish()
}

#[tokio::test]
async fn the_cloud_allocator_sizes_blocks_by_the_scale_sets_tag() -> Result<()> {
    let cluster = cluster().await?;
    let small = cluster.add_node(MachineSpec::uniform("small")).await?;
    let usual = cluster.add_node(MachineSpec::uniform("usual")).await?;
    cluster
        .azure()
        .edit(&small.id.root(), |set| set["tags"] = json!({"kubernetesNodeCIDRMaskIPV4": "26"}))?;
    let _controller =
        cluster.controller().routes("10.244.0.0/16").flag("cidr-allocator-type", "CloudAllocator").start()?;

    let small: ipnet::IpNet = cluster.routed(&small).await?[0].parse()?;
    let usual: ipnet::IpNet = cluster.routed(&usual).await?[0].parse()?;
    assert_eq!((small.prefix_len(), usual.prefix_len()), (26, 24));
    assert!(!usual.contains(&small));
    cluster.finish()
}

fn pod_cidr(block: &str) -> Value {
    json!({"spec": {"podCIDR": block, "podCIDRs": [block]}})
}

#[tokio::test]
async fn a_range_that_the_nodes_lie_outside_is_used_only_once_a_node_is_put_in_it() -> Result<()> {
    for allocator in ["RangeAllocator", "CloudAllocator"] {
        let cluster = cluster().await?;
        let old = cluster.add_node(MachineSpec::plain("old")).await?;
        cluster.nodes().patch("old", pod_cidr("172.16.0.0/24")).await?;
        let first = cluster.add_node(MachineSpec::plain("first")).await?;
        let second = cluster.add_node(MachineSpec::plain("second")).await?;
        let launch = cluster.controller().routes("10.244.0.0/16");
        let _controller = launch.flag("cidr-allocator-type", allocator).start()?;
        cluster.event("second", "Warning", &["CIDRNotAvailable", "Node old has 172.16.0.0/24"]).await?;
        cluster.routed(&old).await?;

        cluster.nodes().patch("first", pod_cidr("10.244.0.0/24")).await?;
        cluster.routed(&first).await?;
        assert_eq!(cluster.routed(&second).await?, ["10.244.1.0/24"]);
        cluster.nodes().delete("old").await?;
        let check = |azure: &Azure| {
            ensure!(azure.routes().len() == 2, "the routes are {:?}", azure.routes());
            Ok(())
        };
        cluster.until_azure("the route in the old range is gone", check).await?;
        cluster.finish()?;
    }
    Ok(())
}

#[tokio::test]
async fn a_route_to_a_firewall_stays_and_one_to_a_former_address_is_repaired() -> Result<()> {
    // With a wrong `subnetName`, the nodes' subnet is found by their addresses.
    for subnet in [SUBNET, "other"] {
        let cluster = cluster().await?;
        let mut routes = Vec::new();
        let mut add = async |name: &str, index: u8, next_hop: &str| {
            let (machine, block) =
                (cluster.add_node(MachineSpec::plain(name)).await?, format!("10.244.{index}.0/24"));
            cluster.nodes().patch(name, pod_cidr(&block)).await?;
            routes.push(json!({"name": format!("{name}____10244{index}024"), "properties": {
                "addressPrefix": block, "nextHopType": "VirtualAppliance", "nextHopIpAddress": next_hop,
            }}));
            anyhow::Ok(machine)
        };
        add("inspected", 0, "10.230.0.4").await?;
        let moved = add("moved", 1, "10.224.0.200").await?;
        cluster.azure().provision(&table(), json!({"properties": {"routes": routes}}))?;
        let _controller =
            cluster.controller().config(json!({"subnetName": subnet})).routes("10.244.0.0/16").start()?;
        cluster.routed(&moved).await?;
        cluster.event("inspected", "Normal", &["RouteRedirected", "10.230.0.4"]).await?;
        assert_eq!(cluster.azure().routes()["10.244.0.0/24"], "10.230.0.4");
        cluster.finish()?;
    }
    Ok(())
}
