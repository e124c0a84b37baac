//! When a frontend is made, kept and replaced.

use super::fixture::*;

const INTERNAL: &str = "loadBalancers/kubernetes-internal";

fn first_frontend(rig: &Rig, balancer: &str) -> Value {
    rig.azure.sent[&id(balancer)]["properties"]["frontendIPConfigurations"][0].clone()
}

#[test]
fn a_public_frontend_names_its_ip_and_nothing_else() {
    let frontend = first_frontend(Rig::new().apply(web()), "loadBalancers/kubernetes");
    assert_eq!(frontend["properties"], json!({"publicIPAddress": link("publicIPAddresses/kubernetes-WEB")}));
    assert!(frontend["zones"].is_null());
}

#[test]
fn an_internal_frontend_is_static_when_pinned_or_published_in_its_subnet() {
    let published = |ip| web().merged(json!({"status": {"loadBalancer": {"ingress": [{"ip": ip}]}}}));
    let fixed = json!({"privateIPAllocationMethod": "Static", "privateIPAddress": "10.0.0.9"});
    for (service, mut properties) in [
        (web(), json!({"privateIPAllocationMethod": "Dynamic"})),
        (
            web().families("IPv6"),
            json!({"privateIPAllocationMethod": "Dynamic", "privateIPAddressVersion": "IPv6"}),
        ),
        (web().pinned("10.0.0.9"), fixed.clone()),
        (web().spec(json!({"loadBalancerIP": "10.0.0.9"})), fixed.clone()),
        (published("10.0.0.9"), fixed),
        (published("10.0.1.9"), json!({"privateIPAllocationMethod": "Dynamic"})),
    ] {
        properties["subnet"] = link("virtualNetworks/vnet/subnets/nodes");
        let frontend = first_frontend(Rig::new().apply(service.internal()), INTERNAL);
        assert_eq!((&frontend["properties"], &frontend["zones"]), (&properties, &json!(["1", "2"])));
    }
}

#[test]
fn a_frontend_is_replaced_in_one_write_and_keeps_its_zones() {
    for (service, frontend) in [
        (web().subnet("nodes"), "WEB-nodes: 10.0.0.100 in nodes"),
        (web().subnet("apps"), "WEB-apps: 10.0.1.100 in apps"),
        (web().internal().pinned("10.0.0.9"), "WEB: 10.0.0.9 in nodes"),
    ] {
        let mut rig = Rig::new();
        rig.apply(web().internal()).azure.edit(INTERNAL, |balancer| {
            balancer["properties"]["frontendIPConfigurations"][0]["zones"] = json!(["2"]);
        });
        assert_eq!(
            rig.refresh().apply(service).frontends(),
            [format!("kubernetes-internal/{frontend}, zones 2")]
        );
        assert_eq!(rig.steps().iter().filter(|step| step.contains("loadBalancers")).count(), 1);
    }
}

#[test]
fn pinning_its_own_address_dropping_the_pin_or_a_new_default_subnet_changes_nothing() {
    let mut rig = Rig::new();
    assert_eq!(rig.apply(web().internal()).apply(web().internal().pinned("10.0.0.100")).steps(), NONE);
    assert_eq!(rig.apply(web().internal().pinned("10.0.0.9")).apply(web().internal()).steps(), NONE);
    assert_eq!(rig.restart_with(json!({"subnetName": "apps"})).steps(), NONE);
}

#[test]
fn a_missing_subnet_or_an_address_outside_it_fails_and_changes_nothing() {
    for (service, problem) in [
        (web().subnet("absent"), "has no subnet \"absent\""),
        (web().internal().pinned("10.9.9.9"), "is not in subnet nodes"),
    ] {
        let mut rig = Rig::new();
        rig.apply(web().internal()).apply(service).assert_fails("web", problem);
        assert_eq!(rig.steps(), NONE);
    }
}

#[test]
fn a_deleted_load_balancer_comes_back_with_the_same_addresses() {
    let mut rig = Rig::new();
    let before = rig.apply(api().internal()).apply(web().internal()).apply(db()).frontends();
    rig.azure.remove(INTERNAL).remove("loadBalancers/kubernetes");
    assert_eq!(rig.restart().frontends(), before);
}

#[test]
fn gaining_or_losing_a_family_keeps_the_other_address_and_leaks_nothing() {
    for (first, then, status) in [
        ("IPv4", "IPv4 IPv6", "198.51.100.1 2001:db8::2"),
        ("IPv6", "IPv6 IPv4", "198.51.100.2 2001:db8::1"),
        ("IPv4 IPv6", "IPv4", "198.51.100.1"),
        ("IPv6 IPv4", "IPv6", "2001:db8::2"),
    ] {
        let mut rig = Rig::new();
        assert_eq!(rig.apply(web().families(first)).apply(web().families(then)).status("web"), status);
        let counts = [rig.ips(), rig.frontends(), rig.rules(), rig.probes(), rig.security_rules()]
            .map(|all| all.len());
        assert_eq!(counts, [then.split(' ').count(); 5], "{first} to {then}");
    }
}

#[test]
fn a_switch_to_internal_closes_the_public_address_even_where_its_frontend_must_stay() {
    let mut rig = Rig::with(json!({"preConfiguredBackendPoolLoadBalancerTypes": "external"}));
    assert_eq!(rig.apply(web()).apply(web().internal()).status("web"), "10.0.0.100");
    assert_eq!(rig.security_rules(), NONE);
}
