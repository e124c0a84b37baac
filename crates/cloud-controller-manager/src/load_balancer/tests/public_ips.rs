//! Which public IP a Service gets, and its DNS label.

use super::fixture::*;

const NAME: &str = "azure-pip-name";
const PREFIX: &str = "azure-pip-prefix-id";
const LABEL: &str = "azure-dns-label-name";
const RESOURCE_GROUP: &str = "azure-load-balancer-resource-group";

fn env_with_users_ips() -> TestEnv {
    let mut env = TestEnv::new();
    for (name, address) in [
        ("one", "203.0.113.1"),
        ("two", "203.0.113.2"),
        ("six", "2001:db8:1::6"),
        ("other:far", "203.0.113.9"),
    ] {
        env.azure.add_ip(name, address, json!({}));
    }
    env
}

#[test]
fn an_ip_is_chosen_by_name_then_prefix_then_annotated_address_then_the_spec() {
    let in_spec = || web().spec(json!({"loadBalancerIP": "203.0.113.1"}));
    let annotated = || in_spec().pinned("203.0.113.2");
    for (service, ip) in [
        (in_spec(), "one"),
        (in_spec().pinned(""), "one"),
        (annotated(), "two"),
        (annotated().with(PREFIX, "/prefixes/block"), "kubernetes-WEB-block"),
        (annotated().with(PREFIX, "/prefixes/block").with(NAME, "one"), "one"),
        (web().with(NAME, "far").with(RESOURCE_GROUP, " other "), "far"),
        (web().pinned("203.0.113.9").with(RESOURCE_GROUP, "other"), "far"),
        (web().families("IPv6").with(NAME, "six"), "six"),
        (web().families("IPv6").with(NAME, "one").with("azure-pip-name-ipv6", "six"), "six"),
        (web().families("IPv6").pinned("2001:db8:1::6"), "six"),
        (web().families("IPv6").with(PREFIX, "/prefixes/block"), "kubernetes-WEB-block"),
    ] {
        assert_eq!(
            env_with_users_ips().apply(service).frontends(),
            [format!("kubernetes/WEB: public IP {ip}")]
        );
    }
}

#[test]
fn a_dual_stack_service_reads_one_annotation_for_each_family() {
    for (service, status) in [
        (web().with(NAME, "one"), "203.0.113.1 2001:db8::1"),
        (web().with("azure-pip-name-ipv6", "six"), "198.51.100.1 2001:db8:1::6"),
        (web().spec(json!({"loadBalancerIP": "2001:db8:1::6"})), "198.51.100.1 2001:db8:1::6"),
    ] {
        assert_eq!(env_with_users_ips().apply(service.dual_stack()).status("web"), status);
    }
    let mut env = TestEnv::new();
    env.apply(web().dual_stack().with("azure-pip-prefix-id-ipv6", "/prefixes/six"));
    assert_eq!(env.ips()[1], "kubernetes-WEB-six-IPv6 2001:db8::2 for shop/web");
}

#[test]
fn a_service_that_asks_for_a_missing_ip_fails_and_creates_nothing() {
    for (service, problem) in [
        (web().with(NAME, "absent"), "is named \"absent\""),
        (web().with(NAME, "six"), "is IPv6, but is asked for as IPv4"),
        (web().pinned("203.0.113.9"), "no public IP in resource group rg has the address 203.0.113.9"),
        (web().dual_stack().pinned("2001:db8:1::7"), "has the address 2001:db8:1::7"),
        (web().with(RESOURCE_GROUP, "absent"), "resource group absent"),
    ] {
        let mut env = env_with_users_ips();
        env.apply(service).assert_fails("web", problem);
        assert_eq!(env.write_summaries(), ["claim web"]);
        assert_eq!(env.delete("web").write_summaries(), ["release web"]);
    }
}

#[test]
fn a_public_service_cannot_pin_an_address_that_is_not_public() {
    for address in
        ["10.0.0.9", "192.168.0.1", "100.64.0.1", "168.63.129.16", "127.0.0.1", "224.0.0.1", "fd00::9"]
    {
        TestEnv::new()
            .apply(web().dual_stack().pinned(address))
            .assert_fails("web", "expected a public address");
    }
}

#[test]
fn on_azure_stack_a_public_ip_in_a_private_range_can_be_pinned() {
    let mut env = TestEnv::with(
        json!({"cloud": "AzureStackCloud", "resourceManagerEndpoint": "https://stack.invalid/"}),
    );
    env.azure.add_ip("router", "10.250.30.40", json!({}));
    assert_eq!(env.apply(web().pinned("10.250.30.40")).status("web"), "10.250.30.40");
    assert_eq!(env.security_rules(), ["500: allow Tcp Internet -> 10.250.30.40 port 80"]);
    env.apply(api().pinned("127.0.0.1")).assert_fails("api", "expected a public address");
}

