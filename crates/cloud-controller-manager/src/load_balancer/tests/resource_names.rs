//! The names of what a Service gets.

use super::fixture::*;

#[test]
fn the_prefix_is_the_uid_without_hyphens_and_its_last_digit() {
    let mut env = TestEnv::new();
    env.apply(web().merged(json!({"metadata": {"uid": "01234567-89ab-cdef-0123-456789abcdef"}})));
    assert_eq!(env.ips(), ["kubernetes-a0123456789abcdef0123456789abcde 198.51.100.1 for shop/web"]);
}

#[test]
fn only_the_ipv6_half_of_a_dual_stack_service_has_a_suffix_but_its_pool_always_does() {
    let mut env = TestEnv::new();
    env.apply(web().families("IPv6 IPv4")).apply(api().families("IPv6"));
    assert_eq!(
        env.frontends(),
        [
            "kubernetes/API: public IP kubernetes-API",
            "kubernetes/WEB-IPv6: public IP kubernetes-WEB-IPv6",
            "kubernetes/WEB: public IP kubernetes-WEB"
        ]
    );
    assert_eq!(
        env.rules(),
        [
            "API-TCP-443: Tcp API:443 -> kubernetes-IPv6:443, TCP reset",
            "WEB-TCP-80-IPv6: Tcp WEB-IPv6:80 -> kubernetes-IPv6:80, TCP reset",
            "WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset"
        ]
    );
    assert_eq!([env.status("web"), env.status("api")], ["198.51.100.1 2001:db8::2", "2001:db8::3"]);
}

#[test]
fn only_an_annotated_subnet_of_an_internal_service_is_part_of_names() {
    let subnet = |service: Manifest, name| service.with("azure-load-balancer-internal-subnet", name);
    for (service, rule) in [
        (web().subnet("apps"), "WEB-apps-TCP-80: Tcp WEB-apps:80"),
        (web().subnet("nodes"), "WEB-nodes-TCP-80: Tcp WEB-nodes:80"),
        (web().subnet(" "), "WEB-TCP-80: Tcp WEB:80"),
        (subnet(web(), "apps"), "WEB-TCP-80: Tcp WEB:80"),
    ] {
        assert_eq!(TestEnv::new().apply(service).rules(), [format!("{rule} -> kubernetes:80, TCP reset")]);
    }
}

#[test]
fn long_names_are_cut_to_leave_room_for_the_suffix() {
    let (mut env, subnet) = (TestEnv::new(), "a-subnet-whose-name-goes-on-and-on-until-12345-and-more");
    env.azure.add_subnet(subnet, &["10.0.2.0/24"]);
    env.apply(web().subnet(subnet));
    env.apply(api().with("azure-pip-prefix-id", "/prefixes/a-prefix-whose-name-goes-on-till-12345"));
    assert_eq!(
        env.rules()[1],
        "WEB-a-subnet-whose-name-goes-on-and-on--TCP-80: \
         Tcp WEB-a-subnet-whose-name-goes-on-and-on-until-_:80 -> kubernetes:80, TCP reset"
    );
    assert_eq!(env.ips(), ["kubernetes-API-a-prefix-whose-name-goes-on-til 198.51.100.1 for shop/api"]);
}

#[test]
fn letter_case_and_order_in_azure_are_no_reason_to_write() {
    let mut env = TestEnv::new();
    env.apply(web().ports("80 443/TCP/http")).azure.edit("loadBalancers/kubernetes", |load_balancer| {
        *load_balancer =
            load_balancer.to_string().replace("/resourceGroups/rg", "/RESOURCEGROUPS/RG").parse().unwrap();
        let rules = load_balancer["properties"]["loadBalancingRules"].as_array_mut().unwrap();
        rules.reverse();
        rules[0]["name"] = rules[0]["name"].as_str().unwrap().to_uppercase().into();
    });
    assert_eq!(env.restart().write_summaries(), NONE);
}
