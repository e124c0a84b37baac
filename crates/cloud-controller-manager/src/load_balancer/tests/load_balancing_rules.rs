//! Load balancing rules.

use super::fixture::*;

const HA_PORTS: &str = "azure-load-balancer-enable-high-availability-ports";
const NO_RESET: &str = "azure-load-balancer-disable-tcp-reset";
const IDLE: &str = "azure-load-balancer-tcp-idle-timeout";

#[test]
fn each_port_gets_a_rule_shaped_by_the_services_settings() {
    let by_client =
        json!({"sessionAffinity": "ClientIP", "sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 9}}});
    let udp = || web().ports("53/UDP");
    for (service, rule) in [
        (udp(), "WEB-UDP-53: Udp WEB:53 -> kubernetes:53, no probe"),
        (web().ports("9/SCTP").internal(), "WEB-SCTP-9: All WEB:9 -> kubernetes:9, no probe"),
        (web().spec(by_client), "WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset, by source IP"),
        (udp().with(IDLE, " 100 "), "WEB-UDP-53: Udp WEB:53 -> kubernetes:53, no probe, idle 100 min"),
        (web().with(NO_RESET, "TRUE"), "WEB-TCP-80: Tcp WEB:80 -> kubernetes:80"),
        (web().with(NO_RESET, " true"), "WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset"),
        (
            web().without_floating_ip(),
            "WEB-TCP-80: Tcp WEB:80 -> kubernetes:30080, no floating IP, TCP reset",
        ),
        (
            web().internal().families("IPv6"),
            "WEB-TCP-80: Tcp WEB:80 -> kubernetes-IPv6:30080, no floating IP, TCP reset",
        ),
        (web().with(HA_PORTS, "true"), "WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset"),
        (
            web().ports("80 443").with("port_443_no_lb_rule", "true").with("port_80_no_probe_rule", "true"),
            "WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, no probe, TCP reset",
        ),
    ] {
        assert_eq!(TestEnv::new().apply(service).rules(), [rule]);
    }
}

#[test]
fn tcp_reset_is_sent_only_for_tcp_on_the_standard_sku() {
    for (sku, service, sent) in [
        ("standard", web().with(NO_RESET, "true"), json!(false)),
        ("standard", web().ports("53/UDP"), json!(null)),
        ("BASIC", web(), json!(null)),
    ] {
        let load_balancer = TestEnv::with(json!({"loadBalancerSku": sku}))
            .apply(service)
            .azure
            .get("loadBalancers/kubernetes");
        assert_eq!(
            load_balancer["properties"]["loadBalancingRules"][0]["properties"]["enableTcpReset"],
            sent
        );
    }
}

#[test]
fn sctp_and_ha_ports_need_an_internal_service_on_the_standard_sku() {
    let basic = || TestEnv::with(json!({"loadBalancerSku": "basic"}));
    TestEnv::new().apply(web().ports("9/SCTP")).assert_fails("web", "SCTP needs an internal Service");
    basic().apply(web().ports("9/SCTP").internal()).assert_fails("web", "SCTP needs an internal Service");
    assert_eq!(
        basic().apply(web().internal().with(HA_PORTS, "true")).rules(),
        ["WEB-TCP-80: Tcp WEB:80 -> kubernetes:80"]
    );
}

#[test]
fn ha_ports_give_one_rule_a_family_named_after_the_first_port() {
    let service =
        web().ports("53/UDP 80").internal().with(HA_PORTS, "true").with("port_53_no_lb_rule", "true");
    let mut env = TestEnv::new();
    assert_eq!(
        env.apply(service.clone().dual_stack().without_floating_ip()).rules(),
        [
            "WEB-UDP-53-IPv6: All WEB-IPv6:0 -> kubernetes-IPv6:0, no floating IP, TCP reset",
            "WEB-UDP-53: All WEB:0 -> kubernetes:0, TCP reset"
        ]
    );
    assert_eq!(
        TestEnv::new().apply(service.with(NO_RESET, "true")).rules(),
        ["WEB-UDP-53: All WEB:0 -> kubernetes:0"]
    );
}

#[test]
fn a_rule_is_rewritten_only_for_a_difference_that_matters() {
    for (service, change, is_written) in [
        (web(), json!({"idleTimeoutInMinutes": null, "disableOutboundSnat": null, "novel": 1}), false),
        (web().with(NO_RESET, "true"), json!({"enableTcpReset": null}), false),
        (web().ports("53/UDP"), json!({"enableTcpReset": true}), false),
        (web(), json!({"enableTcpReset": null}), true),
        (web(), json!({"idleTimeoutInMinutes": 5}), true),
        (web(), json!({"loadDistribution": "SourceIP"}), true),
        (web(), json!({"backendPort": 81}), true),
        (web(), json!({"enableFloatingIP": false}), true),
        (web(), json!({"probe": null}), true),
        (web(), json!({"backendAddressPool": null}), true),
    ] {
        let mut env = TestEnv::new();
        env.apply(service).azure.edit("loadBalancers/kubernetes", |load_balancer| {
            merge(&mut load_balancer["properties"]["loadBalancingRules"][0]["properties"], &change);
        });
        assert_eq!(
            env.restart().write_summaries(),
            is_written.then_some("write loadBalancers/kubernetes").as_slice(),
            "{change}"
        );
    }
}

#[test]
fn a_port_that_is_dropped_loses_its_rule_and_probe() {
    let mut env = TestEnv::new();
    env.apply(web().ports("80 443")).apply(web());
    assert!(
        env.writes()
            .contains(&"write loadBalancers/kubernetes\n  - probe WEB-TCP-443\n  - rule WEB-TCP-443".into())
    );
}
