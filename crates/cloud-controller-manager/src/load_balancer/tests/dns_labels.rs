//! A DNS label that goes from one public IP to another.

use super::fixture::*;

const NAME: &str = "azure-pip-name";
const LABEL: &str = "azure-dns-label-name";

fn env_with_users_ips() -> TestEnv {
    let mut env = TestEnv::new();
    env.azure.add_ip("one", "203.0.113.1", json!({})).add_ip("two", "203.0.113.2", json!({}));
    env.azure.add_ip("six", "2001:db8:1::6", json!({})).add_ip("other:far", "203.0.113.9", json!({}));
    env
}

fn web_with_label() -> Manifest {
    web().with(LABEL, "store")
}

/// The names of the IPs that have this label.
fn ips_with_label(env: &TestEnv, label: &str) -> Vec<String> {
    let labelled = env.ips().into_iter().filter(|ip| ip.contains(&format!(" as {label}")));
    labelled.map(|ip| ip.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn the_label_follows_its_service_between_any_two_ips() {
    let places = [
        (web_with_label(), "kubernetes-WEB"),
        (web_with_label().with(NAME, "one"), "one"),
        (web_with_label().pinned("203.0.113.2"), "two"),
        (web_with_label().with(NAME, "far").with("azure-load-balancer-resource-group", "other"), "other:far"),
        (web_with_label().with("azure-pip-prefix-id", "/prefixes/a"), "kubernetes-WEB-a"),
    ];
    for (from, old) in &places {
        for (to, new) in &places {
            let mut env = env_with_users_ips();
            env.apply(from.clone()).apply(to.clone());
            assert_eq!(ips_with_label(&env, "store"), [*new], "{old} to {new}");
            assert_eq!(env.notices("web"), NONE, "{old} to {new}");
        }
    }
}

#[test]
fn each_family_of_a_dual_stack_service_takes_its_label_along() {
    let mut env = env_with_users_ips();
    env.apply(web_with_label().dual_stack().with(NAME, "one").with("azure-pip-name-ipv6", "six"));
    assert_eq!(
        ips_with_label(env.apply(web_with_label().dual_stack().with(NAME, "two")), "store"),
        ["kubernetes-WEB-IPv6", "two"]
    );
}

#[test]
fn a_users_ip_loses_the_label_after_the_rules_have_moved_and_before_the_status_does() {
    let mut env = env_with_users_ips();
    env.apply(web_with_label().with(NAME, "one")).apply(web_with_label().with(NAME, "two"));
    let position = |step| env.write_summaries().iter().position(|taken| *taken == step).unwrap();
    let order = ["write loadBalancers/kubernetes", "write publicIPAddresses/one", "publish web"];
    assert!(order.map(position).is_sorted(), "{:#?}", env.write_summaries());
}

#[test]
fn a_restart_at_any_write_of_a_move_does_not_strand_the_label() {
    for stop in ["frontendIPConfigurations", "networkSecurityGroups/nsg", "\"domainNameLabel\""] {
        let mut env = env_with_users_ips();
        env.apply(web_with_label().with(NAME, "one")).azure.refuses_writes =
            Some((stop, "AnotherOperationInProgress"));
        env.stage(web_with_label().with(NAME, "two")).wait(0).azure.refuses_writes = None;
        assert_eq!(ips_with_label(env.restart(), "store"), ["two"], "{stop}");
    }
}

#[test]
fn a_label_that_cannot_be_removed_does_not_keep_the_old_address_in_the_status() {
    let mut env = env_with_users_ips();
    env.apply(web_with_label().with(NAME, "one")).azure.refuses_writes =
        Some(("publicIPAddresses/one ", "ScopeLocked"));
    assert_eq!(env.stage(web_with_label().with(NAME, "two")).wait(0).status("web"), "203.0.113.2");
    env.assert_event("web", "ScopeLocked");
    env.azure.refuses_writes = None;
    assert_eq!(ips_with_label(env.wait(5), "store"), ["two"]);
}

#[test]
fn a_label_leaves_a_shared_ip_only_when_the_service_that_set_it_leaves() {
    let mut env = env_with_users_ips();
    env.apply(web_with_label()).apply(api().pinned("198.51.100.1")).apply(web_with_label().with(NAME, "one"));
    assert_eq!(ips_with_label(&env, "store"), ["one"]);
    assert!(!env.tags("publicIPAddresses/kubernetes-WEB").contains("dns-label"));

    env.apply(api().with(NAME, "one")).apply(api().with(NAME, "two").with(LABEL, "store"));
    assert_eq!(ips_with_label(&env, "store"), ["one"]);
}

#[test]
fn a_label_is_not_taken_from_an_ip_that_the_service_never_had() {
    let mut env = env_with_users_ips();
    env.azure
        .patch("publicIPAddresses/one", json!({"properties": {"dnsSettings": {"domainNameLabel": "store"}}}));
    env.apply(web()).apply(web_with_label().with("azure-additional-public-ips", "203.0.113.1"));
    assert_eq!(ips_with_label(&env, "store"), ["one"]);
}

#[test]
fn services_can_hand_over_and_exchange_labels() {
    let mut env = TestEnv::new();
    env.apply(web_with_label()).apply(api().with(LABEL, "backend"));
    env.stage(web().with(LABEL, "backend")).apply(api().with(LABEL, "store"));
    assert_eq!(
        [ips_with_label(&env, "store"), ips_with_label(&env, "backend")],
        [["kubernetes-API"], ["kubernetes-WEB"]]
    );
    env.apply(db().with(LABEL, "store")).apply(api().with(LABEL, ""));
    assert_eq!(ips_with_label(&env, "store"), ["kubernetes-DB"]);
    assert_eq!(
        ips_with_label(env.apply(api().with(LABEL, "backend")).delete("web"), "backend"),
        ["kubernetes-API"]
    );
}

#[test]
fn a_dns_tag_that_names_a_deleted_service_does_not_reserve_the_label() {
    let mut env = TestEnv::new();
    let tags = json!({"tags": {"k8s-azure-dns-label-service": "shop/old"}});
    env.apply(web_with_label()).azure.patch("publicIPAddresses/kubernetes-WEB", tags);
    assert_eq!(
        ips_with_label(env.refresh().apply(web().with(LABEL, "market")), "market"),
        ["kubernetes-WEB"]
    );
    assert!(env.tags("publicIPAddresses/kubernetes-WEB").contains("dns-label-service=shop/web"));
}
