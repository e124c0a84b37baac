//! What is ours to change or delete, and what is left alone.

use super::fixture::*;

const BALANCER: &str = "loadBalancers/kubernetes";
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
        let mut rig = Rig::new();
        rig.azure.add_ip("mine", "203.0.113.1", tags.clone());
        assert_eq!(rig.apply(web().pinned("203.0.113.1")).status("web"), "203.0.113.1");
        assert_eq!(rig.delete("web").status("web"), "gone");
        assert_eq!(rig.ips().first().map(|_| rig.tags("publicIPAddresses/mine")).as_deref(), left, "{tags}");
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
        let mut rig = Rig::with(json!({"tags": "env=test"}));
        let before = rig.azure.add_ip("mine", "203.0.113.1", tags.clone()).get("publicIPAddresses/mine");
        assert_eq!(rig.settle().orphans(), NONE, "{tags}");
        rig.apply(web().pinned("203.0.113.1")).apply(api().with("azure-pip-name", "mine"));
        rig.delete("web").apply(api());
        assert_eq!(rig.azure.get("publicIPAddresses/mine"), before, "{tags}");
    }
}

#[test]
fn legacy_tags_are_copied_and_kept_and_a_missing_cluster_tag_is_not_added() {
    let mut rig = Rig::new();
    let tags = json!({"service": "shop/web", "kubernetes-dns-label-service": "shop/web"});
    rig.azure.add_ip("kubernetes-WEB", "203.0.113.1", tags);
    assert_eq!(
        rig.apply(web()).tags("publicIPAddresses/kubernetes-WEB"),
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
        (
            web().with("azure-load-balancer-resource-group", "other"),
            Some("other:kubernetes-WEB 198.51.100.2 for shop/web"),
        ),
    ] {
        let mut rig = Rig::new();
        assert_eq!(rig.apply(web()).apply(service).ips(), left.as_slice());
        assert!(!rig.security_rules().concat().contains("198.51.100.1"));
    }
}

#[test]
fn an_ip_in_a_group_that_is_no_longer_named_is_released_too() {
    let mut rig = Rig::new();
    rig.apply(web().with("azure-load-balancer-resource-group", "other")).apply(web());
    assert_eq!(rig.ips(), ["kubernetes-WEB 198.51.100.2 for shop/web"]);
}

#[test]
fn what_a_vanished_service_had_is_left_alone_even_by_its_namesake() {
    let mut rig = Rig::new();
    assert_eq!(rig.apply(web()).lose("web").restart().steps(), NONE);
    rig.apply(web().merged(json!({"metadata": {"uid": "0f2b8c1e-5d4a-4e7b-9c60-1a2b3c4d5e6f"}})));
    assert_eq!(
        rig.ips(),
        ["kubernetes-OLD 198.51.100.2 for shop/web", "kubernetes-WEB 198.51.100.1 for shop/web"]
    );
    assert_eq!((rig.frontends().len(), rig.rules().len()), (2, 2));
}

#[test]
fn a_rule_or_probe_with_the_services_prefix_is_its_own_whatever_follows() {
    let mut rig = Rig::new();
    let frontend = link("loadBalancers/kubernetes/frontendIPConfigurations/WEB");
    let rule = json!({"frontendIPConfiguration": frontend, "protocol": "Tcp", "frontendPort": 9});
    rig.apply(web()).azure.add_child(BALANCER, "loadBalancingRules", "WEBx", rule);
    rig.azure.add_child(BALANCER, "probes", "WEB_y", json!({})).add_child(
        BALANCER,
        "probes",
        "theirs",
        json!({}),
    );
    assert_eq!(rig.restart().writes(), ["write loadBalancers/kubernetes\n  - probe WEB_y\n  - rule WEBx"]);
}

#[test]
fn other_peoples_parts_of_a_load_balancer_come_through_intact_and_keep_it() {
    let mut rig = Rig::new();
    let (frontend, pool) = (
        link("loadBalancers/kubernetes/frontendIPConfigurations/out"),
        link("loadBalancers/kubernetes/backendAddressPools/outbound"),
    );
    let theirs = json!({
        "frontendIPConfigurations": [{"name": "out", "properties": {"publicIPAddress": link("publicIPAddresses/out")}}],
        "backendAddressPools": [{"name": "outbound", "properties": {"novel": 1}}],
        "outboundRules": [{"name": "o", "properties": {"frontendIPConfigurations": [frontend], "backendAddressPool": pool}}],
        "inboundNatRules": [{"name": "n", "properties": {"frontendIPConfiguration": frontend, "frontendPort": 22}}],
        "loadBalancingRules": [{"name": "r", "properties": {"frontendIPConfiguration": frontend, "novel": 1}}],
        "probes": [{"name": "p", "properties": {"port": 1}}],
        "novel": true,
        "provisioningState": "Succeeded",
    });
    rig.azure.add_ip("out", "203.0.113.1", json!({}));
    rig.azure.put(BALANCER, json!({"sku": {"name": "Standard"}, "properties": theirs}));
    let mut left = rig.apply(web()).delete("web").azure.get(BALANCER)["properties"].take();
    assert_eq!(left["backendAddressPools"].as_array_mut().unwrap().remove(1)["name"], "kubernetes");
    assert_eq!(left, theirs);
}

#[test]
fn a_frontend_that_others_refer_to_outlives_its_service_and_so_does_its_ip() {
    let frontend = link("loadBalancers/kubernetes/frontendIPConfigurations/WEB");
    for (list, properties) in [
        ("loadBalancingRules", json!({"frontendIPConfiguration": frontend, "frontendPort": 9})),
        ("outboundRules", json!({"frontendIPConfigurations": [frontend]})),
        ("inboundNatRules", json!({"frontendIPConfiguration": frontend})),
        ("inboundNatPools", json!({"frontendIPConfiguration": frontend})),
    ] {
        let mut rig = Rig::new();
        rig.apply(web()).azure.add_child(BALANCER, list, "theirs", properties);
        assert_eq!(rig.refresh().delete("web").status("web"), "gone", "{list}");
        assert_eq!(rig.frontends(), ["kubernetes/WEB: public IP kubernetes-WEB"]);
        assert_eq!((rig.home("web"), rig.security_rules().len()), (String::new(), 0));
        rig.assert_told("web", "DeletingFrontendIPConfiguration");
        rig.assert_told("web", "DeletePublicIPAddress");
    }
}

#[test]
fn a_load_balancer_goes_with_its_last_frontend_unless_it_is_preconfigured() {
    let mut rig = Rig::with(json!({"preConfiguredBackendPoolLoadBalancerTypes": "internal"}));
    rig.apply(web()).apply(api()).apply(db().internal());
    assert_eq!(rig.delete("web").balancers(), ["kubernetes", "kubernetes-internal"]);
    assert_eq!(rig.delete("api").balancers(), ["kubernetes-internal"]);
    assert_eq!(rig.delete("db").steps(), ["release db"]);
}

#[test]
fn a_service_stays_on_whichever_load_balancer_of_the_group_holds_it() {
    let mut rig = Rig::with(json!({"loadBalancerName": "former"}));
    assert_eq!(rig.apply(web()).restart_with(json!({"loadBalancerName": null})).steps(), NONE);
    assert_eq!(rig.delete("web").balancers(), NONE);
}
