//! No Service opens, closes or publishes another namespace's address or port, or a node's.

use super::fixture::*;

const ADDITIONAL: &str = "azure-additional-public-ips";

fn tenant(address: &str) -> Manifest {
    api().ports("80").merged(json!({"metadata": {"namespace": "other"}})).with(ADDITIONAL, address)
}

fn entries_for(env: &TestEnv, address: &str) -> Vec<String> {
    env.security_entries().into_iter().filter(|entry| entry.contains(address)).collect()
}

#[test]
fn another_namespaces_address_is_refused_as_an_additional_one_in_either_order() {
    for (owner, address) in [(web(), "203.0.113.1"), (web().internal(), "10.0.0.9")] {
        let owner = owner.pinned(address).ranges("7.0.0.0/8");
        for services in [[owner.clone(), tenant(address)], [tenant(address), owner]] {
            let mut env = TestEnv::new();
            env.azure.add_ip("mine", "203.0.113.1", json!({}));
            services.into_iter().for_each(|service| _ = env.apply(service));
            env.assert_event("api", "AdditionalIPRefused");
            assert_eq!(env.status("api"), "198.51.100.1");
            assert!(!entries_for(&env, address).concat().contains("Internet"));
        }
    }
}

#[test]
fn a_nodes_address_is_refused_even_if_the_node_comes_later() {
    let mut env = TestEnv::new();
    env.apply(tenant("10.0.0.4,10.0.0.6").ranges("7.0.0.0/8").deny_all()).add_vm("vm-2", "set-a").settle();
    assert_eq!((env.status("api"), entries_for(&env, "10.0.0.").len()), ("198.51.100.1".into(), 0));
}

#[test]
fn two_namespaces_cannot_list_one_address_for_the_same_port() {
    let mut env = TestEnv::new();
    env.apply(web().ranges("7.0.0.0/8").with(ADDITIONAL, "192.0.2.1")).apply(tenant("192.0.2.1"));
    assert_eq!(entries_for(&env, "192.0.2.1").len(), 1);
    assert_eq!(entries_for(env.apply(tenant("192.0.2.1").ports("81")), "192.0.2.1").len(), 2);
}

#[test]
fn a_service_that_is_not_ours_keeps_no_address_of_ours_open() {
    for spec in [json!({"type": "ClusterIP"}), json!({"loadBalancerClass": "other"})] {
        let mut env = TestEnv::new();
        env.apply(web()).apply(tenant("198.51.100.1").spec(spec)).apply(web().ranges("7.0.0.0/8"));
        assert_eq!(env.security_entries(), ["allow Tcp 7.0.0.0/8 -> 198.51.100.1 port 80"]);
        assert_eq!(env.delete("web").security_entries(), NONE);
    }
}

#[test]
fn a_port_without_a_rule_is_not_opened_where_it_leads_to_a_neighbour() {
    let open = || web().ports("80 443").with("port_443_no_lb_rule", "true").pinned("203.0.113.1");
    let closed = || api().ranges("7.0.0.0/8").pinned("203.0.113.1");
    for services in [vec![open(), closed()], vec![closed(), open()], vec![open(), open().invalid(), closed()]]
    {
        let mut env = TestEnv::new();
        env.azure.add_ip("mine", "203.0.113.1", json!({}));
        services.into_iter().for_each(|service| _ = env.apply(service));
        assert_eq!(
            env.security_entries(),
            ["allow Tcp 7.0.0.0/8 -> 203.0.113.1 port 443", "allow Tcp Internet -> 203.0.113.1 port 80"]
        );
    }
}

#[test]
fn a_port_without_a_rule_is_not_opened_beside_high_availability_ports() {
    let internal = |service: Manifest| service.internal().pinned("10.0.0.9");
    let mut env = TestEnv::new();
    env.apply(
        internal(web())
            .with("azure-load-balancer-enable-high-availability-ports", "true")
            .ranges("7.0.0.0/8"),
    );
    let before = env.security_entries();
    env.apply(internal(api()).ports("80").with("port_80_no_lb_rule", "true").ranges("0.0.0.0/0").deny_all());
    assert_eq!(env.security_entries(), before);
}

#[test]
fn an_invalid_service_that_once_listed_an_address_does_not_hold_up_its_owners_deletion() {
    let mut env = TestEnv::new();
    env.apply(web()).apply(tenant("198.51.100.1").invalid()).apply(tenant("192.0.2.1").invalid());
    assert_eq!(entries_for(env.delete("web"), "198.51.100.1"), NONE);
    assert_eq!(env.status("web"), "gone");
}

#[test]
fn another_clusters_address_is_neither_opened_nor_closed() {
    const FRONTEND: &str = "a0123456789abcdef0123456789abcde";
    let listed = || web().with(ADDITIONAL, "203.0.113.30");
    for service in [listed(), listed().ranges("9.0.0.0/8").deny_all(), web().pinned("203.0.113.30")] {
        let mut env = TestEnv::new();
        env.azure.add_ip("green", "203.0.113.30", json!({}));
        let frontend = json!({"name": FRONTEND, "properties": {"publicIPAddress": reference("publicIPAddresses/green")}});
        env.azure.put("loadBalancers/green", json!({"properties": {"frontendIPConfigurations": [frontend]}}));
        let rule = json!({
            "priority": 500, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
            "sourceAddressPrefix": "7.0.0.0/8", "destinationPortRange": "80", "destinationAddressPrefix": "203.0.113.30",
        });
        env.azure.add_child("networkSecurityGroups/nsg", "securityRules", "k8s-azure-lb_allow_IPv4_0", rule);
        let theirs = ["allow Tcp 7.0.0.0/8 -> 203.0.113.30 port 80"];
        assert_eq!(entries_for(env.restart().apply(service), "203.0.113.30"), theirs);
        assert_eq!(env.delete("web").security_entries(), theirs);
        assert_eq!(env.status("web"), "gone");
    }
}
