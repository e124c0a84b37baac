//! Node names with a DNS suffix.

use super::*;

#[tokio::test]
async fn every_kind_of_vm_is_found_by_a_name_with_a_suffix() {
    for vm_type in [VmType::Vmss, VmType::VmssFlex, VmType::Standard] {
        let (arm, vms) = cluster(vm_type);
        arm.add_vm(&arm.add_set("pool").child("virtualMachines", "3"), "pool000003");
        arm.add_vm(&vm("g", "flex_1a2b"), "flexABCDEF");
        arm.add_vm(&vm("g", "plain"), "another-host-name");
        arm.add_vm(&vm("g", "long"), "host.corp.example");
        for (node, id) in [
            ("pool000003.corp.example", "virtualMachineScaleSets/pool/virtualMachines/3"),
            ("flexabcdef.corp.example", "virtualMachines/flex_1a2b"),
            ("plain.corp.example", "virtualMachines/plain"),
            ("host", "virtualMachines/long"),
        ] {
            assert_eq!(find(&vms, node).await, Ok(Some(id.into())), "{vm_type:?} {node}");
        }
        assert_eq!(find(&vms, "host.other.example").await, Ok(None));
        assert_eq!(arm.calls_to("pool/virtualMachines"), 0);
    }
}

#[tokio::test]
async fn an_exact_name_wins_and_two_short_ones_are_ambiguous() {
    let (arm, vms) = cluster(VmType::Standard);
    arm.add_vm(&vm("g", "web"), "web");
    arm.add_vm(&vm("other", "a"), "web");
    arm.add_vm(&vm("other", "b"), "web.east.example");
    assert_eq!(find(&vms, "web.east.example").await, Ok(Some("virtualMachines/b".into())));
    assert_eq!(find(&vms, "web.west.example").await, Ok(Some("any of 2".into())));
}

#[tokio::test]
async fn a_short_match_waits_for_a_failed_list_but_not_for_a_forbidden_one() {
    let (arm, vms) = cluster(VmType::Standard);
    arm.add_vm(&vm("g", "web"), "web");
    arm.fail("/other/", 500, "");
    assert_eq!(find(&vms, "web.example").await, Err(ErrorKind::Unavailable));
    arm.fail("/other/", 403, "AuthorizationFailed");
    assert_eq!(find(&vms, "web.example").await, Ok(Some("virtualMachines/web".into())));
}
