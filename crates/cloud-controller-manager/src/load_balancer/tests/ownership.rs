//! What is ours to change or delete, and what is left alone.

use super::fixture::*;

const LOAD_BALANCER: &str = "loadBalancers/kubernetes";
const USERS: &str = "k8s-azure-service";
const CLUSTER: &str = "k8s-azure-cluster-name";

#[test]
fn tags_and_not_its_name_decide_whether_an_ip_goes_with_its_service() {
    for (tags, left) in [
        (json!({}), Some("")),
        (json!({USERS: "", "service": "shop/web"}), Some("k8s-azure-service= service=shop/web")),
        (
            json!({USERS: "shop/web", CLUSTER: "x"}),
            Some("k8s-azure-cluster-name=x k8s-azure-service=shop/web"),
        ),
        (json!({USERS: "shop/old"}), Some("k8s-azure-service=shop/old")),
        (json!({USERS: "shop/web"}), None),
        (json!({USERS: "shop/web", CLUSTER: "kubernetes"}), None),
        (json!({"service": "shop/web", "kubernetes-cluster-name": "kubernetes"}), None),
    ] {
        let mut env = TestEnv::new();
        env.azure.add_ip("mine", "203.0.113.1", tags.clone());
        assert_eq!(env.apply(web().pinned("203.0.113.1")).status("web"), "203.0.113.1");
        assert_eq!(env.delete("web").status("web"), "gone");
        assert_eq!(env.ips().first().map(|_| env.tags("publicIPAddresses/mine")).as_deref(), left, "{tags}");
    }
}

#[test]
fn company_tags_that_look_like_the_old_keys_do_not_make_an_ip_ours() {
    for tags in [
        json!({"Service": "checkout"}),
        json!({"service": "checkout", "kubernetes-cluster-name": "kubernetes"}),
        json!({"service": "n/a"}),
        json!({"service": "Shop/Web"}),
        json!({"SERVICE": "shop/web", "Kubernetes-Cluster-Name": "kubernetes"}),
    ] {
        let mut env = TestEnv::with(json!({"tags": "env=test"}));
        let before = env.azure.add_ip("mine", "203.0.113.1", tags.clone()).get("publicIPAddresses/mine");
        assert_eq!(env.settle().orphans(), NONE, "{tags}");
        env.apply(web().pinned("203.0.113.1")).apply(api().with("azure-pip-name", "mine"));
        env.delete("web").apply(api());
        assert_eq!(env.azure.get("publicIPAddresses/mine"), before, "{tags}");
    }
}

#[test]
fn legacy_tags_are_copied_and_kept_and_a_missing_cluster_tag_is_not_added() {
    let mut env = TestEnv::new();
    let tags = json!({"service": "shop/web", "kubernetes-dns-label-service": "shop/web"});
    env.azure.add_ip("kubernetes-WEB", "203.0.113.1", tags);
    assert_eq!(
        env.apply(web()).tags("publicIPAddresses/kubernetes-WEB"),
        "k8s-azure-dns-label-service=shop/web k8s-azure-service=shop/web \
         kubernetes-dns-label-service=shop/web service=shop/web"
    );
}

#[test]
fn an_ip_is_released_when_its_service_no_longer_asks_for_it() {
    for (service, left) in [
        (web().spec(json!({"type": "ClusterIP"})), None),
        (web().internal(), None),
        (
            web().with("azure-pip-prefix-id", "/prefixes/a"),
            Some("kubernetes-WEB-a 198.51.100.2 for shop/web"),
        ),
    ] {
        let mut env = TestEnv::new();
        assert_eq!(env.apply(web()).apply(service).ips(), left.as_slice());
        assert!(!env.security_rules().concat().contains("198.51.100.1"));
    }
}

#[test]
fn a_vanished_services_resources_are_left_alone_even_by_a_new_service_of_its_name() {
    let mut env = TestEnv::new();
    assert_eq!(env.apply(web()).drop_from_list("web").restart().write_summaries(), NONE);
    env.apply(web().merged(json!({"metadata": {"uid": "0f2b8c1e-5d4a-4e7b-9c60-1a2b3c4d5e6f"}})));
    assert_eq!(
        env.ips(),
        ["kubernetes-OLD 198.51.100.2 for shop/web", "kubernetes-WEB 198.51.100.1 for shop/web"]
    );
    assert_eq!((env.frontends().len(), env.rules().len()), (2, 2));
}

