//! Faults that operators have met with other providers, where no other test has the whole story.

use super::fixture::*;

const GROUP: &str = "azure-load-balancer-resource-group";
const POOL_TYPE: &str = "loadBalancerBackendPoolConfigurationType";

#[test]
fn a_users_ip_in_any_group_serves_one_service_after_another_untouched() {
    let mut rig = Rig::new();
    rig.azure.add_ip("mine", "203.0.113.1", json!({})).add_ip("other:theirs", "203.0.113.2", json!({}));
    let before = rig.ips();
    for (group, address) in [("rg", "203.0.113.1"), ("other", "203.0.113.2")] {
        for (service, name) in [(web(), "web"), (api(), "api")] {
            assert_eq!(rig.apply(service.with(GROUP, group).pinned(address)).status(name), address);
            assert_eq!(rig.ips(), before);
            assert_eq!(rig.delete(name).ips(), before);
        }
    }
}

#[test]
fn a_service_with_a_missing_ip_group_can_be_deleted_and_replaced() {
    let mut rig = Rig::new();
    rig.apply(web().with(GROUP, "absent").pinned("203.0.113.9")).assert_fails("web", "resource group absent");
    assert_eq!(rig.delete("web").apply(web()).status("web"), "198.51.100.1");
}

#[test]
fn an_excluded_standalone_vm_leaves_alone_and_comes_back() {
    const EXCLUDE: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
    let mut rig = Rig::with(json!({POOL_TYPE: null}));
    for vm in ["virtualMachines/vm-0", "virtualMachines/vm-1"] {
        rig.azure.patch(vm, json!({"properties": {"availabilitySet": null}}));
    }
    rig.apply(web()).label_node("vm-1", EXCLUDE, "true").apply(api());
    assert_eq!(rig.status("api"), "198.51.100.2");
    assert_eq!(rig.pools(), ["kubernetes/kubernetes: [vm-0]"]);
    rig.patch_node("vm-1", &json!({"metadata": {"labels": {EXCLUDE: null}}})).settle();
    assert_eq!(rig.pools(), ["kubernetes/kubernetes: [vm-0] [vm-1]"]);
}

#[test]
fn nodes_times_services_past_the_security_groups_limit_are_merged_and_widen_nothing() {
    let mut rig = Rig::without_nodes(json!({}));
    (0..250).for_each(|number| _ = rig.add_vm(&format!("vm-{number}"), "set-a"));
    // Each source takes a rule of its own, which names every node.
    let tags = Vec::from_iter((0..25).map(|number| format!("Tag{number}")));
    rig.stage(web().on_nodes().with("azure-allowed-service-tags", &tags.join(",")));
    rig.apply(api().on_nodes().ranges("7.0.0.0/8"));
    assert_eq!([rig.status("web"), rig.status("api")], ["198.51.100.1", "198.51.100.2"]);

    let rules = rig.azure.get("networkSecurityGroups/nsg")["properties"]["securityRules"].take();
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
fn a_list_from_before_a_service_was_made_takes_nothing_from_it() {
    let mut rig = Rig::new();
    rig.apply(web()).apply(api());
    assert_eq!(rig.lose("api").settle().steps(), NONE);
    assert_eq!(rig.apply(api()).steps(), ["claim api", "publish api"]);
    assert_eq!(rig.status("api"), "198.51.100.2");
}
