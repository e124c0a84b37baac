//! The cloud config's keys, and which Services are ours.

use super::fixture::*;

#[test]
fn by_default_a_service_gets_a_standard_ip_a_rule_a_probe_and_an_open_port() {
    let mut env = TestEnv::with(json!({"loadBalancerBackendPoolConfigurationType": null}));
    insta::assert_snapshot!(env.apply(web()).writes().join("\n"), @r"
    claim web
    create publicIPAddresses/kubernetes-WEB
      Standard IPv4, zones [1,2], tags {k8s-azure-cluster-name=kubernetes k8s-azure-service=shop/web}
    write networkSecurityGroups/nsg
      + rule k8s-azure-lb_allow_IPv4_d39272f7f57ed937951650d93992ad77 at 500: allow Tcp Internet -> 198.51.100.1 port 80
    write loadBalancers/kubernetes
      + frontend WEB: public IP kubernetes-WEB
      + pool kubernetes
      + probe WEB-TCP-80: Tcp :30080, 2 x 5 s
      + rule WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset
    write networkInterfaces/vm-0
      + pool kubernetes/kubernetes
    write networkInterfaces/vm-1
      + pool kubernetes/kubernetes
    publish web
    ");
    assert_eq!(env.azure.get("loadBalancers/kubernetes")["sku"]["name"], "Standard");
}

#[test]
fn the_configured_load_balancer_name_and_resource_group_affect_no_other_resource() {
    let mut env = TestEnv::with(json!({"loadBalancerName": "front", "loadBalancerResourceGroup": "other"}));
    env.apply(web()).apply(api().internal());
    assert_eq!(env.pools(), ["front-internal/kubernetes: vm-0 vm-1", "front/kubernetes: vm-0 vm-1"]);
    assert!(env.azure.get("other:loadBalancers/front").is_object());
    assert_eq!(env.ips(), ["kubernetes-WEB 198.51.100.1 for shop/web"]);
    assert!(env.tags("publicIPAddresses/kubernetes-WEB").contains("k8s-azure-cluster-name=kubernetes"));
}

#[test]
fn disabling_outbound_snat_reaches_every_rule() {
    let mut env = TestEnv::new();
    env.apply(web().ports("80 53/UDP")).restart_with(json!({"disableOutboundSNAT": true}));
    assert_eq!(
        env.rules(),
        [
            "WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset, no outbound SNAT",
            "WEB-UDP-53: Udp WEB:53 -> kubernetes:53, no probe, no outbound SNAT"
        ]
    );
}

#[test]
fn in_an_edge_zone_new_resources_have_its_name_and_no_zones() {
    let mut env = TestEnv::with(json!({"extendedLocationName": "edge", "extendedLocationType": "EdgeZone"}));
    env.apply(web()).apply(api().internal().with("azure-pls-create", "true"));
    for path in
        ["loadBalancers/kubernetes", "publicIPAddresses/kubernetes-WEB", "privateLinkServices/pls-API"]
    {
        let body = env.azure.get(path);
        assert_eq!(body["extendedLocation"], json!({"name": "edge", "type": "EdgeZone"}), "{path}");
        assert!(body["zones"].is_null(), "{path}");
    }
    assert_eq!(env.frontends()[0], "kubernetes-internal/API: 10.0.0.100 in nodes");
}

#[test]
fn config_tags_go_on_all_that_we_write_but_a_users_ip() {
    let mut env = TestEnv::with(json!({"tags": "a = 1,broken,b=2,c= null", "tagsMap": {"B": "3"}}));
    env.azure.add_ip("mine", "203.0.113.1", json!({}));
    env.apply(web()).apply(api().with("azure-pip-name", "mine"));
    env.apply(db().internal().with("azure-pls-create", "true"));
    assert_eq!(env.tags("loadBalancers/kubernetes"), "a=1 b=3 c= null");
    assert_eq!(env.tags("networkSecurityGroups/nsg"), "a=1 b=3 c= null");
    for path in ["publicIPAddresses/kubernetes-WEB", "privateLinkServices/pls-DB"] {
        assert!(env.tags(path).starts_with("a=1 b=3 c= null k8s-azure-cluster-name=kubernetes"), "{path}");
    }
    assert_eq!(env.tags("publicIPAddresses/mine"), "");
}

#[test]
fn tags_match_in_any_case_and_only_system_tags_remove_any() {
    let mut env = TestEnv::with(json!({"tags": "env=live"}));
    let tags = json!({"tags": {"env": null, "ENV": "Live", "aks-x": "1", "service": "shop/web"}});
    env.apply(web()).azure.patch("loadBalancers/kubernetes", tags.clone());
    env.azure.patch("publicIPAddresses/kubernetes-WEB", tags);
    assert_eq!(env.restart().write_summaries(), NONE);
    env.restart_with(json!({"systemTags": "AKS-"}));
    assert_eq!(env.tags("loadBalancers/kubernetes"), "ENV=Live aks-x=1");
    assert_eq!(
        env.tags("publicIPAddresses/kubernetes-WEB"),
        "ENV=Live aks-x=1 k8s-azure-cluster-name=kubernetes k8s-azure-service=shop/web"
    );
}

#[test]
fn services_of_another_type_or_load_balancer_class_are_ignored() {
    for spec in [json!({"type": "NodePort"}), json!({"loadBalancerClass": "example.com/other"})] {
        assert_eq!(TestEnv::new().apply(web().spec(spec)).write_summaries(), NONE);
    }
}

#[test]
fn the_security_group_may_be_in_another_resource_group() {
    let mut env = TestEnv::with(json!({"securityGroupResourceGroup": "other"}));
    env.azure.remove("networkSecurityGroups/nsg").put("other:networkSecurityGroups/nsg", json!({}));
    assert_eq!(env.apply(web()).security_rules(), ["500: allow Tcp Internet -> 198.51.100.1 port 80"]);
}

#[test]
fn a_missing_security_group_fails_every_service_and_holds_up_no_deletion() {
    for name in ["", "absent"] {
        let mut env = TestEnv::with(json!({"securityGroupName": name}));
        env.apply(web()).apply(api().internal());
        ["web", "api"].into_iter().for_each(|name| env.assert_fails(name, "see securityGroupName"));
        env.delete("web").delete("api");
        assert_eq!([env.status("web"), env.status("api")], ["gone", "gone"]);
        assert_eq!([env.ips(), env.load_balancer_names()].concat(), NONE);
    }
}
