//! Several Services on one address.

use super::fixture::*;

const ADDRESS: &str = "198.51.100.1";

fn shared() -> Rig {
    let mut rig = Rig::new();
    rig.apply(web()).apply(api().pinned(ADDRESS));
    rig
}

#[test]
fn a_guest_puts_its_rules_on_the_creators_frontend_and_joins_the_tag() {
    for guest in [api().pinned(ADDRESS), api().with("azure-pip-name", "kubernetes-WEB")] {
        let mut rig = Rig::new();
        assert_eq!(rig.apply(web()).apply(guest).status("api"), ADDRESS);
        assert_eq!(rig.frontends(), ["kubernetes/WEB: public IP kubernetes-WEB"]);
        assert_eq!(rig.rules()[0], "API-TCP-443: Tcp WEB:443 -> kubernetes:443, TCP reset");
        assert_eq!(rig.ips(), ["kubernetes-WEB 198.51.100.1 for shop/web,shop/api"]);
    }
}

#[test]
fn the_frontend_and_the_ip_go_with_whichever_service_is_last() {
    for (first, last, port) in [("web", "api", 443), ("api", "web", 80)] {
        let mut rig = shared();
        assert_eq!(rig.delete(first).ips(), [format!("kubernetes-WEB {ADDRESS} for shop/{last}")]);
        assert_eq!(rig.frontends(), ["kubernetes/WEB: public IP kubernetes-WEB"]);
        assert!(
            matches!(&rig.security_rules()[..], [only] if only.ends_with(&format!("{ADDRESS} port {port}")))
        );
        rig.delete(last);
        assert_eq!([rig.ips(), rig.balancers(), rig.security_rules()].concat(), NONE);
    }
}

#[test]
fn a_departing_service_takes_its_dns_tag_along() {
    let mut rig = shared();
    rig.apply(web().with("azure-dns-label-name", "store")).delete("web");
    assert_eq!(
        rig.tags("publicIPAddresses/kubernetes-WEB"),
        "k8s-azure-cluster-name=kubernetes k8s-azure-service=shop/api"
    );
}

#[test]
fn when_the_creator_moves_away_the_guest_keeps_everything_until_it_lets_go() {
    let mut rig = shared();
    rig.azure.add_ip("mine", "203.0.113.1", json!({}));
    rig.refresh().apply(web().pinned("203.0.113.1"));
    assert_eq!(
        rig.frontends(),
        ["kubernetes/WEB: public IP kubernetes-WEB", "kubernetes/WEB_2: public IP mine"]
    );
    assert_eq!(rig.ips()[0], "kubernetes-WEB 198.51.100.1 for shop/web,shop/api");
    assert_eq!(
        rig.security_rules(),
        [
            "500: allow Tcp Internet -> 203.0.113.1 port 80",
            "501: allow Tcp Internet -> 198.51.100.1 port 443"
        ]
    );
    assert_eq!(rig.delete("api").ips(), ["mine 203.0.113.1"]);
    assert_eq!(rig.frontends(), ["kubernetes/WEB_2: public IP mine"]);
}

#[test]
fn an_ip_that_its_guest_has_left_goes_with_its_creator() {
    let mut rig = shared();
    assert_eq!(rig.apply(api()).ips()[1], "kubernetes-WEB 198.51.100.1 for shop/web,shop/api");
    assert_eq!(rig.delete("web").ips(), ["kubernetes-API 198.51.100.2 for shop/api"]);
}

#[test]
fn an_invalid_guest_keeps_the_address_when_its_creator_goes() {
    let mut rig = shared();
    rig.apply(api().invalid()).delete("web");
    assert_eq!(rig.ips(), ["kubernetes-WEB 198.51.100.1 for shop/api"]);
    assert_eq!(rig.rules(), ["API-TCP-443: Tcp WEB:443 -> kubernetes:443, TCP reset"]);
    assert_eq!(rig.security_rules(), ["501: allow Tcp Internet -> 198.51.100.1 port 443"]);
}

