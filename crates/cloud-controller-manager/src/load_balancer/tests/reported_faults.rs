//! Faults that operators have reported against other providers, and that no other test covers in full.

use super::fixture::*;

const RESOURCE_GROUP: &str = "azure-load-balancer-resource-group";
const POOL_TYPE: &str = "loadBalancerBackendPoolConfigurationType";

#[test]
fn a_users_ip_in_any_resource_group_serves_one_service_after_another_and_is_never_changed() {
    let mut env = TestEnv::new();
    env.azure.add_ip("mine", "203.0.113.1", json!({})).add_ip("other:theirs", "203.0.113.2", json!({}));
    let before = env.ips();
    for (resource_group, address) in [("rg", "203.0.113.1"), ("other", "203.0.113.2")] {
        for (service, name) in [(web(), "web"), (api(), "api")] {
            assert_eq!(
                env.apply(service.with(RESOURCE_GROUP, resource_group).pinned(address)).status(name),
                address
            );
            assert_eq!(env.ips(), before);
            assert_eq!(env.delete(name).ips(), before);
        }
    }
}

#[test]
fn a_service_with_a_missing_ip_resource_group_can_be_deleted_and_replaced() {
    let mut env = TestEnv::new();
    env.apply(web().with(RESOURCE_GROUP, "absent").pinned("203.0.113.9"))
        .assert_fails("web", "resource group absent");
    assert_eq!(env.delete("web").apply(web()).status("web"), "198.51.100.1");
}

#[test]
fn an_excluded_standalone_vm_is_the_only_one_to_leave_the_pool_and_can_come_back() {
    const EXCLUDE: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
    let mut env = TestEnv::with(json!({POOL_TYPE: null}));
    for vm in ["virtualMachines/vm-0", "virtualMachines/vm-1"] {
        env.azure.patch(vm, json!({"properties": {"availabilitySet": null}}));
    }
    env.apply(web()).label_node("vm-1", EXCLUDE, "true").apply(api());
    assert_eq!(env.status("api"), "198.51.100.2");
    assert_eq!(env.pools(), ["kubernetes/kubernetes: [vm-0]"]);
    env.patch_node("vm-1", &json!({"metadata": {"labels": {EXCLUDE: null}}})).settle();
    assert_eq!(env.pools(), ["kubernetes/kubernetes: [vm-0] [vm-1]"]);
}

#[test]
fn node_addresses_past_the_security_groups_limit_are_merged_without_opening_other_addresses() {
    let mut env = TestEnv::without_nodes(json!({}));
    (0..250).for_each(|number| _ = env.add_vm(&format!("vm-{number}"), "set-a"));
    // Each source takes a rule of its own, which names every node.
    let tags = Vec::from_iter((0..25).map(|number| format!("Tag{number}")));
    env.stage(web().without_floating_ip().with("azure-allowed-service-tags", &tags.join(",")));
    env.apply(api().without_floating_ip().ranges("7.0.0.0/8"));
    assert_eq!([env.status("web"), env.status("api")], ["198.51.100.1", "198.51.100.2"]);

    let rules = env.azure.get("networkSecurityGroups/nsg")["properties"]["securityRules"].take();
    assert_eq!(rules.as_array().unwrap().len(), 26);
    for rule in rules.as_array().unwrap() {
        let blocks = rule["properties"]["destinationAddressPrefixes"].as_array().unwrap().iter();
        let blocks = blocks.map(|block| block.as_str().unwrap().parse::<ipnet::IpNet>().unwrap());
        let mut hosts = Vec::from_iter(blocks.flat_map(|block| block.subnets(32).unwrap()));
        hosts.sort();
        assert_eq!(hosts, Vec::from_iter((4..254).map(|host| format!("10.0.0.{host}/32").parse().unwrap())));
    }
}

#[test]
fn a_service_that_is_missing_from_a_stale_list_keeps_its_resources() {
    let mut env = TestEnv::new();
    env.apply(web()).apply(api());
    assert_eq!(env.drop_from_list("api").settle().write_summaries(), NONE);
    assert_eq!(env.apply(api()).write_summaries(), ["claim api", "publish api"]);
    assert_eq!(env.status("api"), "198.51.100.2");
}
