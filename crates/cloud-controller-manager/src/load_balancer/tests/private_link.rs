//! Private Link services.

use super::fixture::*;

const LINK: &str = "privateLinkServices/pls-WEB";
const NAME: &str = "azure-pls-name";
const COUNT: &str = "azure-pls-ip-configuration-ip-address-count";
const ADDRESSES: &str = "azure-pls-ip-configuration-ip-address";
const SUBNET: &str = "azure-pls-ip-configuration-subnet";

pub fn linked(service: Manifest) -> Manifest {
    service.internal().with("azure-pls-create", " True ")
}

fn last_write(rig: &Rig) -> &str {
    rig.writes().iter().rfind(|write| write.contains("privateLinkServices")).unwrap()
}

fn with_users_link() -> Rig {
    let mut rig = Rig::new();
    let frontends = [link("loadBalancers/kubernetes-internal/frontendIPConfigurations/WEB")];
    rig.apply(web().internal());
    rig.azure.put(
        "privateLinkServices/mine",
        json!({"properties": {"loadBalancerFrontendIpConfigurations": frontends}}),
    );
    rig.refresh();
    rig
}

#[test]
fn a_link_comes_after_its_subnets_policy_and_before_the_status() {
    let mut rig = Rig::new();
    rig.apply(linked(web()).dual_stack());
    insta::assert_snapshot!(last_write(&rig), @r"
    write privateLinkServices/pls-WEB
      frontend WEB
      address nodes-pls-WEB-dynamic-0 (primary)
      tags {k8s-azure-cluster-name=kubernetes k8s-azure-owner-service=shop/web}
    ");
    let steps = Vec::from_iter(rig.steps().into_iter().filter(|step| !step.contains("loadBalancers")));
    assert_eq!(
        steps[1..],
        ["write virtualNetworks/vnet/subnets/nodes", "write privateLinkServices/pls-WEB", "publish web"]
    );
    let subnet = rig.delete("web").azure.get("virtualNetworks/vnet/subnets/nodes");
    assert_eq!(subnet["properties"]["privateLinkServiceNetworkPolicies"], "Disabled");
}

#[test]
fn every_setting_reaches_the_link() {
    let service = linked(web())
        .with(NAME, " door ")
        .with(SUBNET, "apps")
        .with(COUNT, "3")
        .with(ADDRESSES, "10.0.1.9  10.0.1.8")
        .with("azure-pls-fqdns", "b.example a.example")
        .with("azure-pls-proxy-protocol", "TRUE")
        .with("azure-pls-visibility", "one * two")
        .with("azure-pls-auto-approval", "three");
    insta::assert_snapshot!(last_write(Rig::new().apply(service)), @r#"
    write privateLinkServices/door
      frontend WEB
      address apps-door-static-10.0.1.9 (primary)
      address apps-door-static-10.0.1.8
      address apps-door-dynamic-0
      proxy protocol
      FQDNs {"a.example", "b.example"}
      visible to {"*"}
      approves {"three"}
      tags {k8s-azure-cluster-name=kubernetes k8s-azure-owner-service=shop/web}
    "#);
}

#[test]
fn its_subnet_defaults_to_the_services_and_long_address_names_are_cut() {
    let mut rig = Rig::new();
    rig.apply(linked(web()).subnet("apps").with(NAME, &"n".repeat(70)));
    assert!(last_write(&rig).contains(&format!("address apps-{}-dynamic-0 ", "n".repeat(65))));
}

#[test]
fn its_group_comes_from_the_annotation_or_the_config() {
    for (config, service) in [
        (json!({}), linked(web()).with("azure-pls-resource-group", "other")),
        (json!({"privateLinkServiceResourceGroup": "other"}), linked(web())),
    ] {
        let mut rig = Rig::with(config);
        assert!(rig.apply(service).azure.get(&format!("other:{LINK}")).is_object());
        assert_eq!(rig.delete("web").links(), NONE);
    }
}

#[test]
fn impossible_links_fail_and_are_not_created() {
    for (service, problem) in [
        (web().with("azure-pls-create", "true"), "expected an internal Service"),
        (linked(web()).families("IPv6"), "needs an IPv4 address"),
        (linked(web()).with(SUBNET, "absent"), "has no subnet \"absent\""),
        (linked(web()).with(COUNT, "9"), "from 1 to 8"),
        (linked(web()).with(COUNT, "0"), "from 1 to 8"),
        (linked(web()).with(ADDRESSES, "fd00::9"), "an IPv4 address"),
        (linked(web()).with(ADDRESSES, "10.0.0.8 10.0.0.9"), "at most 1"),
    ] {
        let mut rig = Rig::new();
        rig.apply(service).assert_fails("web", problem);
        assert_eq!(rig.links(), NONE);
        assert_eq!(rig.delete("web").status("web"), "gone");
    }
}

#[test]
fn a_link_is_found_by_its_frontend_and_is_never_renamed_or_dropped_with_its_annotation() {
    let mut rig = Rig::new();
    assert_eq!(rig.apply(linked(web()).with(NAME, "door")).apply(linked(web())).steps(), NONE);
    rig.apply(linked(web()).with(NAME, "gate")).assert_fails("web", "cannot be renamed; expected door");
    assert_eq!(rig.apply(web().internal()).links(), ["door on kubernetes-internal/WEB"]);
}

#[test]
fn a_link_is_written_again_only_when_it_differs_or_has_failed() {
    let service = || linked(web()).with("azure-pls-visibility", "a b");
    for (service, change, is_written) in [
        (service(), json!({"visibility": {"subscriptions": ["b", "a"]}}), false),
        (service(), json!({"provisioningState": "Failed"}), true),
        (service(), json!({"enableProxyProtocol": true}), true),
        (service(), json!({"fqdns": ["a.example"]}), true),
        (service(), json!({"autoApproval": {"subscriptions": ["a"]}}), true),
        (linked(web()), json!({}), true),
        (service().with(COUNT, "2"), json!({}), true),
        (service().with(SUBNET, "apps"), json!({}), true),
        (service().with(ADDRESSES, "10.0.0.9"), json!({}), true),
    ] {
        let mut rig = Rig::new();
        rig.apply(linked(web()).with("azure-pls-visibility", "a b"))
            .azure
            .patch(LINK, json!({"properties": change}));
        let steps = rig.refresh().apply(service).steps();
        assert_eq!(steps.last(), is_written.then_some(&"write privateLinkServices/pls-WEB"), "{change}");
    }
}

#[test]
fn a_guest_shares_the_link_but_may_not_shape_it() {
    let (mut rig, guest) = (Rig::new(), || linked(api()).pinned("10.0.0.100"));
    assert_eq!(rig.apply(linked(web())).apply(guest()).status("api"), "10.0.0.100");
    rig.apply(guest().with(COUNT, "2")).assert_fails("api", "is held by Service shop/web");
    rig.apply(guest()).delete("web");
    assert_eq!(rig.links(), ["pls-WEB on kubernetes-internal/WEB"]);
    assert_eq!(rig.delete("api").links(), NONE);
}

#[test]
fn whoever_holds_a_links_name_keeps_it_and_the_other_is_told() {
    let mut rig = Rig::new();
    rig.apply(linked(api()).with(NAME, "door")).apply(linked(web()).with(NAME, "door"));
    rig.assert_fails("web", "the name is held by Service shop/api");
    assert_eq!(rig.links(), ["door on kubernetes-internal/API"]);
}

#[test]
fn consumers_go_first_then_the_link_then_its_frontend() {
    let mut rig = Rig::new();
    let connections = [link(&format!("{LINK}/privateEndpointConnections/a"))];
    rig.apply(linked(web()))
        .azure
        .patch(LINK, json!({"properties": {"privateEndpointConnections": connections}}));
    assert_eq!(
        rig.refresh().apply(linked(web()).pinned("10.0.0.9")).steps(),
        [
            "delete privateLinkServices/pls-WEB/privateEndpointConnections/a",
            "delete privateLinkServices/pls-WEB",
            "write loadBalancers/kubernetes-internal",
            // The old address is dead by now, so the status does not wait for the new link.
            "publish web",
            "write privateLinkServices/pls-WEB"
        ]
    );
}

#[test]
fn a_users_link_is_neither_taken_over_nor_deleted() {
    let mut rig = with_users_link();
    rig.apply(linked(web())).assert_fails("web", "mine, which is not this cluster's");
    assert_eq!(rig.delete("web").status("web"), "gone");
    assert_eq!((rig.links(), rig.rules().len()), (vec!["mine on kubernetes-internal/WEB".into()], 0));
}

#[test]
fn a_frontend_with_a_users_link_keeps_its_name_and_its_service_is_still_served() {
    let mut rig = with_users_link();
    assert_eq!(rig.apply(web().subnet("nodes").ranges("10.1.0.0/16")).status("web"), "10.0.0.100");
    assert_eq!(rig.security_rules(), ["500: allow Tcp 10.1.0.0/16 -> 10.0.0.100 port 80"]);
}

#[test]
fn a_switch_to_public_takes_the_old_link_and_frontend_away() {
    let public = || web().on_nodes();
    for (service, links) in
        [(public(), None), (public().with("azure-pls-create", "true"), Some("pls-WEB on kubernetes/WEB"))]
    {
        let mut rig = Rig::new();
        assert_eq!(rig.apply(linked(public())).apply(service).status("web"), "198.51.100.1");
        assert_eq!(rig.links(), links.as_slice());
        assert_eq!(rig.balancers(), ["kubernetes"]);
    }
}

#[test]
fn a_link_stays_in_the_clusters_subscription_when_the_network_has_its_own() {
    let mut rig = Rig::with(json!({"networkResourceSubscriptionID": "net"}));
    rig.azure.move_network_to("net");
    assert_eq!(rig.apply(linked(web())).status("web"), "10.0.0.100");
    let frontend = rig.azure.get(LINK)["properties"]["loadBalancerFrontendIpConfigurations"][0]["id"].take();
    assert!(frontend.as_str().unwrap().starts_with("/subscriptions/net/"));
}
