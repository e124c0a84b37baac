//! From a Scheduled Event to a Node's marks, and from those to the admin state of its pool entry.

use azure_cloud::node::SCHEDULED_EVENT;

use crate::support::*;

const CONDITION: &str = "AzureEventScheduled";

/// Waits until the Node's taint and condition both show this event, or that it is over.
async fn shows(cluster: &Cluster, machine: &Machine, event: Option<&str>) -> Result<()> {
    let check = async || {
        let node = cluster.nodes().get(&machine.node_name).await?;
        let taint = node.items("/spec/taints").iter().find(|taint| taint["key"] == SCHEDULED_EVENT);
        ensure!(taint.map(|taint| taint.text("/value")) == event, "its taint is {taint:?}");
        let mut conditions = node.items("/status/conditions").iter();
        let held = conditions.find(|held| held["type"] == CONDITION).context("it has no condition")?;
        let wanted = event.map_or(("False", "NoEvent"), |kind| ("True", kind));
        ensure!((held.text("/status"), held.text("/reason")) == wanted, "its condition is {held}");
        ensure!(condition(&node, "Ready") == "True", "it has lost its other conditions");
        Ok(())
    };
    cluster.until(&format!("{} shows {event:?}", machine.node_name), check).await
}

#[tokio::test]
async fn a_node_is_drained_for_its_own_events_and_restored_after_restarts() -> Result<()> {
    let cluster = cluster().await?;
    let first = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let second = cluster.add_node(MachineSpec::plain("vm")).await?;
    let first_vm = cluster.azure().resource(&first.id).context("no VM")?.text("/name").to_owned();
    assert_ne!(first_vm, first.node_name, "events name an instance otherwise than its host");
    let watch = |machine| cluster.node_manager(machine).flag("watch-scheduled-events", true).start();
    let start_controller = || cluster.controller().flag("drain-nodes", true).start();
    let (manager, second_manager, controller) = (watch(&first)?, watch(&second)?, start_controller()?);
    let address = cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.reaches(address, 80, &[&first, &second]).await?;
    cluster.forbid_outage(address, 80);

    cluster.azure().schedule_event("Freeze", &[&first_vm, "vm"]);
    cluster.azure().schedule_event("Reboot", &[&first_vm, "vm-2"]);
    shows(&cluster, &first, Some("Reboot")).await?;
    cluster.reaches(address, 80, &[&second]).await?;
    let other = cluster.expose(ServiceSpec::new("other", 81)).await?;
    cluster.reaches(other, 81, &[&second]).await?;
    assert_eq!(condition(&cluster.nodes().get(&second.node_name).await?, CONDITION), "");

    // With no node left to take the traffic, both keep it.
    cluster.azure().schedule_event("Preempt", &["VM"]);
    shows(&cluster, &second, Some("Preempt")).await?;
    cluster.reaches(address, 80, &[&first, &second]).await?;
    second_manager.terminate().await?;
    let _without_the_flag = cluster.node_manager(&second).start()?;
    shows(&cluster, &second, None).await?;
    cluster.reaches(address, 80, &[&second]).await?;

    manager.terminate().await?;
    controller.terminate().await?;
    cluster.azure().inject(Fault::outage_of(AzureService::Metadata).path("scheduledevents"));
    cluster.azure().end_events("Reboot");
    let _manager = watch(&first)?;
    until_faults_taken(&cluster, 2).await?;
    shows(&cluster, &first, Some("Reboot")).await?;
    cluster.azure().clear_faults();
    shows(&cluster, &first, None).await?;
    let _controller = start_controller()?;
    cluster.reaches(address, 80, &[&first, &second]).await?;
    cluster.finish()
}