#[test]
fn a_rule_or_probe_with_the_services_prefix_is_its_own_whatever_follows() {
    let mut env = TestEnv::new();
    let frontend = reference("loadBalancers/kubernetes/frontendIPConfigurations/WEB");
    let rule = json!({"frontendIPConfiguration": frontend, "protocol": "Tcp", "frontendPort": 9});
    env.apply(web()).azure.add_child(LOAD_BALANCER, "loadBalancingRules", "WEBx", rule);
    env.azure.add_child(LOAD_BALANCER, "probes", "WEB_y", json!({})).add_child(
        LOAD_BALANCER,
        "probes",
        "theirs",
        json!({}),
    );
    assert_eq!(env.restart().writes(), ["write loadBalancers/kubernetes\n  - probe WEB_y\n  - rule WEBx"]);
}

#[test]
fn other_peoples_parts_of_a_load_balancer_are_preserved_and_prevent_its_deletion() {
    let mut env = TestEnv::new();
    let (frontend, pool) = (
        reference("loadBalancers/kubernetes/frontendIPConfigurations/out"),
        reference("loadBalancers/kubernetes/backendAddressPools/outbound"),
    );
    let theirs = json!({
        "frontendIPConfigurations": [{"name": "out", "properties": {"publicIPAddress": reference("publicIPAddresses/out")}}],
        "backendAddressPools": [{"name": "outbound", "properties": {"novel": 1}}],
        "outboundRules": [{"name": "o", "properties": {"frontendIPConfigurations": [frontend], "backendAddressPool": pool}}],
        "inboundNatRules": [{"name": "n", "properties": {"frontendIPConfiguration": frontend, "frontendPort": 22}}],
        "loadBalancingRules": [{"name": "r", "properties": {"frontendIPConfiguration": frontend, "novel": 1}}],
        "probes": [{"name": "p", "properties": {"port": 1}}],
        "novel": true,
        "provisioningState": "Succeeded",
    });
    env.azure.add_ip("out", "203.0.113.1", json!({}));
    env.azure.put(LOAD_BALANCER, json!({"sku": {"name": "Standard"}, "properties": theirs}));
    let mut left = env.apply(web()).delete("web").azure.get(LOAD_BALANCER)["properties"].take();
    assert_eq!(left["backendAddressPools"].as_array_mut().unwrap().remove(1)["name"], "kubernetes");
    assert_eq!(left, theirs);
}

#[test]
fn a_frontend_that_others_refer_to_outlives_its_service_and_so_does_its_ip() {
    let frontend = reference("loadBalancers/kubernetes/frontendIPConfigurations/WEB");
    for (list, properties) in [
        ("loadBalancingRules", json!({"frontendIPConfiguration": frontend, "frontendPort": 9})),
        ("outboundRules", json!({"frontendIPConfigurations": [frontend]})),
        ("inboundNatRules", json!({"frontendIPConfiguration": frontend})),
        ("inboundNatPools", json!({"frontendIPConfiguration": frontend})),
    ] {
        let mut env = TestEnv::new();
        env.apply(web()).azure.add_child(LOAD_BALANCER, list, "theirs", properties);
        assert_eq!(env.refresh().delete("web").status("web"), "gone", "{list}");
        assert_eq!(env.frontends(), ["kubernetes/WEB: public IP kubernetes-WEB"]);
        assert_eq!((env.load_balancer_of("web"), env.security_rules().len()), (String::new(), 0));
        env.assert_event("web", "DeletingFrontendIPConfiguration");
        env.assert_event("web", "DeletePublicIPAddress");
    }
}

#[test]
fn a_load_balancer_goes_with_its_last_frontend_unless_it_is_preconfigured() {
    let mut env = TestEnv::with(json!({"preConfiguredBackendPoolLoadBalancerTypes": "internal"}));
    env.apply(web()).apply(api()).apply(db().internal());
    assert_eq!(env.delete("web").load_balancer_names(), ["kubernetes", "kubernetes-internal"]);
    assert_eq!(env.delete("api").load_balancer_names(), ["kubernetes-internal"]);
    assert_eq!(env.delete("db").write_summaries(), ["release db"]);
}

#[test]
fn a_service_stays_on_whichever_load_balancer_of_the_resource_group_has_it() {
    let mut env = TestEnv::with(json!({"loadBalancerName": "former"}));
    assert_eq!(env.apply(web()).restart_with(json!({"loadBalancerName": null})).write_summaries(), NONE);
    assert_eq!(env.delete("web").load_balancer_names(), NONE);
}
