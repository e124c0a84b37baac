//! Which of several Standard load balancers holds a Service.

use super::fixture::*;

pub const CONFIGURATIONS: &str = "azure-load-balancer-configurations";

/// The entries `kubernetes`, `b` and `c`, for the VM sets `set-a`, `set-b` and `set-c`, each with its additions.
pub fn entries(mut additions: [Value; 3]) -> Value {
    for (entry, (name, set)) in
        additions.iter_mut().zip([("kubernetes", "set-a"), ("b", "set-b"), ("c", "set-c")])
    {
        merge(entry, &json!({"name": name, "primaryVMSet": set}));
    }
    json!({"multipleStandardLoadBalancerConfigurations": additions})
}

pub fn several() -> Rig {
    Rig::with(entries(Default::default()))
}

#[test]
fn a_new_service_takes_an_empty_load_balancer_then_a_missing_one_then_the_least_used() {
    let mut rig = several();
    rig.azure.put("loadBalancers/c", json!({"sku": {"name": "Standard"}}));
    assert_eq!(rig.apply(web()).apply(api()).apply(db()).home("web"), "c");
    assert_eq!([rig.home("api"), rig.home("db")], ["kubernetes", "b"]);

    let mut rig = several();
    rig.apply(web().ports("80 81")).apply(api()).apply(db().with(CONFIGURATIONS, " B ,kubernetes,absent"));
    assert_eq!(rig.home("db"), "b");
    assert_eq!(rig.delete("api").delete("web").steps().iter().filter(|step| step.ends_with("/b")).count(), 0);
}

#[test]
fn a_burst_of_services_is_spread_as_if_they_had_come_one_by_one() {
    let mut rig = several();
    rig.stage(db()).stage(api()).apply(web());
    assert_eq!([rig.home("web"), rig.home("api"), rig.home("db")], ["kubernetes", "b", "c"]);
}

#[test]
fn selectors_and_closed_entries_narrow_the_choice() {
    let tier = |value| json!({"matchLabels": {"tier": value}});
    let closed = || json!({"allowServicePlacement": false});
    for (additions, home) in [
        ([closed(), json!({}), json!({})], "b"),
        ([json!({}), json!({"serviceLabelSelector": tier("no")}), json!({})], "kubernetes"),
        ([json!({}), json!({}), json!({"serviceLabelSelector": tier("service")})], "c"),
        (
            [
                json!({}),
                json!({"serviceNamespaceSelector": tier("no")}),
                json!({"serviceNamespaceSelector": tier("space")}),
            ],
            "c",
        ),
        ([json!({}), json!({"serviceLabelSelector": {}}), json!({})], "b"),
        ([closed(), closed(), json!({"serviceLabelSelector": tier("no")})], ""),
    ] {
        let mut rig = Rig::with(entries(additions));
        rig.azure.namespace_labels.insert("tier".into(), "space".into());
        rig.apply(web().merged(json!({"metadata": {"labels": {"tier": "service"}}})));
        assert_eq!(rig.home("web"), home);
        assert_eq!(rig.status("web").contains("failed: no entry"), home.is_empty());
    }
}

#[test]
fn a_service_stays_where_it_is_even_once_that_is_closed() {
    let mut rig = several();
    assert_eq!(rig.apply(web().with(CONFIGURATIONS, "c")).apply(web()).steps(), NONE);
    let closed = entries([json!({}), json!({}), json!({"allowServicePlacement": false})]);
    assert_eq!(rig.restart_with(closed).steps(), NONE);
}

#[test]
fn impossible_placements_fail() {
    several()
        .apply(web().with(CONFIGURATIONS, "absent"))
        .assert_fails("web", "expected any of kubernetes, b, c");
    for pinned in [web().pinned("203.0.113.1"), web().with("azure-pip-name", "mine")] {
        several().apply(pinned.with(CONFIGURATIONS, "b")).assert_fails("web", "expected only one of them");
    }
    let unnamed =
        json!({"multipleStandardLoadBalancerConfigurations": [{"name": "b", "primaryVMSet": "set-a"}]});
    Rig::with(unnamed).apply(web()).assert_fails("web", "needs an entry named \"kubernetes\"");
}

#[test]
fn a_pin_leads_to_the_load_balancer_that_has_the_address_if_that_may_hold_the_service() {
    let mut rig = several();
    assert_eq!(
        rig.apply(web().with(CONFIGURATIONS, "c")).apply(api().pinned("198.51.100.1")).home("api"),
        "c"
    );
    rig.restart_with(entries([json!({}), json!({}), json!({"allowServicePlacement": false})]));
    rig.apply(db().pinned("198.51.100.1")).assert_fails("db", "is on load balancer c, which may not hold");
}

#[test]
fn a_move_leaves_the_old_load_balancer_first_and_keeps_the_address_open() {
    for (service, suffix) in [(web(), ""), (web().internal().ranges("10.0.0.0/8"), "-internal")] {
        let mut rig = several();
        rig.apply(service.clone()).apply(service.with(CONFIGURATIONS, "b"));
        let steps =
            Vec::from_iter(rig.steps().into_iter().filter(|step| !step.contains("backendAddressPools")));
        assert_eq!(
            steps,
            [format!("delete loadBalancers/kubernetes{suffix}"), format!("write loadBalancers/b{suffix}")]
        );
    }
}

#[test]
fn a_move_fails_while_another_service_uses_the_frontend() {
    let mut rig = several();
    rig.apply(web()).apply(api().pinned("198.51.100.1")).apply(web().with(CONFIGURATIONS, "b"));
    rig.assert_fails("web", "others use its frontend");
    assert_eq!(rig.steps(), NONE);
}

#[test]
fn a_move_fails_while_a_users_private_link_service_is_on_the_frontend() {
    let mut rig = several();
    let frontends = [link("loadBalancers/kubernetes-internal/frontendIPConfigurations/WEB")];
    rig.apply(web().internal());
    rig.azure.put(
        "privateLinkServices/mine",
        json!({"properties": {"loadBalancerFrontendIpConfigurations": frontends}}),
    );
    assert_eq!(rig.refresh().apply(web().internal().with(CONFIGURATIONS, "b")).steps(), NONE);
    rig.assert_fails("web", "cannot move");
}

#[test]
fn a_probe_left_on_another_load_balancer_is_removed() {
    let mut rig = several();
    rig.apply(web()).apply(api()).azure.add_child("loadBalancers/b", "probes", "WEB-TCP-80", json!({}));
    assert_eq!(rig.restart().writes(), ["write loadBalancers/b\n  - probe WEB-TCP-80"]);
}

#[test]
fn one_load_balancer_ignores_the_annotation() {
    assert_eq!(Rig::new().apply(web().with(CONFIGURATIONS, "b")).home("web"), "kubernetes");
}
