//! `explain`.

use super::support::{Writes, assert_has, printed, writes};
use crate::support::*;

#[tokio::test]
async fn explain_shows_the_traffic_path_where_each_setting_comes_from_and_likely_mistakes() -> Result<()> {
    let cluster = cluster().await?;
    let explain = |name| cluster.controller().subcommand("explain").argument(name);
    let ports = json!({"ports": [{"port": 443, "appProtocol": "http"}], "loadBalancerSourceRanges": ["192.0.2.0/24"]});
    let web = ServiceSpec::new("web", 443).annotate("azure-load-balancer-tcp-idle-timeout", 30).spec(ports);
    cluster.create_service(web).await?;
    let text = printed(explain("default/web"), 0).await?;
    assert_has(
        &text,
        &["waiting for a controller", "address (new address)", "pool kubernetes has no member"],
    );
    assert_eq!(writes(&cluster)?, Writes { azure: 0, kubernetes: Vec::new() });

    let node = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let controller = cluster.controller().start()?;
    let address = cluster.address("web").await?;
    controller.terminate().await?;
    let text = printed(explain(" Default/Web"), 0).await?;
    assert!(text.starts_with("Service default/web is ready\n"), "{text}");
    assert_has(
        &text,
        &[
            &format!("address {address}"),
            "idle timeout 30 min ← annotation azure-load-balancer-tcp-idle-timeout",
            "from 192.0.2.0/24 ← spec.loadBalancerSourceRanges",
            "protocol HTTP ← spec.ports.appProtocol",
            "interval 5 s, count 2 ← default",
            &format!("└─ member {}: address {}", node.node_name, node.private_ip),
            "! the appProtocol of port 443",
        ],
    );
    assert!(!text.contains("denies"), "{text}");

    let group = cluster_resource(Kind::SecurityGroup, SECURITY_GROUP);
    let deny = json!({
        "priority": 100, "direction": "Inbound", "access": "Deny", "protocol": "*", "sourcePortRange": "*",
        "sourceAddressPrefix": "*", "destinationAddressPrefix": "*", "destinationPortRange": "*",
    });
    cluster.azure().edit(&group, |group| {
        let mut rules = group.items("/properties/securityRules").to_vec();
        rules.push(json!({"name": "lockdown", "properties": deny}));
        group["properties"]["securityRules"] = rules.into();
    })?;
    cluster.annotate("web", "azure-load-balancer-tcp-idle-timeout", Some("10")).await?;
    let before = writes(&cluster)?;
    let explained: Value = printed(explain("web").flag("output", "json"), 0).await?.parse()?;
    assert_eq!(
        (explained.text("/state"), explained.text("/pending/0/after/idle timeout")),
        ("waiting", "10 min")
    );
    let rule = &explained["path"][0]["next"][0]["next"][0];
    assert_eq!((rule.text("/kind"), rule.text("/next/0/name")), ("rule", "lockdown"));
    assert_has(
        &explained["warnings"].to_string(),
        &["at priority 100 it denies TCP 443", "denies the health probes"],
    );

    cluster.annotate("web", "azure-load-balancer-tcp-idle-timeout", Some("soon")).await?;
    assert_has(&printed(explain("web"), 0).await?, &["is blocked: annotation", &address.to_string()]);
    assert_has(&printed(explain("default/wbe"), 1).await?, &["did you mean default/web?"]);
    assert_has(&printed(explain("kubernetes"), 1).await?, &["type LoadBalancer"]);
    assert_eq!(writes(&cluster)?, before);
    cluster.finish()
}

#[tokio::test]
async fn explain_and_plan_show_an_internal_services_deny_rule_and_its_absence() -> Result<()> {
    let cluster = cluster().await?;
    let command = |name| cluster.controller().subcommand(name);
    cluster.add_node(MachineSpec::uniform("pool")).await?;
    let db = ServiceSpec::new("db", 5432)
        .annotate("azure-load-balancer-internal", true)
        .annotate("azure-disable-load-balancer-floating-ip", true)
        .annotate("azure-allowed-ip-ranges", "10.225.0.0/24");
    cluster.create_service(db).await?;
    let text = printed(command("plan"), 1).await?;
    assert_has(&text, &["k8s-azure-lb_deny_IPv4", "AzureLoadBalancer"]);
    assert!(!text.contains("shut out"), "{text}");

    let controller = cluster.controller().start()?;
    cluster.address("db").await?;
    controller.terminate().await?;
    let text = printed(command("explain").argument("db"), 0).await?;
    assert_has(&text, &["← the sources of an internal Service", "← its health probes"]);
    assert!(!text.contains("denies"), "{text}");

    // As upstream leaves it.
    cluster.azure().edit(&cluster_resource(Kind::SecurityGroup, SECURITY_GROUP), |group| {
        let mut rules = group.items("/properties/securityRules").to_vec();
        rules.retain(|rule| rule.to_string().contains("10.225.0.0/24"));
        group["properties"]["securityRules"] = rules.into();
    })?;
    assert_has(&printed(command("explain").argument("db"), 0).await?, &["the whole virtual network gets in"]);
    printed(command("plan"), 0).await?;
    cluster.annotate("db", "azure-allowed-ip-ranges", Some("10.225.0.0/25")).await?;
    assert_has(&printed(command("plan"), 1).await?, &["k8s-azure-lb_deny_IPv4", "are shut out"]);
    cluster.finish()
}