#[test]
fn a_new_ip_is_static_zone_redundant_and_from_its_prefix() {
    let mut env = TestEnv::new();
    env.apply(web().with(PREFIX, "/prefixes/block").with(RESOURCE_GROUP, "other"));
    let ip = env.azure.get("other:publicIPAddresses/kubernetes-WEB-block");
    assert_eq!(
        [&ip["location"], &ip["sku"]["name"], &ip["zones"]],
        [&json!("westeurope"), &json!("Standard"), &json!(["1", "2"])]
    );
    assert_eq!(
        ip["properties"],
        json!({"publicIPAllocationMethod": "Static", "publicIPAddressVersion": "IPv4", "ipAddress": "198.51.100.1",
            "publicIPPrefix": {"id": "/prefixes/block"}, "provisioningState": "Succeeded"})
    );
    env.azure.patch(
        "other:publicIPAddresses/kubernetes-WEB-block",
        json!({"zones": null, "properties": {"publicIPPrefix": null}}),
    );
    assert_eq!(env.restart().write_summaries(), NONE);
}

#[test]
fn removing_the_address_annotation_changes_the_address_unless_the_service_created_that_ip() {
    let mut env = env_with_users_ips();
    assert_eq!(env.apply(web().pinned("203.0.113.1")).apply(web()).status("web"), "198.51.100.1");
    assert_eq!(env.apply(web().pinned("198.51.100.1")).write_summaries(), NONE);
    assert_eq!(env.apply(web().with(NAME, "kubernetes-WEB")).write_summaries(), NONE);
    assert_eq!(env.apply(web()).write_summaries(), NONE);
}

#[test]
fn a_dns_label_is_set_in_each_family_left_when_absent_and_removed_when_empty() {
    let mut env = env_with_users_ips();
    let service = || web().dual_stack().with(NAME, "one");
    let labelled = |env: &TestEnv| Vec::from_iter(env.ips().into_iter().filter(|ip| ip.contains(" as ")));
    env.apply(service().with(LABEL, "store"));
    assert_eq!(
        labelled(&env),
        ["kubernetes-WEB-IPv6 2001:db8::1 as store for shop/web", "one 203.0.113.1 as store"]
    );
    assert!(
        env.tags("publicIPAddresses/kubernetes-WEB-IPv6").contains("k8s-azure-dns-label-service=shop/web")
    );
    assert_eq!(env.tags("publicIPAddresses/one"), "");
    assert_eq!(env.apply(service()).write_summaries(), NONE);
    assert_eq!(labelled(env.apply(service().with(LABEL, ""))), NONE);
    assert!(!env.tags("publicIPAddresses/kubernetes-WEB-IPv6").contains("dns-label"));
}

#[test]
fn a_dns_label_follows_its_service_to_a_new_ip() {
    let mut env = TestEnv::new();
    env.apply(web().with(LABEL, "store")).apply(web().with(LABEL, "store").with(PREFIX, "/prefixes/block"));
    assert_eq!(env.ips(), ["kubernetes-WEB-block 198.51.100.2 as store for shop/web"]);
}

#[test]
fn additional_ips_reach_the_status_and_the_security_group_but_no_load_balancer() {
    let mut env = TestEnv::new();
    env.apply(web()).apply(web().with("azure-additional-public-ips", "192.0.2.1,2001:0db8:0::9"));
    assert_eq!(env.write_summaries(), ["write networkSecurityGroups/nsg", "publish web"]);
    assert_eq!(env.status("web"), "198.51.100.1 192.0.2.1 2001:db8::9");
    assert_eq!(
        env.security_rules(),
        [
            "500: allow Tcp Internet -> 192.0.2.1,198.51.100.1 port 80",
            "501: allow Tcp Internet -> 2001:db8::9 port 80"
        ]
    );
    assert_eq!(env.apply(web()).security_rules(), ["500: allow Tcp Internet -> 198.51.100.1 port 80"]);
}

#[test]
fn a_users_basic_ip_is_upgraded_in_place() {
    let mut env = env_with_users_ips();
    env.azure.patch("publicIPAddresses/one", json!({"sku": {"name": "Basic"}}));
    assert_eq!(
        env.apply(web().with(NAME, "one")).writes()[1],
        "write publicIPAddresses/one\n  upgrade to Standard"
    );
    assert_eq!(env.status("web"), "203.0.113.1");
}

#[test]
fn an_ip_that_is_attached_elsewhere_is_refused_and_not_written() {
    let mut env = env_with_users_ips();
    let attached_to = reference("networkInterfaces/vm-0/ipConfigurations/v4");
    env.azure.patch(
        "publicIPAddresses/one",
        json!({"sku": {"name": "Basic"}, "properties": {"ipConfiguration": attached_to}}),
    );
    env.apply(web().with(NAME, "one")).assert_fails("web", "public IP one is in use by");
    assert_eq!(env.write_summaries(), ["claim web"]);
}
