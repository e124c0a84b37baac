//! A value, a misspelt key or a label that may mean "private" or "closed" exposes nothing new.

use super::{fixture::*, private_link::with_private_link};

const INTERNAL: &str = "azure-load-balancer-internal";
const RANGES: &str = "azure-allowed-ip-ranges";
const DENY_ALL: &str = "azure-deny-all-except-load-balancer-source-ranges";

fn with_key(key: &str, value: &str) -> Manifest {
    web().merged(json!({"metadata": {"annotations": {key: value}}}))
}

fn with_label(key: &str, value: &str) -> Manifest {
    web().merged(json!({"metadata": {"labels": {key: value}}}))
}

fn perhaps_private() -> Vec<Manifest> {
    let values = ["yes", "True", "TRUE", " true", "true\r\n", "\u{feff}true", "1", "on", "\"true\"", "ture"];
    let names = [
        "azure-loadbalancer-internal",
        "azure_load_balancer_internal",
        "Azure-Load-Balancer-Internal",
        "azure-load-balancer-intrenal",
        "azure-internal-load-balancer",
        "azure-lb-internal",
        "azure-load-balancer-private",
        "load-balancer-internal",
    ];
    let keys = [
        INTERNAL,
        "service.kubernetes.io/azure-load-balancer-internal",
        "service.beta.kubernets.io/azure-load-balancer-interal",
        "service.beta.kubernetes.io.azure-load-balancer-internal",
    ];
    let mut services = Vec::from_iter(values.map(|value| web().with(INTERNAL, value)));
    services.extend(names.map(|name| web().with(name, "true")));
    services.extend(keys.map(|key| with_key(key, "true")));
    services.push(with_label("service.beta.kubernetes.io/azure-load-balancer-internal", "true"));
    services.push(web().with(INTERNAL, "false").with(names[0], "true"));
    services
}

fn perhaps_restricted() -> [Manifest; 6] {
    [
        web().with("azure-allowed-ip-range", "7.0.0.0/8"),
        web().with("azure-allowed-ip-range", "7.0.0.0/8").ranges("0.0.0.0/0"),
        web().with("azure-load-balancer-source-ranges", "7.0.0.0/8"),
        with_key("loadBalancerSourceRanges", "7.0.0.0/8"),
        web().with("azure-allowed-servicetags", "AzureCloud"),
        with_label("service.beta.kubernetes.io/azure-allowed-service-tags", "AzureCloud"),
    ]
}

#[test]
fn a_new_service_that_may_be_private_gets_no_public_ip_and_an_internal_one_stays_internal() {
    for service in perhaps_private() {
        let mut env = TestEnv::new();
        env.apply(service.clone()).assert_fails("web", INTERNAL);
        assert_eq!(env.write_summaries(), ["claim web"]);
        assert_eq!(env.apply(web().internal()).apply(service).write_summaries(), NONE);
        env.assert_fails("web", INTERNAL);
        assert_eq!(env.delete("web").load_balancer_names(), NONE);
    }
}

#[test]
fn a_live_public_service_stays_with_a_warning_and_is_kept_up() {
    for base in [web(), web().dual_stack(), web().without_floating_ip()] {
        let (mut env, service) = (TestEnv::new(), base.clone().with(INTERNAL, "yes"));
        assert_eq!(env.apply(base).stage(service.clone()).restart().write_summaries(), NONE);
        env.assert_event("web", "live without that restriction");
        let rules = env.rules();
        assert_eq!(env.drop_first("loadBalancers/kubernetes", "loadBalancingRules").restart().rules(), rules);
        let security_rules = env.security_rules();
        env.drop_first("networkSecurityGroups/nsg", "securityRules").refresh().settle();
        assert_eq!(env.security_rules().len(), security_rules.len());
        assert!(env.apply(service.ranges("7.0.0.0/8")).security_rules()[0].contains("7.0.0.0/8"));
        assert!(!env.status("web").contains("failed"));
    }
}

#[test]
fn a_live_public_service_that_may_be_private_gains_no_address_and_no_port() {
    let mut env = TestEnv::new();
    env.azure.add_ip("mine", "203.0.113.1", json!({}));
    let pinned = || web().pinned("203.0.113.1");
    for edit in [web(), pinned().dual_stack(), pinned().ports("80 543")] {
        assert_eq!(env.apply(pinned()).apply(edit.with(INTERNAL, "yes")).write_summaries(), NONE);
        env.assert_fails("web", INTERNAL);
    }
}

#[test]
fn a_public_service_that_capitalised_true_keeps_closed_is_not_opened_by_another_doubtful_value() {
    let mut env = TestEnv::new();
    assert_eq!(env.apply(web()).apply(web().with(INTERNAL, "True")).security_rules(), NONE);
    assert_eq!(env.apply(web().with(INTERNAL, "yes")).security_rules(), NONE);
}

