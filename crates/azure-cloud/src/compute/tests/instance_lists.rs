//! When a scale set's instances are listed, and how often.

use super::*;

#[tokio::test]
async fn an_instance_that_answers_400_is_gone_only_if_the_list_lacks_it() {
    let (arm, vms) = cluster(VmType::Vmss);
    let set = arm.add_set("pool");
    let [listed, gone] = ["1", "2"].map(|id| set.child("virtualMachines", id));
    arm.add_vm(&listed, "pool000001");
    arm.fail("pool/virtualMachines/", 400, "InvalidParameter");
    assert_eq!(vms.by_id(&listed).await.unwrap().unwrap().id, listed);
    assert_eq!(vms.by_id(&gone).await, Ok(None));
    assert_eq!(find(&vms, "pool000002").await, Ok(None));
}

#[tokio::test]
async fn a_400_proves_nothing_without_a_list() {
    let (arm, vms) = cluster(VmType::Vmss);
    arm.fail("/virtualMachines", 400, "InvalidParameter");
    assert!(vms.by_id(&arm.add_set("pool").child("virtualMachines", "1")).await.is_err());
    assert!(vms.by_id(&vm("g", "a")).await.is_err());
}

#[tokio::test]
async fn a_list_from_before_the_instance_existed_does_not_confirm_a_400() {
    let (arm, vms) = cluster(VmType::Vmss);
    let instance = arm.add_set("pool").child("virtualMachines", "1");
    arm.fail("pool/virtualMachines/", 400, "InvalidParameter");
    assert_eq!(vms.by_id(&instance).await, Ok(None));
    arm.add_vm(&instance, "pool000001");
    arm.faults.lock().unwrap().clear();
    assert!(vms.by_id(&instance).await.unwrap().is_some());
    arm.fail("pool/virtualMachines/", 400, "InvalidParameter");
    assert!(vms.by_id(&instance).await.unwrap().is_some());
}

#[tokio::test]
async fn retries_share_one_list_and_still_see_the_instance_appear() {
    let (arm, vms) = cluster(VmType::Vmss);
    let set = arm.add_set("pool");
    for _ in 0..5 {
        assert_eq!(find(&vms, "pool000001").await, Ok(None));
    }
    arm.add_vm(&set.child("virtualMachines", "1"), "pool000001");
    assert!(find(&vms, "pool000001").await.unwrap().is_some());
    assert_eq!(arm.calls_to("pool/virtualMachines"), 1);
}

#[tokio::test]
async fn misses_that_come_one_by_one_are_put_off_without_stopping_other_lookups() {
    let (arm, vms) = cluster(VmType::Vmss);
    arm.add_vm(&arm.add_set("pool").child("virtualMachines", "9"), "pool000009");
    arm.add_set("other");
    let mut answers = Vec::new();
    for number in 0..4 {
        answers.push(find(&vms, &format!("pool00000{number}")).await);
    }
    assert_eq!(answers, [Ok(None), Ok(None), Ok(None), Err(ErrorKind::Throttled)]);
    assert_eq!(arm.calls_to("pool/virtualMachines"), 3);
    assert!(find(&vms, "pool000009").await.unwrap().is_some());
    assert_eq!(find(&vms, "other000000").await, Ok(None));
}