#[test]
fn a_guest_with_no_rule_still_keeps_the_frontend() {
    let mut rig = Rig::new();
    rig.apply(web()).apply(api().pinned(ADDRESS).with("port_443_no_lb_rule", "true")).delete("web");
    assert_eq!(rig.frontends(), ["kubernetes/WEB: public IP kubernetes-WEB"]);
    assert_eq!(rig.delete("api").balancers(), NONE);
}

#[test]
fn a_private_address_is_shared_by_pinning_it_and_a_guest_never_replaces_the_frontend() {
    let mut rig = Rig::new();
    rig.apply(web().subnet("apps")).apply(api().internal().pinned("10.0.1.100")).delete("web");
    assert_eq!(rig.frontends(), ["kubernetes-internal/WEB-apps: 10.0.1.100 in apps, zones 1,2"]);
    assert_eq!(rig.rules(), ["API-TCP-443: Tcp WEB-apps:443 -> kubernetes:443, TCP reset"]);
    assert_eq!(rig.apply(api().internal()).steps(), NONE);
    assert_eq!(rig.delete("api").balancers(), NONE);
}

#[test]
fn whoever_holds_a_port_keeps_it_and_the_other_is_told_until_it_is_free() {
    let mut rig = shared();
    assert_eq!(rig.apply(web().ports("80 443")).steps(), NONE);
    rig.assert_fails("web", "port 443/Tcp of 198.51.100.1 is held by Service shop/api");
    assert_eq!(rig.apply(web().ports("80 443/UDP")).status("web"), ADDRESS);
    assert_eq!(rig.apply(web().ports("80 443")).delete("api").status("web"), ADDRESS);
}

#[test]
fn of_two_newcomers_that_want_one_port_the_older_gets_it() {
    let mut rig = Rig::new();
    rig.stage(api().ports("80").internal().pinned("10.0.0.9")).apply(web().internal().pinned("10.0.0.9"));
    assert_eq!(rig.status("web"), "10.0.0.9");
    rig.assert_fails("api", "is held by Service shop/web");
}

#[test]
fn nat_rules_and_nat_pools_hold_ports_too() {
    for (list, mut properties) in [
        ("inboundNatRules", json!({"frontendPort": 443})),
        ("inboundNatPools", json!({"frontendPortRangeStart": 400, "frontendPortRangeEnd": 500})),
    ] {
        let frontend = link("loadBalancers/kubernetes/frontendIPConfigurations/WEB");
        merge(&mut properties, &json!({"protocol": "Tcp", "frontendIPConfiguration": frontend}));
        let mut rig = Rig::new();
        rig.apply(web()).azure.add_child("loadBalancers/kubernetes", list, "ssh", properties);
        rig.refresh().apply(api().pinned(ADDRESS)).assert_fails("api", "held by inbound NAT rule ssh");
    }
}

#[test]
fn whoever_holds_a_dns_label_keeps_it_and_the_other_is_told() {
    for (rival, problem) in [
        (api().pinned(ADDRESS).with("azure-dns-label-name", "other"), "Service shop/web holds the DNS label"),
        (api().pinned(ADDRESS).with("azure-dns-label-name", ""), "Service shop/web holds the DNS label"),
        (api().with("azure-dns-label-name", "store"), "of Service shop/web holds the DNS label"),
    ] {
        let mut rig = Rig::new();
        rig.apply(web().with("azure-dns-label-name", "store")).apply(rival).assert_fails("api", problem);
        assert_eq!(rig.steps(), ["claim api"]);
    }
}

#[test]
fn a_service_that_pins_an_address_in_the_wrong_group_does_not_inherit_it() {
    let mut rig = Rig::new();
    rig.apply(web().with("azure-load-balancer-resource-group", "other")).apply(api().pinned(ADDRESS));
    assert_eq!(rig.delete("web").delete("api").ips(), NONE);
}
