//! A DNS label that goes from one public IP to another.

use super::fixture::*;

const NAME: &str = "azure-pip-name";
const LABEL: &str = "azure-dns-label-name";

fn rig_with_users_ips() -> Rig {
    let mut rig = Rig::new();
    rig.azure.add_ip("one", "203.0.113.1", json!({})).add_ip("two", "203.0.113.2", json!({}));
    rig.azure.add_ip("six", "2001:db8:1::6", json!({})).add_ip("other:far", "203.0.113.9", json!({}));
    rig
}

fn store() -> Manifest {
    web().with(LABEL, "store")
}

/// The names of the IPs that have this label.
fn holders(rig: &Rig, label: &str) -> Vec<String> {
    let labelled = rig.ips().into_iter().filter(|ip| ip.contains(&format!(" as {label}")));
    labelled.map(|ip| ip.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn the_label_follows_its_service_between_any_two_ips() {
    let places = [
        (store(), "kubernetes-WEB"),
        (store().with(NAME, "one"), "one"),
        (store().pinned("203.0.113.2"), "two"),
        (store().with(NAME, "far").with("azure-load-balancer-resource-group", "other"), "other:far"),
        (store().with("azure-pip-prefix-id", "/prefixes/a"), "kubernetes-WEB-a"),
    ];
    for (from, old) in &places {
        for (to, new) in &places {
            let mut rig = rig_with_users_ips();
            rig.apply(from.clone()).apply(to.clone());
            assert_eq!(holders(&rig, "store"), [*new], "{old} to {new}");
            assert_eq!(rig.notices("web"), NONE, "{old} to {new}");
        }
    }
}

#[test]
fn each_family_of_a_dual_stack_service_takes_its_label_along() {
    let mut rig = rig_with_users_ips();
    rig.apply(store().dual_stack().with(NAME, "one").with("azure-pip-name-ipv6", "six"));
    assert_eq!(
        holders(rig.apply(store().dual_stack().with(NAME, "two")), "store"),
        ["kubernetes-WEB-IPv6", "two"]
    );
}

#[test]
fn a_users_ip_loses_the_label_after_the_rules_have_moved_and_before_the_status_does() {
    let mut rig = rig_with_users_ips();
    rig.apply(store().with(NAME, "one")).apply(store().with(NAME, "two"));
    let position = |step| rig.steps().iter().position(|taken| *taken == step).unwrap();
    let order = ["write loadBalancers/kubernetes", "write publicIPAddresses/one", "publish web"];
    assert!(order.map(position).is_sorted(), "{:#?}", rig.steps());
}

#[test]
fn a_restart_at_any_write_of_a_move_does_not_strand_the_label() {
    for stop in ["frontendIPConfigurations", "networkSecurityGroups/nsg", "\"domainNameLabel\""] {
        let mut rig = rig_with_users_ips();
        rig.apply(store().with(NAME, "one")).azure.refuses = Some((stop, "AnotherOperationInProgress"));
        rig.stage(store().with(NAME, "two")).wait(0).azure.refuses = None;
        assert_eq!(holders(rig.restart(), "store"), ["two"], "{stop}");
    }
}

#[test]
fn a_label_that_cannot_be_removed_does_not_keep_the_old_address_in_the_status() {
    let mut rig = rig_with_users_ips();
    rig.apply(store().with(NAME, "one")).azure.refuses = Some(("publicIPAddresses/one ", "ScopeLocked"));
    assert_eq!(rig.stage(store().with(NAME, "two")).wait(0).status("web"), "203.0.113.2");
    rig.assert_told("web", "ScopeLocked");
    rig.azure.refuses = None;
    assert_eq!(holders(rig.wait(5), "store"), ["two"]);
}

#[test]
fn the_label_leaves_a_shared_ip_with_its_service_and_only_with_that_one() {
    let mut rig = rig_with_users_ips();
    rig.apply(store()).apply(api().pinned("198.51.100.1")).apply(store().with(NAME, "one"));
    assert_eq!(holders(&rig, "store"), ["one"]);
    assert!(!rig.tags("publicIPAddresses/kubernetes-WEB").contains("dns-label"));

    rig.apply(api().with(NAME, "one")).apply(api().with(NAME, "two").with(LABEL, "store"));
    assert_eq!(holders(&rig, "store"), ["one"]);
}

#[test]
fn a_label_is_not_taken_from_an_ip_that_the_service_never_had() {
    let mut rig = rig_with_users_ips();
    rig.azure
        .patch("publicIPAddresses/one", json!({"properties": {"dnsSettings": {"domainNameLabel": "store"}}}));
    rig.apply(web()).apply(store().with("azure-additional-public-ips", "203.0.113.1"));
    assert_eq!(holders(&rig, "store"), ["one"]);
}

#[test]
fn services_can_hand_over_and_exchange_labels() {
    let mut rig = Rig::new();
    rig.apply(store()).apply(api().with(LABEL, "backend"));
    rig.stage(web().with(LABEL, "backend")).apply(api().with(LABEL, "store"));
    assert_eq!([holders(&rig, "store"), holders(&rig, "backend")], [["kubernetes-API"], ["kubernetes-WEB"]]);
    rig.apply(db().with(LABEL, "store")).apply(api().with(LABEL, ""));
    assert_eq!(holders(&rig, "store"), ["kubernetes-DB"]);
    assert_eq!(holders(rig.apply(api().with(LABEL, "backend")).delete("web"), "backend"), ["kubernetes-API"]);
}

#[test]
fn a_tag_that_names_a_service_which_is_gone_holds_no_label() {
    let mut rig = Rig::new();
    let tags = json!({"tags": {"k8s-azure-dns-label-service": "shop/old"}});
    rig.apply(store()).azure.patch("publicIPAddresses/kubernetes-WEB", tags);
    assert_eq!(holders(rig.refresh().apply(web().with(LABEL, "market")), "market"), ["kubernetes-WEB"]);
    assert!(rig.tags("publicIPAddresses/kubernetes-WEB").contains("dns-label-service=shop/web"));
}
