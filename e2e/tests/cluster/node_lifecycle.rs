//! Nodes whose machines stop or go.

use crate::support::*;

const SHUT_DOWN: &str = "node.cloudprovider.kubernetes.io/shutdown";
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

async fn until_tainted(cluster: &Cluster, machine: &Machine, wanted: [bool; 2]) -> Result<()> {
    let check = async || {
        let node = cluster.nodes().get(&machine.node_name).await?;
        ensure!([SHUT_DOWN, OUT_OF_SERVICE].map(|key| has_taint(&node, key)) == wanted, "{}", node["spec"]);
        Ok(())
    };
    cluster.until("the taints follow the power state", check).await
}

#[tokio::test]
async fn a_stopped_machine_taints_its_node_and_a_deleted_one_removes_it() -> Result<()> {
    let cluster = cluster().await?;
    let machines = one_node_of_each_kind(&cluster).await?;
    let only_unwell = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let still_ready = cluster.add_node(MachineSpec::plain("still-ready")).await?;
    cluster.set_ready(&only_unwell, false).await?;
    cluster.azure().delete_machine(&still_ready.id);
    for machine in &machines {
        cluster.azure().set_power(&machine.id, Power::Deallocated);
        cluster.set_ready(machine, false).await?;
    }
    let _controller = cluster.controller().start()?;
    for (machine, in_scale_set) in machines.iter().zip([false, true, true]) {
        let stopped = [true, in_scale_set];
        until_tainted(&cluster, machine, stopped).await?;
        cluster.set_ready(machine, true).await?;
        until_tainted(&cluster, machine, [false; 2]).await?;
        cluster.set_ready(machine, false).await?;
        until_tainted(&cluster, machine, stopped).await?;
        cluster.azure().set_power(&machine.id, Power::Running);
        let without_network = json!({"conditions": [{"type": "Ready", "status": "False"}]});
        cluster.nodes().patch_status(&machine.node_name, without_network).await?;
        until_tainted(&cluster, machine, [false; 2]).await?;
        cluster.azure().delete_machine(&machine.id);
        cluster.set_ready(machine, false).await?;
    }
    for machine in &machines {
        until_node_is_deleted(&cluster, machine).await?;
        cluster.event(&machine.node_name, "Normal", &["DeletingNode"]).await?;
    }
    until_tainted(&cluster, &only_unwell, [false; 2]).await?;
    cluster.nodes().get(&still_ready.node_name).await?;
    cluster.finish()
}

#[tokio::test]
async fn an_operators_fence_without_a_value_outlasts_a_shutdown_and_a_restart() -> Result<()> {
    let cluster = cluster().await?;
    let machine = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let fence = json!({"spec": {"taints": [{"key": OUT_OF_SERVICE, "effect": "NoExecute"}]}});
    cluster.nodes().patch(&machine.node_name, fence).await?;
    cluster.azure().set_power(&machine.id, Power::Deallocated);
    cluster.set_ready(&machine, false).await?;
    let controller = cluster.controller().start()?;
    until_tainted(&cluster, &machine, [true, true]).await?;

    controller.terminate().await?;
    cluster.azure().set_power(&machine.id, Power::Running);
    cluster.set_ready(&machine, true).await?;
    let _controller = cluster.controller().start()?;
    until_tainted(&cluster, &machine, [false, true]).await?;
    cluster.until_quiet().await?;
    until_tainted(&cluster, &machine, [false, true]).await?;
    cluster.finish()
}

#[tokio::test]
async fn only_a_definite_not_found_deletes_a_node() -> Result<()> {
    let (cluster, machine, _controller) = running().await?;
    let refusals = [
        Refusal::internal(),
        Refusal::new(403, "AuthorizationFailed", "The role is missing."),
        Refusal::throttled(1),
    ];
    refusals
        .into_iter()
        .for_each(|refusal| cluster.azure().inject(Fault::refuse(refusal).path("virtualMachine").times(1)));
    cluster.azure().inject(Fault::refuse(Refusal::unavailable()).path("virtualMachine"));
    cluster.azure().delete_machine(&machine.id);
    cluster.set_ready(&machine, false).await?;
    until_faults_taken(&cluster, 4).await?;
    cluster.nodes().get(&machine.node_name).await?;

    cluster.azure().clear_faults();
    until_node_is_deleted(&cluster, &machine).await?;
    cluster.finish()
}

#[tokio::test]
async fn a_node_that_matches_no_vm_gets_an_event_and_is_not_deleted_on_a_guess() -> Result<()> {
    let cluster = cluster().await?;
    let taken = cluster.add_node(MachineSpec::plain("taken")).await?;
    let unclaimed = cluster.azure().add_machine(&MachineSpec::uniform("pool"))?.private_ip.to_string();
    let stopped = cluster.azure().add_machine(&MachineSpec::plain("stopped"))?;
    cluster.azure().set_power(&stopped.id, Power::Deallocated);
    let kept = [
        ("reporting", "", "False", "192.0.2.1", "its kubelet reports"),
        ("renamed", "", "Unknown", &unclaimed, "has its address"),
        ("taken.other.example", "", "Unknown", "", "may be another Node's"),
        ("stopped.other.example", "", "Unknown", "192.0.2.2", "lacks its address"),
        ("of-k3s", "k3s://of-k3s", "Unknown", "192.0.2.3", "names no Azure VM"),
        ("ready", "", "True", "192.0.2.4", "computer name ready"),
    ];
    let reused = taken.private_ip.to_string();
    for (name, id, ready, address, _) in kept.into_iter().chain([("gone", "", "Unknown", &*reused, "")]) {
        let status = json!({
            "conditions": [{"type": "Ready", "status": ready}],
            "addresses": [{"type": "InternalIP", "address": address}],
        });
        cluster
            .nodes()
            .create(json!({"metadata": {"name": name}, "spec": {"providerID": id}, "status": status}))
            .await?;
    }
    let _controller = cluster.controller().start()?;
    cluster.until("the Node is deleted", async || cluster.nodes().check_gone("gone").await).await?;
    for (name, .., reason) in kept {
        cluster.event(name, "Warning", &["VMNotFound", reason]).await?;
        ensure!(!has_taint(&cluster.nodes().get(name).await?, SHUT_DOWN), "{name} is tainted");
    }
    cluster.finish()
}

#[tokio::test]
async fn a_reporting_node_whose_id_names_no_vm_is_matched_by_name_and_address_together() -> Result<()> {
    let cluster = cluster().await?;
    let own = cluster.azure().add_machine(&MachineSpec::plain("own"))?;
    let namesake = cluster.azure().add_machine(&MachineSpec::plain("namesake"))?;
    for (machine, address) in [(&own, own.private_ip.to_string()), (&namesake, "192.0.2.1".into())] {
        let node = json!({
            "metadata": {"name": machine.node_name},
            "spec": {"providerID": format!("azure://{}-wrong", machine.id), "taints": [{"key": SHUT_DOWN, "effect": "NoSchedule"}]},
            "status": {
                "conditions": [{"type": "Ready", "status": "False"}],
                "addresses": [{"type": "InternalIP", "address": address}],
            },
        });
        cluster.nodes().create(node).await?;
    }
    let config = json!({"nodeInstanceNotFoundGracePeriodInSeconds": 1});
    let _controller = cluster.controller().config(config).start()?;
    until_node_is_deleted(&cluster, &namesake).await?;
    // Only a VM that is found running takes the taint away.
    until_tainted(&cluster, &own, [false; 2]).await?;
    cluster.finish()
}
