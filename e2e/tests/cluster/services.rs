//! The life of a Service.

use crate::support::*;

#[tokio::test]
async fn a_public_service_gets_upstreams_names_and_leaves_nothing_behind() -> Result<()> {
    let (cluster, node, _controller) = running().await?;
    let prefix = name_prefix(&cluster.create_service(ServiceSpec::new("web", 80).port("UDP", 53)).await?);
    let address = cluster.address("web").await?;

    // With no wait: an address in the status promises that traffic flows.
    let client = cluster.azure().client_of(address);
    let tcp = cluster.azure().connect(client, address, "Tcp", 80)?;
    let udp = cluster.azure().connect(client, address, "Udp", 53)?;
    assert!(!cluster.azure().admits(client, address, "Tcp", 53));
    assert_eq!((tcp.load_balancer.as_str(), tcp.backends), ("kubernetes", [node.private_ip].into()));
    assert_eq!(names(&[tcp.rule, udp.rule]), [format!("{prefix}-TCP-80"), format!("{prefix}-UDP-53")]);
    assert!(udp.probe.is_none());

    let service = cluster.services().get("web").await?;
    assert_eq!(tcp.probe.context("no probe")?["properties"]["port"], service["spec"]["ports"][0]["nodePort"]);
    assert_eq!(service["metadata"]["finalizers"], json!([FINALIZER]));
    let ip = public_ip(&cluster.azure(), address)?;
    assert_eq!(ip.text("/name"), format!("kubernetes-{prefix}"));
    assert_eq!(
        ip["tags"],
        json!({"k8s-azure-service": "default/web", "k8s-azure-cluster-name": "kubernetes", "cost-center": "platform"})
    );
    assert_eq!(ip.items("/zones").len(), ZONES.len());
    cluster.event("web", "Normal", &["EnsuredLoadBalancer"]).await?;

    cluster.delete_service("web").await?;
    assert_nothing_is_left(&cluster);
    cluster.finish()
}

#[tokio::test]
async fn edits_keep_the_address_and_never_interrupt_the_port_that_stays() -> Result<()> {
    let (cluster, node, _controller) = running().await?;
    let address = cluster.expose(ServiceSpec::new("web", 80).port("TCP", 8080)).await?;
    cluster.forbid_outage(address, 80);
    let ports = json!([{"name": "tcp-80", "port": 80}, {"name": "tls", "port": 443}]);
    let edit =
        json!({"spec": {"ports": ports, "externalTrafficPolicy": "Local", "sessionAffinity": "ClientIP"}});
    let service = cluster.services().patch("web", edit).await?;

    let flow = cluster.reaches(address, 443, &[&node]).await?;
    assert_eq!(flow.rule.text("/properties/loadDistribution"), "SourceIP");
    let probe = &flow.probe.context("no probe")?["properties"];
    assert_eq!(probe["port"], service["spec"]["healthCheckNodePort"]);
    assert_eq!((probe.text("/protocol"), probe.text("/requestPath")), ("Http", "/healthz"));
    let closed = |azure: &Azure| {
        ensure!(azure.trace(address, "Tcp", 8080).is_err(), "its rule stays");
        ensure!(!azure.admits(azure.client_of(address), address, "Tcp", 8080), "the NSG admits it");
        Ok(())
    };
    cluster.until_azure("the old port is closed", closed).await?;
    assert_eq!(cluster.addresses("web").await?, [address]);
    cluster.finish()
}

#[tokio::test]
async fn a_service_turns_internal_and_then_stops_being_a_load_balancer() -> Result<()> {
    let (cluster, node, _controller) = running().await?;
    let public = cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.annotate("web", "azure-load-balancer-internal", Some("true")).await?;
    let moved = async || {
        ensure!(cluster.azure().resources(Kind::PublicIp).is_empty(), "the public IP stays");
        cluster.addresses("web").await?.pop().filter(|address| *address != public).context("the status stays")
    };
    let private = cluster.until("it has only a private address", moved).await?;
    assert!(SUBNET_PREFIX.parse::<ipnet::IpNet>()?.contains(&private));
    assert_eq!(cluster.reaches(private, 80, &[&node]).await?.load_balancer, "kubernetes-internal");
    assert_eq!(names(&security_rules(&cluster.azure())), [""; 0]);

    cluster.services().patch("web", json!({"spec": {"type": "ClusterIP"}})).await?;
    let released = async || {
        let service = cluster.services().get("web").await?;
        ensure!(
            !service.has("/metadata/finalizers/0") && !service.has("/status/loadBalancer/ingress/0"),
            "{service}"
        );
        Ok(())
    };
    cluster.until("it is released", released).await?;
    assert_nothing_is_left(&cluster);
    cluster.finish()
}

