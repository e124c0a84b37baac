//! Finding the VM of each Node and adding it to a pool, in clusters that other installers built.

use super::fixture::*;

const OUTBOUND_POOL: &str = "loadBalancers/egress/backendAddressPools/out";

fn by_interface() -> TestEnv {
    TestEnv::with(json!({"loadBalancerBackendPoolConfigurationType": null}))
}

/// Puts a VM in an installer's public load balancer, in the resource group that `prefix` names.
fn add_to_outbound_pool(env: &mut TestEnv, prefix: &str, vm: &str) {
    let frontend =
        json!({"name": "a", "properties": {"publicIPAddress": reference("publicIPAddresses/egress")}});
    let properties =
        json!({"frontendIPConfigurations": [frontend], "backendAddressPools": [{"name": "out"}]});
    env.azure.add_ip("egress", "203.0.113.50", json!({}));
    env.azure.put(
        &format!("{prefix}loadBalancers/egress"),
        json!({"sku": {"name": "Standard"}, "properties": properties}),
    );
    env.azure.edit(&format!("networkInterfaces/{vm}"), |interface| {
        interface["properties"]["ipConfigurations"][0]["properties"]["loadBalancerBackendAddressPools"] =
            json!([reference(&format!("{prefix}{OUTBOUND_POOL}"))]);
    });
}

#[test]
fn a_vm_is_found_by_any_spelling_of_its_id_or_else_by_its_name() {
    let lower_case = format!("azure://{}", id("virtualMachines/vm-1").as_str().to_lowercase());
    for (name, provider_id) in [
        ("other", lower_case.as_str()),
        ("vm-1", "k3s://vm-1"),
        ("vm-1.corp.example", "rke2://vm-1"),
        ("vm-1.corp", ""),
    ] {
        let mut env = by_interface();
        let pools = env.rename_node("vm-1", name, provider_id).apply(web()).pools();
        assert_eq!(pools, ["kubernetes/kubernetes: [vm-0] [vm-1]"], "{name} {provider_id}");
    }
}

#[test]
fn an_instance_that_is_newer_than_its_list_is_found_by_its_name() {
    let mut env = by_interface();
    env.add_instance("set", 0).apply(web());
    env.add_instance("set", 7).rename_node("set-7", "set000007.corp.example", "k3s://set000007");
    assert_eq!(env.settle().pools(), ["kubernetes/kubernetes: [set] [set-0] [set-7] [vm-0] [vm-1]"]);
}

#[test]
fn a_node_whose_provider_id_names_no_vm_is_matched_by_its_name() {
    let mut env = by_interface();
    let provider_id = format!("azure://{}", id("virtualMachines/set000003"));
    env.add_instance("set", 3).rename_node("set-3", "set000003", &provider_id);
    assert_eq!(env.apply(web()).pools(), ["kubernetes/kubernetes: [set] [set-3] [vm-0] [vm-1]"]);
}

#[test]
fn a_node_with_the_name_of_another_nodes_vm_does_not_remove_that_vm_from_the_pool() {
    let mut env = by_interface();
    env.add_vm("vm-2", "set-a").rename_node("vm-2", "vm-1.on-premises.example", "metal://1");
    env.label_node("vm-1.on-premises.example", "kubernetes.azure.com/managed", "false");
    assert_eq!(env.apply(web()).pools(), ["kubernetes/kubernetes: [vm-0] [vm-1]"]);
}

#[test]
fn a_vm_of_another_resource_group_is_neither_read_nor_added() {
    let mut env = by_interface();
    env.rename_node("vm-1", "far", &format!("azure://{}", id("other:virtualMachines/far")));
    assert_eq!(env.apply(web()).pools(), ["kubernetes/kubernetes: [vm-0]"]);
    assert!(!format!("{:?}", env.azure.reads).contains("/other/"));
}

#[test]
fn the_primary_configuration_joins_wherever_it_is_listed() {
    let mut env = by_interface();
    let configuration = |address, primary| json!({"name": address, "properties": {"privateIPAddress": address, "primary": primary}});
    let configurations = [configuration("10.0.0.50", false), configuration("10.0.0.4", true)];
    env.azure.patch("networkInterfaces/vm-0", json!({"properties": {"ipConfigurations": configurations}}));
    let after = env.apply(web()).azure.get("networkInterfaces/vm-0")["properties"]["ipConfigurations"].take();
    assert_eq!([0, 1].map(|at| after[at].to_string().contains("backendAddressPools")), [false, true]);
}

#[test]
fn a_vm_behind_an_outbound_load_balancer_joins_only_the_internal_one() {
    for resource_group in ["", "other:"] {
        let mut env = by_interface();
        add_to_outbound_pool(&mut env, resource_group, "vm-1");
        env.apply(api().internal()).apply(web()).assert_event("web", "one public and one internal");
        assert_eq!(
            env.pools(),
            [
                "egress/out: [vm-1]",
                "kubernetes-internal/kubernetes: [vm-0] [vm-1]",
                "kubernetes/kubernetes: [vm-0]"
            ]
        );
    }
}

#[test]
fn a_vm_behind_an_outbound_load_balancer_stays_out_of_the_public_pools_of_both_families() {
    let mut env = by_interface();
    add_to_outbound_pool(&mut env, "", "vm-1");
    assert_eq!(env.apply(web().families("IPv6")).pools()[1], "kubernetes/kubernetes-IPv6: [vm-0]");
}

#[test]
fn a_pool_that_was_filled_without_vms_behind_an_outbound_load_balancer_stays_so() {
    let mut env = by_interface();
    env.apply(api().internal());
    add_to_outbound_pool(&mut env, "", "vm-1");
    assert_eq!(env.restart().write_summaries(), NONE);
    env.assert_event("api", "the pool was filled without such machines");
}
