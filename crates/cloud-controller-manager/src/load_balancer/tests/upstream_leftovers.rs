//! What upstream's defects leave on a live cluster does no harm.

use super::fixture::*;

const LOAD_BALANCER: &str = "loadBalancers/kubernetes";

fn tagged_for(users: &str) -> Value {
    json!({"k8s-azure-service": users, "k8s-azure-cluster-name": "kubernetes"})
}

#[test]
fn a_leaked_ip_is_an_orphan_whether_its_service_is_live_or_dead() {
    let mut env = TestEnv::new();
    env.apply(web()).azure.add_ip("kubernetes-WEB-IPv6", "2001:db8::9", tagged_for("shop/web"));
    env.azure.add_ip("kubernetes-OLD", "203.0.113.1", tagged_for("shop/old"));
    assert_eq!(env.restart().write_summaries(), NONE);
    assert_eq!(env.orphans(), ["public_ip kubernetes-OLD", "public_ip kubernetes-WEB-IPv6"]);
    env.assert_spared("nothing says that it gave the IP up");
}

#[test]
fn a_spare_ipv6_ip_from_a_botched_move_to_dual_stack_does_not_displace_the_live_one() {
    let mut env = TestEnv::new();
    env.apply(web().families("IPv6")).azure.add_ip(
        "kubernetes-WEB-IPv6",
        "2001:db8::9",
        tagged_for("shop/web"),
    );
    assert_eq!(env.stage(web().families("IPv6 IPv4")).restart().status("web"), "198.51.100.2 2001:db8::1");
}

#[test]
fn a_sharing_service_whose_frontend_was_replaced_gets_its_address_back() {
    let mut env = TestEnv::new();
    env.apply(web()).apply(api().pinned("198.51.100.1")).azure.add_ip("mine", "203.0.113.1", json!({}));
    env.azure.edit(LOAD_BALANCER, |load_balancer| {
        load_balancer["properties"]["frontendIPConfigurations"][0]["properties"]["publicIPAddress"] =
            reference("publicIPAddresses/mine");
    });
    env.stage(web().pinned("203.0.113.1")).restart();
    assert_eq!(
        env.frontends(),
        ["kubernetes/API: public IP kubernetes-WEB", "kubernetes/WEB: public IP mine"]
    );
    assert_eq!([env.status("web"), env.status("api")], ["203.0.113.1", "198.51.100.1"]);
}

#[test]
fn a_frontend_left_over_from_a_switch_between_public_and_internal_is_removed() {
    let mut env = TestEnv::new();
    let old = env.apply(web().internal()).azure.get("loadBalancers/kubernetes-internal");
    env.apply(web()).azure.put("loadBalancers/kubernetes-internal", old);
    assert_eq!(env.restart().write_summaries(), ["delete loadBalancers/kubernetes-internal"]);
}

#[test]
fn a_pool_that_only_has_a_services_name_is_left_alone() {
    let mut env = TestEnv::new();
    env.apply(web().local()).apply(api()).azure.add_child(
        LOAD_BALANCER,
        "backendAddressPools",
        "shop-web",
        json!({}),
    );
    assert_eq!(env.restart().delete("web").pools()[1], "kubernetes/shop-web:");
}

#[test]
fn a_recreated_ip_with_no_frontend_is_put_to_use_and_the_old_address_closed() {
    let mut env = TestEnv::new();
    env.apply(web()).azure.remove(LOAD_BALANCER).add_ip(
        "kubernetes-WEB",
        "198.51.100.9",
        tagged_for("shop/web"),
    );
    assert_eq!(env.restart().status("web"), "198.51.100.9");
    assert_eq!(env.security_rules(), ["500: allow Tcp Internet -> 198.51.100.9 port 80"]);
}

#[test]
fn a_dns_tag_without_its_label_causes_no_write_and_reserves_nothing() {
    let mut env = TestEnv::new();
    env.apply(web().with("azure-dns-label-name", "store"));
    env.azure.patch("publicIPAddresses/kubernetes-WEB", json!({"properties": {"dnsSettings": null}}));
    assert_eq!(env.stage(web().with("azure-dns-label-name", "")).restart().write_summaries(), NONE);
    env.apply(web()).apply(api().pinned("198.51.100.1").with("azure-dns-label-name", "new"));
    assert_eq!(env.ips(), ["kubernetes-WEB 198.51.100.1 as new for shop/web,shop/api"]);
}

#[test]
fn a_named_load_balancer_is_found_beside_one_with_the_clusters_name() {
    let mut env = TestEnv::with(json!({"loadBalancerName": "front"}));
    env.azure.put(LOAD_BALANCER, json!({"sku": {"name": "Standard"}}));
    assert_eq!(
        [env.apply(web()).apply(api()).load_balancer_of("web"), env.load_balancer_of("api")],
        ["front", "front"]
    );
}

#[test]
fn node_ports_and_sources_that_stayed_open_are_closed() {
    for (former, present, rule) in [
        (web().without_floating_ip(), web(), "501: allow Tcp Internet -> 198.51.100.1 port 80"),
        (web(), web().ranges("7.0.0.0/8"), "501: allow Tcp 7.0.0.0/8 -> 198.51.100.1 port 80"),
    ] {
        let mut env = TestEnv::new();
        let stale =
            env.apply(former).azure.get("networkSecurityGroups/nsg")["properties"]["securityRules"][0].take();
        let name = stale["name"].as_str().unwrap();
        env.apply(present).azure.add_child(
            "networkSecurityGroups/nsg",
            "securityRules",
            name,
            stale["properties"].clone(),
        );
        assert_eq!(env.restart().security_rules(), [rule]);
    }
}