#[tokio::test]
async fn a_restart_writes_nothing() -> Result<()> {
    let cluster = cluster().await?;
    let nodes = one_node_of_each_kind(&cluster).await?;
    let launch = || cluster.controller().config(json!({POOL_TYPE: NIC_POOLS, "tags": "team=shop"}));
    let controller = launch().start()?;
    cluster.create_service(ServiceSpec::new("db", 5432).internal()).await?;
    let ranges = json!({"loadBalancerSourceRanges": ["192.0.2.0/24"]});
    let web = cluster.expose(ServiceSpec::new("web", 80).port("UDP", 53).local().spec(ranges)).await?;
    cluster.reaches(web, 80, &nodes.each_ref()).await?;
    cluster.reaches(cluster.address("db").await?, 5432, &nodes.each_ref()).await?;
    for set in ["pool", "flex"] {
        until_model_joins(&cluster, set, 2).await?;
    }
    cluster.until_quiet().await?;
    assert!(controller.terminate().await?.status.success());

    // The status coming back shows that the new process has read Azure and planned.
    cluster.services().patch_status("web", json!({"loadBalancer": {"ingress": null}})).await?;
    let mark = cluster.azure().calls().len();
    let _controller = launch().start()?;
    assert_eq!(cluster.address("web").await?, web);
    cluster.until_quiet().await?;
    assert_eq!(writes_since(&cluster, mark), [""; 0]);
    cluster.finish()
}

#[tokio::test]
async fn an_invalid_service_keeps_what_it_has_and_holds_up_nobody() -> Result<()> {
    const TIMEOUT: &str = "azure-load-balancer-tcp-idle-timeout";
    let (cluster, first, _controller) = running().await?;
    let address = cluster.expose(ServiceSpec::new("typo", 80)).await?;
    cluster.forbid_outage(address, 80);
    cluster.annotate("typo", TIMEOUT, Some("soon")).await?;
    cluster.create_service(ServiceSpec::new("never-valid", 80).annotate(TIMEOUT, 101)).await?;
    cluster.event("typo", "Warning", &[TIMEOUT, "soon"]).await?;
    cluster.event("never-valid", "Warning", &[TIMEOUT, "101"]).await?;

    let second = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let other = cluster.expose(ServiceSpec::new("other", 443)).await?;
    cluster.reaches(other, 443, &[&first, &second]).await?;
    cluster.reaches(address, 80, &[&first, &second]).await?;
    assert_eq!(cluster.addresses("typo").await?, [address]);
    assert!(cluster.addresses("never-valid").await?.is_empty());

    cluster.azure().stop_watching_flows();
    cluster.forbid_outage(other, 443);
    cluster.delete_service("typo").await?;
    cluster.delete_service("never-valid").await?;
    assert_eq!(cluster.azure().resources(Kind::PublicIp).len(), 1);
    cluster.finish()
}

#[tokio::test]
async fn what_others_put_on_the_load_balancer_survives() -> Result<()> {
    let (cluster, _node, _controller) = running().await?;
    cluster.expose(ServiceSpec::new("first", 80)).await?;
    cluster.until_quiet().await?;
    let load_balancer = cluster_resource(Kind::LoadBalancer, "kubernetes");
    let (outbound_ip, _) = add_user_ip(&cluster, RESOURCE_GROUP, "outbound")?;
    let pool = load_balancer.child("backendAddressPools", "kubernetes");
    let frontend = load_balancer.child("frontendIPConfigurations", "outbound");
    cluster.azure().edit(&load_balancer, |body| {
        let properties = &mut body["properties"];
        let frontends = properties["frontendIPConfigurations"].as_array_mut().unwrap();
        frontends
            .push(json!({"name": "outbound", "properties": {"publicIPAddress": outbound_ip.reference()}}));
        properties["unknownToUs"] = json!({"list": []});
        properties["outboundRules"] = json!([{"name": "egress", "properties": {
            "protocol": "All",
            "frontendIPConfigurations": [frontend.reference()],
            "backendAddressPool": pool.reference(),
        }}]);
    })?;

    // The controller's copy is now stale, so its next write meets a conflict.
    cluster.expose(ServiceSpec::new("second", 80)).await?;
    cluster.delete_service("first").await?;
    cluster.delete_service("second").await?;
    let body = cluster.azure().resource(&load_balancer).context("the load balancer was deleted")?;
    assert_eq!(names(body.items("/properties/frontendIPConfigurations")), ["outbound"]);
    assert_eq!(names(body.items("/properties/outboundRules")), ["egress"]);
    assert_eq!(body["properties"]["unknownToUs"], json!({"list": []}));
    assert_eq!(names(&cluster.azure().resources(Kind::PublicIp)), ["outbound"]);
    cluster.finish()
}
