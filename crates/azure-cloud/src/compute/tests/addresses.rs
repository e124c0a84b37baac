//! VMs with several interfaces and IP configurations.

use std::net::IpAddr;

use super::*;

fn ips(text: &str) -> Vec<IpAddr> {
    text.split_whitespace().map(|address| address.parse().unwrap()).collect()
}

/// Adds an interface of VM `a`. A `*` marks the primary IP configuration.
fn add_interface(arm: &FakeArm, name: &str, primary: bool, addresses: &str) -> ResourceId {
    let configuration = |address: &str| json!({"properties": {"primary": address.ends_with('*'), "privateIPAddress": address.trim_end_matches('*')}});
    let configurations: Vec<_> = addresses.split(' ').map(configuration).collect();
    let id = ResourceType::NetworkInterface.id("s", "g", name);
    arm.add(&id, json!({"primary": primary, "virtualMachine": {"id": vm("g", "a")}, "ipConfigurations": configurations}));
    id
}

#[tokio::test]
async fn the_primary_configuration_of_the_primary_interface_comes_first_in_any_order() {
    for (vm_flags_it, configurations) in [
        (true, "fd00::4 10.0.0.9 10.0.0.4*"),
        (false, "10.0.0.9 fd00::4 10.0.0.4*"),
        (true, "fd00::4 10.0.0.4 10.0.0.9"),
    ] {
        let (arm, vms) = cluster(VmType::Standard);
        let second = add_interface(&arm, "second", false, "10.1.0.4");
        let main = add_interface(&arm, "main", !vm_flags_it, configurations);
        let interfaces = json!([{"id": second}, {"id": main, "properties": {"primary": vm_flags_it}}]);
        arm.add(&vm("g", "a"), json!({"networkProfile": {"networkInterfaces": interfaces}}));
        let found_vm = vms.by_id(&vm("g", "a")).await.unwrap().unwrap();
        for (expects, all) in
            [("", "10.0.0.4 10.0.0.9 fd00::4"), ("10.1.0.4", "10.0.0.4 10.0.0.9 fd00::4 10.1.0.4")]
        {
            let interface = vms.primary_interface(&found_vm, &ips(expects)).await.unwrap();
            assert_eq!(interface.primary_address, "10.0.0.4".parse().ok(), "{configurations}");
            assert_eq!(interface.addresses, ips(all), "{configurations}");
        }
    }
}

#[tokio::test]
async fn a_vm_is_found_by_an_address_of_any_interface() {
    let (arm, vms) = cluster(VmType::Standard);
    add_interface(&arm, "second", false, "10.1.0.4");
    let found = async |addresses| vms.by_address(&ips(addresses), &["g".into()]).await.unwrap();
    assert_eq!(found("10.9.0.1 10.1.0.4").await, [(vm("g", "a"), "10.1.0.4".parse().unwrap())]);
    assert_eq!(found("10.9.0.1").await, []);
}

#[tokio::test]
async fn vms_that_come_one_by_one_do_not_each_cost_a_list_of_interfaces() {
    let (arm, vms) = cluster(VmType::Vmss);
    let set = arm.add_set("pool");
    for number in 0..10 {
        let instance = set.child("virtualMachines", &number.to_string());
        assert_eq!(vms.listed_addresses(&instance, &ips("10.0.0.4")).await, None);
    }
    assert_eq!(arm.calls_to("pool/networkInterfaces"), 3);
}
