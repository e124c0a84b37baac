//! Faults that operators have reported against other providers, and that only the real binaries can show.

use crate::support::*;

#[tokio::test]
async fn nodes_go_with_their_scale_set_but_not_for_throttling_or_an_earlier_vm_of_their_name() -> Result<()> {
    let cluster = cluster().await?;
    let mut doomed = Vec::new();
    for _ in 0..3 {
        doomed.push(cluster.add_node(MachineSpec::uniform("doomed")).await?);
    }
    let first = cluster.add_node(MachineSpec::plain("reborn")).await?;
    let _controller = cluster.controller().start()?;
    cluster.azure().delete_machine(&doomed[0].id.root());
    cluster.azure().delete_machine(&first.id);
    for machine in doomed.iter().chain([&first]) {
        cluster.set_ready(machine, false).await?;
        until_node_is_deleted(&cluster, machine).await?;
    }
    let asked = cluster.azure().calls().iter().filter(|call| call.path.contains("/doomed")).count();
    assert!(asked <= 3 * doomed.len(), "{asked} calls about the scale set");

    let mark = cluster.azure().calls().len();
    cluster.azure().inject(Fault::refuse(Refusal::throttled(1)).path("virtualMachines").times(2));
    let starting = [
        cluster.add_node(MachineSpec::plain("reborn")).await?,
        cluster.add_node(MachineSpec::flexible("flex")).await?,
    ];
    for machine in &starting {
        cluster.set_ready(machine, false).await?;
    }
    for machine in &starting {
        let is_seen_twice = |azure: &Azure| {
            let calls = azure.calls().since(mark);
            let seen =
                calls.iter().filter(|call| call.status == 200 && call.path.contains(machine.id.name()));
            ensure!(seen.count() >= 2, "not yet");
            Ok(())
        };
        cluster.until_azure("the controller has judged the VM and come back to it", is_seen_twice).await?;
        cluster.nodes().get(&machine.node_name).await?;
    }
    assert_eq!(cluster.azure().faults_taken(), 2);
    cluster.finish()
}

#[tokio::test]
async fn a_wrong_scale_set_name_is_reported_while_nodes_and_routes_carry_on() -> Result<()> {
    let cluster = cluster().await?;
    let node = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let launch = |set| {
        let config = json!({POOL_TYPE: NIC_POOLS, "loadBalancerSku": "basic", "primaryScaleSetName": set});
        cluster.controller().config(config).routes("10.244.0.0/16")
    };
    let controller = launch("misspelt").start()?;
    cluster.create_service(ServiceSpec::new("web", 80)).await?;
    cluster.event("web", "Warning", &["misspelt"]).await?;
    let passing = cluster.add_node(MachineSpec::uniform("pool")).await?;
    cluster.routed(&passing).await?;
    cluster.azure().delete_machine(&passing.id);
    cluster.set_ready(&passing, false).await?;
    until_node_is_deleted(&cluster, &passing).await?;

    controller.terminate().await?;
    let _controller = launch("pool").start()?;
    cluster.reaches(cluster.address("web").await?, 80, &[&node]).await?;
    cluster.finish()
}

#[tokio::test]
async fn a_dynamic_ip_is_opened_and_published_once_it_is_attached() -> Result<()> {
    let cluster = cluster().await?;
    let node = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let id = cluster_resource(Kind::PublicIp, "dynamic");
    cluster.azure().provision(&id, json!({"properties": {"publicIPAllocationMethod": "Dynamic"}}))?;
    let config = json!({POOL_TYPE: NIC_POOLS, "loadBalancerSku": "basic", "primaryScaleSetName": "pool"});
    let _controller = cluster.controller().config(config).start()?;

    let address = cluster.expose(ServiceSpec::new("web", 80).annotate("azure-pip-name", "dynamic")).await?;
    cluster.reaches(address, 80, &[&node]).await?;
    cluster.delete_service("web").await?;
    assert_eq!(names(&security_rules(&cluster.azure())), [""; 0]);
    assert_eq!(names(&cluster.azure().resources(Kind::PublicIp)), ["dynamic"]);
    cluster.finish()
}

#[tokio::test]
async fn throttling_and_a_small_quota_delay_work_and_fail_none() -> Result<()> {
    const EACH: usize = 30;
    let mut settings = Settings { page_size: 100, ..quick_settings() };
    settings.quota.writes = Bucket { size: 50.0, refill_per_second: 10.0 };
    let cluster = Cluster::start(settings).await?;
    let mut nodes = Vec::new();
    for number in 0..EACH {
        nodes.push(cluster.add_node(MachineSpec::plain(&format!("vm-{number}"))).await?);
        cluster.create_service(ServiceSpec::new(&format!("web-{number}"), 80)).await?;
    }
    for method in [Method::GET, Method::PUT] {
        cluster.azure().inject(Fault::refuse(Refusal::throttled(1)).method(method).times(1));
    }
    // Limits this tight starved upstream's controller.
    let config = json!({
        POOL_TYPE: NIC_POOLS, "cloudProviderRateLimit": true,
        "cloudProviderRateLimitQPS": 0.01, "cloudProviderRateLimitBucket": 1,
        "cloudProviderRateLimitQPSWrite": 0.01, "cloudProviderRateLimitBucketWrite": 1,
    });
    let _controller = cluster.controller().config(config).start()?;
    for number in 0..EACH {
        let address = cluster.address(&format!("web-{number}")).await?;
        cluster.reaches(address, 80, &Vec::from_iter(&nodes)).await?;
    }

    let calls = cluster.azure().calls().clone();
    let throttled = calls.iter().filter(|call| call.error_code == "SubscriptionRequestsThrottled");
    assert_eq!(throttled.count(), 2, "only the injected ones, though the writes outnumber the quota");
    let accepted = |kind| calls.writes().filter(|call| call.kind == Some(kind) && call.status < 300).count();
    assert_eq!([Kind::PublicIp, Kind::Nic].map(accepted), [EACH; 2]);
    assert!(calls.len() < EACH * EACH, "{} calls", calls.len());
    cluster.finish()
}
