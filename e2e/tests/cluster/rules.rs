//! The annotations that shape rules and probes.

use crate::support::*;

fn assert_properties(child: &Value, wanted: Value) {
    for (key, value) in wanted.as_object().unwrap() {
        assert_eq!(&child["properties"][key], value, "{key} of {}", child["name"]);
    }
}

#[tokio::test]
async fn annotations_shape_rules_and_probes() -> Result<()> {
    let (cluster, node, _controller) = running().await?;
    let tuned = (ServiceSpec::new("tuned", 80).port("TCP", 81).port("TCP", 82))
        .annotate("azure-load-balancer-tcp-idle-timeout", 30)
        .annotate("azure-load-balancer-disable-tcp-reset", true)
        .annotate("azure-load-balancer-health-probe-interval", 10)
        .annotate("port_80_health-probe_protocol", "https")
        .annotate("port_80_health-probe_request-path", "/ready")
        .annotate("port_80_health-probe_num-of-probe", 3)
        .annotate("port_81_no_probe_rule", true)
        .annotate("port_82_no_lb_rule", true);
    cluster.create_service(tuned).await?;
    let fixed = ServiceSpec::new("fixed", 80).annotate("azure-disable-load-balancer-floating-ip", true);
    let node_port = cluster.create_service(fixed).await?["spec"]["ports"][0]["nodePort"].clone();
    let all_ports = ServiceSpec::new("all-ports", 80).internal();
    cluster
        .create_service(all_ports.annotate("azure-load-balancer-enable-high-availability-ports", true))
        .await?;

    let address = cluster.address("tuned").await?;
    let flow = cluster.reaches(address, 80, &[&node]).await?;
    assert_properties(
        &flow.rule,
        json!({"idleTimeoutInMinutes": 30, "enableTcpReset": false, "enableFloatingIP": true}),
    );
    let probe =
        json!({"protocol": "Https", "requestPath": "/ready", "intervalInSeconds": 10, "probeThreshold": 3});
    assert_properties(&flow.probe.context("no probe")?, probe);
    assert!(cluster.reaches(address, 81, &[&node]).await?.probe.is_none());
    assert!(cluster.azure().trace(address, "Tcp", 82).is_err());

    let flow = cluster.reaches(cluster.address("fixed").await?, 80, &[&node]).await?;
    assert_properties(
        &flow.rule,
        json!({"enableFloatingIP": false, "backendPort": node_port, "enableTcpReset": true}),
    );
    let flow = cluster.reaches(cluster.address("all-ports").await?, 12345, &[&node]).await?;
    assert_properties(&flow.rule, json!({"protocol": "All", "frontendPort": 0}));
    cluster.finish()
}

#[tokio::test]
async fn the_shared_probe_stays_while_any_rule_uses_it() -> Result<()> {
    let cluster = cluster().await?;
    let node = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let _controller = cluster
        .controller()
        .config(json!({"clusterServiceLoadBalancerHealthProbeMode": "shared"}))
        .start()?;
    cluster.create_service(ServiceSpec::new("first", 80)).await?;
    let second = cluster.expose(ServiceSpec::new("second", 80)).await?;
    cluster.address("first").await?;
    cluster.forbid_outage(second, 80);
    cluster.delete_service("first").await?;

    let probe = cluster.reaches(second, 80, &[&node]).await?.probe.context("no probe")?;
    assert_eq!(probe["name"], "cluster-service-shared-health-probe");
    assert_properties(&probe, json!({"protocol": "Http", "port": 10256, "requestPath": "/healthz"}));
    cluster.finish()
}
