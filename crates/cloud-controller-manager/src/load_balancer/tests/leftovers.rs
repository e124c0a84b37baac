//! What upstream's defects leave on a live cluster does no harm.

use super::fixture::*;

const BALANCER: &str = "loadBalancers/kubernetes";

fn tagged_for(users: &str) -> Value {
    json!({"k8s-azure-service": users, "k8s-azure-cluster-name": "kubernetes"})
}

#[test]
fn a_leaked_ip_of_a_live_service_is_released_and_that_of_a_dead_one_is_left() {
    let mut rig = Rig::new();
    rig.apply(web()).azure.add_ip("kubernetes-WEB-IPv6", "2001:db8::9", tagged_for("shop/web"));
    rig.azure.add_ip("kubernetes-OLD", "203.0.113.1", tagged_for("shop/old"));
    assert_eq!(rig.restart().steps(), ["delete publicIPAddresses/kubernetes-WEB-IPv6"]);
}

#[test]
fn a_spare_ipv6_ip_from_a_botched_move_to_dual_stack_does_not_displace_the_live_one() {
    let mut rig = Rig::new();
    rig.apply(web().families("IPv6")).azure.add_ip(
        "kubernetes-WEB-IPv6",
        "2001:db8::9",
        tagged_for("shop/web"),
    );
    assert_eq!(rig.stage(web().families("IPv6 IPv4")).restart().status("web"), "198.51.100.2 2001:db8::1");
}

#[test]
fn a_guest_whose_frontend_was_replaced_under_it_gets_its_address_back() {
    let mut rig = Rig::new();
    rig.apply(web()).apply(api().pinned("198.51.100.1")).azure.add_ip("mine", "203.0.113.1", json!({}));
    rig.azure.edit(BALANCER, |balancer| {
        balancer["properties"]["frontendIPConfigurations"][0]["properties"]["publicIPAddress"] =
            link("publicIPAddresses/mine");
    });
    rig.stage(web().pinned("203.0.113.1")).restart();
    assert_eq!(
        rig.frontends(),
        ["kubernetes/API: public IP kubernetes-WEB", "kubernetes/WEB: public IP mine"]
    );
    assert_eq!([rig.status("web"), rig.status("api")], ["203.0.113.1", "198.51.100.1"]);
}

#[test]
fn a_frontend_that_survived_a_switch_is_removed() {
    let mut rig = Rig::new();
    let old = rig.apply(web().internal()).azure.get("loadBalancers/kubernetes-internal");
    rig.apply(web()).azure.put("loadBalancers/kubernetes-internal", old);
    assert_eq!(rig.restart().steps(), ["delete loadBalancers/kubernetes-internal"]);
}

#[test]
fn a_pool_that_only_has_a_services_name_is_left_alone() {
    let mut rig = Rig::new();
    rig.apply(web().local()).apply(api()).azure.add_child(
        BALANCER,
        "backendAddressPools",
        "shop-web",
        json!({}),
    );
    assert_eq!(rig.restart().delete("web").pools()[1], "kubernetes/shop-web:");
}

#[test]
fn a_recreated_ip_with_no_frontend_is_put_to_use_and_the_old_address_closed() {
    let mut rig = Rig::new();
    rig.apply(web()).azure.remove(BALANCER).add_ip("kubernetes-WEB", "198.51.100.9", tagged_for("shop/web"));
    assert_eq!(rig.restart().status("web"), "198.51.100.9");
    assert_eq!(rig.security_rules(), ["500: allow Tcp Internet -> 198.51.100.9 port 80"]);
}

#[test]
fn a_dns_tag_that_outlived_its_label_is_no_reason_to_write_and_holds_nothing() {
    let mut rig = Rig::new();
    rig.apply(web().with("azure-dns-label-name", "store"));
    rig.azure.patch("publicIPAddresses/kubernetes-WEB", json!({"properties": {"dnsSettings": null}}));
    assert_eq!(rig.stage(web().with("azure-dns-label-name", "")).restart().steps(), NONE);
    rig.apply(web()).apply(api().pinned("198.51.100.1").with("azure-dns-label-name", "new"));
    assert_eq!(rig.ips(), ["kubernetes-WEB 198.51.100.1 as new for shop/web,shop/api"]);
}

#[test]
fn a_named_load_balancer_is_found_beside_one_with_the_clusters_name() {
    let mut rig = Rig::with(json!({"loadBalancerName": "front"}));
    rig.azure.put(BALANCER, json!({"sku": {"name": "Standard"}}));
    assert_eq!([rig.apply(web()).apply(api()).home("web"), rig.home("api")], ["front", "front"]);
}

#[test]
fn node_ports_and_sources_that_stayed_open_are_closed() {
    for (former, present, rule) in [
        (web().on_nodes(), web(), "501: allow Tcp Internet -> 198.51.100.1 port 80"),
        (web(), web().ranges("7.0.0.0/8"), "501: allow Tcp 7.0.0.0/8 -> 198.51.100.1 port 80"),
    ] {
        let mut rig = Rig::new();
        let stale =
            rig.apply(former).azure.get("networkSecurityGroups/nsg")["properties"]["securityRules"][0].take();
        let name = stale["name"].as_str().unwrap();
        rig.apply(present).azure.add_child(
            "networkSecurityGroups/nsg",
            "securityRules",
            name,
            stale["properties"].clone(),
        );
        assert_eq!(rig.restart().security_rules(), [rule]);
    }
}