#[test]
fn sources_that_are_not_read_open_neither_a_new_service_nor_a_restricted_one() {
    let variants: [fn(Manifest) -> Manifest; 3] =
        [|it| it, Manifest::without_floating_ip, Manifest::internal];
    for (service, vary) in
        perhaps_restricted().iter().flat_map(|service| variants.map(|vary| (service, vary)))
    {
        let (mut env, service) = (TestEnv::new(), vary(service.clone()));
        assert_eq!(env.apply(service.clone()).write_summaries(), ["claim web"]);
        env.apply(vary(web().with(RANGES, "7.0.0.0/8")))
            .apply(service)
            .assert_fails("web", "nothing is made");
        assert_eq!(env.write_summaries(), NONE);
    }
}

#[test]
fn a_doubtful_request_for_no_security_rules_opens_nothing() {
    let mut env = TestEnv::new();
    assert_eq!(env.apply(web().with("azure-disable-load-balancer-nsg-rule", "yes")).security_rules(), NONE);
}

#[test]
fn a_neighbours_open_port_does_not_count_as_the_services_own() {
    let (mut env, sharer) = (TestEnv::new(), || api().pinned("198.51.100.1"));
    env.apply(web()).apply(sharer().with(RANGES, "7.0.0.0/8"));
    assert_eq!(env.apply(sharer().with("azure-allowed-ip-range", "7.0.0.0/8")).write_summaries(), NONE);
}

#[test]
fn a_service_that_is_open_already_stays_open_beside_sources_that_are_not_read() {
    for base in [web(), web().without_floating_ip(), web().internal()] {
        let mut env = TestEnv::new();
        env.apply(base.clone()).stage(base.with("azure-allowed-ip-range", "7.0.0.0/8")).restart();
        assert_eq!((env.write_summaries().len(), env.status("web").contains("failed")), (0, false));
    }
}

#[test]
fn a_doubtful_deny_all_or_port_flag_lifts_nothing() {
    let ranged = || web().ports("80 443").ranges("7.0.0.0/8");
    for (key, doubtful_key, value) in [
        (DENY_ALL, DENY_ALL, "true "),
        (DENY_ALL, "azure-deny-all-except-loadbalancer-source-range", "true"),
        ("port_443_no_lb_rule", "port_443_no_lb_rule", "yes"),
        ("port_443_no_lb_rule", "port-443-no-lb-rule", "true"),
    ] {
        let (mut env, doubtful) = (TestEnv::new(), || ranged().with(doubtful_key, value));
        env.apply(doubtful()).assert_fails("web", key);
        assert_eq!(env.apply(ranged().with(key, "true")).apply(doubtful()).write_summaries(), NONE, "{key}");
        assert_eq!(env.apply(ranged()).apply(doubtful()).status("web"), "198.51.100.1");
    }
}

#[test]
fn a_misspelt_visibility_beside_a_star_makes_no_private_link() {
    let service =
        with_private_link(web()).with("azure-pls-visibility", "*").with("azure-pls-visiblity", "one");
    let mut env = TestEnv::new();
    env.apply(service).assert_fails("web", "write annotation azure-pls-visibility");
    assert_eq!(env.private_links(), NONE);
}

#[test]
fn other_vendors_keys_and_plain_refusals_hold_nothing_back() {
    let names = [
        "aws-load-balancer-internal",
        "oci-load-balancer-internal",
        "openstack-internal-load-balancer",
        "scw-loadbalancer-private",
        "aws-load-balancer-source-ranges",
        "azure-load-balancer-external",
    ];
    let keys = [
        "internal",
        "example.com/internal-lb",
        "networking.gke.io/internal-load-balancer-allow-global-access",
    ];
    let services = (names.map(|name| web().with(name, "true")).into_iter())
        .chain(keys.map(|key| with_key(key, "true")))
        .chain(keys.map(|key| with_label(key, "true")))
        .chain(
            ["false", " False\r\n", "\u{feff}false", "no", "0", ""].map(|value| web().with(INTERNAL, value)),
        )
        .chain([web().with("azure-loadbalancer-internal", "false")]);
    for (at, service) in services.enumerate() {
        assert_eq!(TestEnv::new().apply(service).status("web"), "198.51.100.1", "{at}");
    }
}

#[test]
fn the_upgrade_to_standard_waits_for_an_internal_service_that_could_not_be_put_back() {
    let mut env = TestEnv::with(json!({"loadBalancerSku": "basic"}));
    env.apply(web().internal()).apply(api().internal()).apply(web().with(INTERNAL, "yes"));
    assert_eq!(env.restart_with(json!({"loadBalancerSku": "standard"})).write_summaries(), NONE);
}
