//! Finding and joining the machines of clusters that other installers built.

use super::fixture::*;

const OUTBOUND_POOL: &str = "loadBalancers/egress/backendAddressPools/out";

fn by_interface() -> Rig {
    Rig::with(json!({"loadBalancerBackendPoolConfigurationType": null}))
}

/// Puts a VM in an installer's public load balancer, in the group that `prefix` names.
fn add_to_outbound_pool(rig: &mut Rig, prefix: &str, vm: &str) {
    let frontend = json!({"name": "a", "properties": {"publicIPAddress": link("publicIPAddresses/egress")}});
    let properties =
        json!({"frontendIPConfigurations": [frontend], "backendAddressPools": [{"name": "out"}]});
    rig.azure.add_ip("egress", "203.0.113.50", json!({}));
    rig.azure.put(
        &format!("{prefix}loadBalancers/egress"),
        json!({"sku": {"name": "Standard"}, "properties": properties}),
    );
    rig.azure.edit(&format!("networkInterfaces/{vm}"), |interface| {
        interface["properties"]["ipConfigurations"][0]["properties"]["loadBalancerBackendAddressPools"] =
            json!([link(&format!("{prefix}{OUTBOUND_POOL}"))]);
    });
}

#[test]
fn a_machine_is_found_by_any_spelling_of_its_id_or_else_by_its_name() {
    let lower_case = format!("azure://{}", id("virtualMachines/vm-1").as_str().to_lowercase());
    for (name, provider_id) in [
        ("other", lower_case.as_str()),
        ("vm-1", "k3s://vm-1"),
        ("vm-1.corp.example", "rke2://vm-1"),
        ("vm-1.corp", ""),
    ] {
        let mut rig = by_interface();
        let pools = rig.rename_node("vm-1", name, provider_id).apply(web()).pools();
        assert_eq!(pools, ["kubernetes/kubernetes: [vm-0] [vm-1]"], "{name} {provider_id}");
    }
}

#[test]
fn an_instance_that_is_newer_than_its_list_is_found_by_its_name() {
    let mut rig = by_interface();
    rig.add_instance("set", 0).apply(web());
    rig.add_instance("set", 7).rename_node("set-7", "set000007.corp.example", "k3s://set000007");
    assert_eq!(rig.settle().pools(), ["kubernetes/kubernetes: [set] [set-0] [set-7] [vm-0] [vm-1]"]);
}

#[test]
fn an_id_that_names_no_vm_gives_way_to_the_nodes_name() {
    let mut rig = by_interface();
    let provider_id = format!("azure://{}", id("virtualMachines/set000003"));
    rig.add_instance("set", 3).rename_node("set-3", "set000003", &provider_id);
    assert_eq!(rig.apply(web()).pools(), ["kubernetes/kubernetes: [set] [set-3] [vm-0] [vm-1]"]);
}

#[test]
fn a_namesake_does_not_take_another_nodes_machine_out() {
    let mut rig = by_interface();
    rig.add_vm("vm-2", "set-a").rename_node("vm-2", "vm-1.on-premises.example", "metal://1");
    rig.label_node("vm-1.on-premises.example", "kubernetes.azure.com/managed", "false");
    assert_eq!(rig.apply(web()).pools(), ["kubernetes/kubernetes: [vm-0] [vm-1]"]);
}

#[test]
fn a_machine_of_another_group_is_neither_read_nor_added() {
    let mut rig = by_interface();
    rig.rename_node("vm-1", "far", &format!("azure://{}", id("other:virtualMachines/far")));
    assert_eq!(rig.apply(web()).pools(), ["kubernetes/kubernetes: [vm-0]"]);
    assert!(!format!("{:?}", rig.azure.reads).contains("/other/"));
}

#[test]
fn the_primary_configuration_joins_wherever_it_is_listed() {
    let mut rig = by_interface();
    let configuration = |address, primary| json!({"name": address, "properties": {"privateIPAddress": address, "primary": primary}});
    let configurations = [configuration("10.0.0.50", false), configuration("10.0.0.4", true)];
    rig.azure.patch("networkInterfaces/vm-0", json!({"properties": {"ipConfigurations": configurations}}));
    let after = rig.apply(web()).azure.get("networkInterfaces/vm-0")["properties"]["ipConfigurations"].take();
    assert_eq!([0, 1].map(|at| after[at].to_string().contains("backendAddressPools")), [false, true]);
}

#[test]
fn a_machine_behind_an_outbound_load_balancer_joins_the_internal_one_only() {
    for group in ["", "other:"] {
        let mut rig = by_interface();
        add_to_outbound_pool(&mut rig, group, "vm-1");
        rig.apply(api().internal()).apply(web()).assert_told("web", "one public and one internal");
        assert_eq!(
            rig.pools(),
            [
                "egress/out: [vm-1]",
                "kubernetes-internal/kubernetes: [vm-0] [vm-1]",
                "kubernetes/kubernetes: [vm-0]"
            ]
        );
    }
}

#[test]
fn it_stays_out_of_the_public_one_in_both_families() {
    let mut rig = by_interface();
    add_to_outbound_pool(&mut rig, "", "vm-1");
    assert_eq!(rig.apply(web().families("IPv6")).pools()[1], "kubernetes/kubernetes-IPv6: [vm-0]");
}

#[test]
fn a_pool_that_was_filled_without_such_machines_stays_so() {
    let mut rig = by_interface();
    rig.apply(api().internal());
    add_to_outbound_pool(&mut rig, "", "vm-1");
    assert_eq!(rig.restart().steps(), NONE);
    rig.assert_told("api", "the pool was filled without such machines");
}
