//! The cloud config's keys, and which Services are ours.

use super::fixture::*;

#[test]
fn by_default_a_service_gets_a_standard_ip_a_rule_a_probe_and_an_open_port() {
    let mut rig = Rig::with(json!({"loadBalancerBackendPoolConfigurationType": null}));
    insta::assert_snapshot!(rig.apply(web()).writes().join("\n"), @r"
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
    assert_eq!(rig.azure.get("loadBalancers/kubernetes")["sku"]["name"], "Standard");
}

#[test]
fn the_load_balancers_name_and_group_move_nothing_else() {
    let mut rig = Rig::with(json!({"loadBalancerName": "front", "loadBalancerResourceGroup": "other"}));
    rig.apply(web()).apply(api().internal());
    assert_eq!(rig.pools(), ["front-internal/kubernetes: vm-0 vm-1", "front/kubernetes: vm-0 vm-1"]);
    assert!(rig.azure.get("other:loadBalancers/front").is_object());
    assert_eq!(rig.ips(), ["kubernetes-WEB 198.51.100.1 for shop/web"]);
    assert!(rig.tags("publicIPAddresses/kubernetes-WEB").contains("k8s-azure-cluster-name=kubernetes"));
}

#[test]
fn disabling_outbound_snat_reaches_every_rule() {
    let mut rig = Rig::new();
    rig.apply(web().ports("80 53/UDP")).restart_with(json!({"disableOutboundSNAT": true}));
    assert_eq!(
        rig.rules(),
        [
            "WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset, no outbound SNAT",
            "WEB-UDP-53: Udp WEB:53 -> kubernetes:53, no probe, no outbound SNAT"
        ]
    );
}

#[test]
fn in_an_edge_zone_new_resources_have_its_name_and_no_zones() {
    let mut rig = Rig::with(json!({"extendedLocationName": "edge", "extendedLocationType": "EdgeZone"}));
    rig.apply(web()).apply(api().internal().with("azure-pls-create", "true"));
    for path in
        ["loadBalancers/kubernetes", "publicIPAddresses/kubernetes-WEB", "privateLinkServices/pls-API"]
    {
        let body = rig.azure.get(path);
        assert_eq!(body["extendedLocation"], json!({"name": "edge", "type": "EdgeZone"}), "{path}");
        assert!(body["zones"].is_null(), "{path}");
    }
    assert_eq!(rig.frontends()[0], "kubernetes-internal/API: 10.0.0.100 in nodes");
}

#[test]
fn config_tags_go_on_all_that_we_write_but_a_users_ip() {
    let mut rig = Rig::with(json!({"tags": "a = 1,broken,b=2,c= null", "tagsMap": {"B": "3"}}));
    rig.azure.add_ip("mine", "203.0.113.1", json!({}));
    rig.apply(web()).apply(api().with("azure-pip-name", "mine"));
    rig.apply(db().internal().with("azure-pls-create", "true"));
    assert_eq!(rig.tags("loadBalancers/kubernetes"), "a=1 b=3 c= null");
    assert_eq!(rig.tags("networkSecurityGroups/nsg"), "a=1 b=3 c= null");
    for path in ["publicIPAddresses/kubernetes-WEB", "privateLinkServices/pls-DB"] {
        assert!(rig.tags(path).starts_with("a=1 b=3 c= null k8s-azure-cluster-name=kubernetes"), "{path}");
    }
    assert_eq!(rig.tags("publicIPAddresses/mine"), "");
}

#[test]
fn tags_match_in_any_case_and_only_system_tags_remove_any() {
    let mut rig = Rig::with(json!({"tags": "env=live"}));
    let tags = json!({"tags": {"env": null, "ENV": "Live", "aks-x": "1", "service": "shop/web"}});
    rig.apply(web()).azure.patch("loadBalancers/kubernetes", tags.clone());
    rig.azure.patch("publicIPAddresses/kubernetes-WEB", tags);
    assert_eq!(rig.restart().steps(), NONE);
    rig.restart_with(json!({"systemTags": "AKS-"}));
    assert_eq!(rig.tags("loadBalancers/kubernetes"), "ENV=Live aks-x=1");
    assert_eq!(
        rig.tags("publicIPAddresses/kubernetes-WEB"),
        "ENV=Live aks-x=1 k8s-azure-cluster-name=kubernetes k8s-azure-service=shop/web"
    );
}

#[test]
fn other_types_and_classes_are_not_ours() {
    for spec in [json!({"type": "NodePort"}), json!({"loadBalancerClass": "example.com/other"})] {
        assert_eq!(Rig::new().apply(web().spec(spec)).steps(), NONE);
    }
}

#[test]
fn the_security_group_may_be_in_another_resource_group() {
    let mut rig = Rig::with(json!({"securityGroupResourceGroup": "other"}));
    rig.azure.remove("networkSecurityGroups/nsg").put("other:networkSecurityGroups/nsg", json!({}));
    assert_eq!(rig.apply(web()).security_rules(), ["500: allow Tcp Internet -> 198.51.100.1 port 80"]);
}

#[test]
fn a_missing_security_group_fails_every_service_and_holds_up_no_deletion() {
    for name in ["", "absent"] {
        let mut rig = Rig::with(json!({"securityGroupName": name}));
        rig.apply(web()).apply(api().internal());
        ["web", "api"].into_iter().for_each(|name| rig.assert_fails(name, "see securityGroupName"));
        rig.delete("web").delete("api");
        assert_eq!([rig.status("web"), rig.status("api")], ["gone", "gone"]);
        assert_eq!([rig.ips(), rig.balancers()].concat(), NONE);
    }
}
