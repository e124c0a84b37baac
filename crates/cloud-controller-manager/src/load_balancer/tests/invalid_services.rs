//! An invalid Service keeps all that it has, and gets a message that explains the mistake.

use super::fixture::*;

#[test]
fn a_bad_annotation_is_named_changes_nothing_and_does_not_block_deletion() {
    for (key, value, accepted) in [
        ("azure-load-balancer-tcp-idle-timeout", "3", "from 4 to 100"),
        ("azure-load-balancer-tcp-idle-timeout", "101", "from 4 to 100"),
        ("azure-load-balancer-health-probe-interval", "4", "from 5"),
        ("azure-load-balancer-health-probe-num-of-probe", "1", "from 2"),
        ("port_81_health-probe_interval", "5s", "from 5"),
        ("port_81_health-probe_num-of-probe", "24", "from 2"),
        ("port_81_health-probe_port", "absent", "a Service port's name or number"),
        ("port_81_health-probe_port", "65536", "to 65535"),
        ("azure-load-balancer-ipv4", "203.0.113", "an IPv4 address"),
        ("azure-load-balancer-ipv4", "2001:db8::1", "an IPv4 address"),
        ("azure-pip-name", " ", "a public IP's name"),
        ("azure-load-balancer-resource-group", "a/b", "a resource group's name"),
        ("azure-dns-label-name", "a.b", "a DNS label"),
        ("azure-additional-public-ips", "192.0.2.1,x", "an IP address"),
        ("azure-allowed-service-tags", "", "an Azure service tag"),
    ] {
        let mut env = TestEnv::new();
        assert_eq!(
            env.apply(web()).apply(web().ports("81").with(key, value)).write_summaries(),
            NONE,
            "{key}"
        );
        assert!(
            env.status("web")
                .starts_with(&format!("198.51.100.1 failed: annotation {key} is {value:?}: expected"))
        );
        env.assert_fails("web", accepted);
        assert_eq!(env.delete("web").status("web"), "gone");
        assert_eq!([env.ips(), env.load_balancer_names(), env.security_rules()].concat(), NONE);
    }
}

#[test]
fn a_probe_must_notice_a_failure_within_two_minutes() {
    let service =
        web().with("port_80_health-probe_interval", "30").with("port_80_health-probe_num-of-probe", "4");
    TestEnv::new().apply(service).assert_fails("web", "under 120");
}

#[test]
fn an_unparsable_address_in_the_spec_is_invalid() {
    TestEnv::new()
        .apply(web().spec(json!({"loadBalancerIP": "x"})))
        .assert_fails("web", "spec.loadBalancerIP is \"x\"");
}

#[test]
fn an_invalid_service_keeps_its_resources_while_other_services_change() {
    for service in [
        web(),
        web().without_floating_ip(),
        web().internal().dual_stack().ranges("7.0.0.0/8,::/0").deny_all(),
    ] {
        let mut env = TestEnv::new();
        let state =
            |env: &TestEnv| [env.frontends(), env.rules(), env.probes(), env.ips(), env.security_rules()];
        let before = state(env.apply(service));
        env.apply(web().ports("81").invalid()).restart();
        assert_eq!(
            state(env.apply(api().without_floating_ip()).apply(db().internal()).delete("api").delete("db")),
            before
        );
    }
}

#[test]
fn an_invalid_services_pool_still_follows_nodes_and_their_ports_are_opened() {
    let mut env = TestEnv::new();
    env.apply(web().without_floating_ip())
        .apply(web().without_floating_ip().invalid())
        .add_vm("vm-2", "set-a")
        .settle();
    assert_eq!(env.pools(), ["kubernetes/kubernetes: vm-0 vm-1 vm-2"]);
    assert_eq!(env.security_rules(), ["500: allow Tcp Internet -> 10.0.0.4,10.0.0.5,10.0.0.6 port 30080"]);
}

#[test]
fn a_misleading_or_ineffective_annotation_only_gets_a_warning() {
    for (key, value, warning) in [
        ("azure-load-balancer-intrenal", "true", "the nearest known key is azure-load-balancer-internal"),
        ("port_80_health-probe_path", "/", "the nearest known key is port_80_health-probe_"),
        ("port_81_no_lb_rule", "true", "has no port 81"),
        ("azure-load-balancer-mixed-protocols", "true", "no longer has any effect"),
        ("azure-shared-securityrule", "true", "no longer has any effect"),
        ("azure-load-balancer-internal", "yes", "is read as false"),
        ("azure-disable-load-balancer-floating-ip", "true ", "is read as false"),
        ("azure-load-balancer-health-probe-protocol", "grpc", "is read as `tcp`"),
        ("azure-load-balancer-enable-high-availability-ports", "true", "unless the Service is internal"),
        ("azure-load-balancer-internal-subnet", "apps", "the Service is public"),
        ("azure-load-balancer-ipv6", "2001:db8::1", "lacks IPv6"),
        ("azure-deny-all-except-load-balancer-source-ranges", "true", "no effect without a source range"),
    ] {
        let mut env = TestEnv::new();
        env.apply(web()).apply(web().with(key, value)).assert_event("web", warning);
        assert_eq!((env.status("web"), env.write_summaries().len()), ("198.51.100.1".into(), 0), "{key}");
    }
}

#[test]
fn internal_set_to_capitalised_true_gives_a_live_public_service_the_rules_of_an_internal_one() {
    let mut env = TestEnv::new();
    env.apply(web().families("IPv6").ports("9"));
    env.apply(web().families("IPv6").ports("9").with("azure-load-balancer-internal", "True"));
    env.assert_event("web", "SurprisingAnnotation");
    assert_eq!(env.frontends(), ["kubernetes/WEB: public IP kubernetes-WEB"]);
    assert_eq!(env.rules(), ["WEB-TCP-9: Tcp WEB:9 -> kubernetes-IPv6:30009, no floating IP, TCP reset"]);
    assert_eq!(env.security_rules(), NONE);
}
