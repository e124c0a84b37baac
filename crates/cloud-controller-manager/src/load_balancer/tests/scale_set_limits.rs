//! A scale set's small bucket of instance lists, and its odd replies.

use super::fixture::*;
use crate::load_balancer::snapshot::{Query, is_instance};

const LIST: &str = "virtualMachineScaleSets/set/virtualMachines";
const SECOND: &str = "virtualMachineScaleSets/set/virtualMachines/1";
const BOTH: [&str; 1] = ["kubernetes/kubernetes: [set] [set-0] [set-1]"];

fn scale_set() -> Rig {
    let mut rig = Rig::without_nodes(json!({"loadBalancerBackendPoolConfigurationType": null}));
    rig.add_instance("set", 0).add_instance("set", 1);
    rig
}

/// The lists of instances, and the reads of single ones, that a change leads to.
fn reads_of(rig: &mut Rig) -> (usize, usize) {
    reads_after(rig, 0)
}

fn reads_after(rig: &mut Rig, seconds: u64) -> (usize, usize) {
    rig.azure.reads.clear();
    rig.wait(seconds);
    let count = |is_it: &dyn Fn(&Query) -> bool| rig.azure.reads.iter().filter(|read| is_it(read)).count();
    (
        count(&|read| *read == Query::List(id(LIST))),
        count(&|read| matches!(read, Query::Get(id) if is_instance(id))),
    )
}

#[test]
fn nodes_that_come_and_go_one_by_one_cost_no_list() {
    let mut rig = scale_set();
    rig.apply(web());
    for number in 2..9 {
        assert_eq!(reads_of(rig.add_instance("set", number)), (0, 1));
        assert!(rig.pools()[0].contains(&format!("[set-{number}]")));
    }
    assert_eq!(reads_of(rig.delete_node("set-1")), (0, 1));
    assert!(!rig.pools()[0].contains("[set-1]"));
}

#[test]
fn a_burst_of_nodes_shares_one_list_but_the_next_does_not_get_another() {
    let mut rig = scale_set();
    rig.apply(web());
    for (numbers, expected) in [(2..32, (1, 0)), (32..62, (0, 30))] {
        numbers.for_each(|number| _ = rig.add_instance("set", number));
        assert_eq!(reads_of(&mut rig), expected);
    }
    assert_eq!(rig.pools()[0].matches("[set-").count(), 62);
}

#[test]
fn refused_writes_cost_no_list() {
    let mut rig = scale_set();
    rig.apply(web()).azure.refuses = Some(("virtualMachines/2", "OperationNotAllowed"));
    rig.add_instance("set", 2);
    for _ in 0..6 {
        assert_eq!(reads_after(&mut rig, 30).0, 0);
    }
}

#[test]
fn instances_join_while_their_list_is_throttled() {
    let mut rig = scale_set();
    rig.azure.read_fails = Some((LIST, 429, "OperationNotAllowed"));
    assert_eq!(rig.apply(web()).pools(), BOTH);
    assert_eq!(rig.status("web"), "198.51.100.1");
}

#[test]
fn a_gone_instance_that_answers_400_is_not_asked_for_again() {
    let mut rig = scale_set();
    rig.apply(web()).azure.remove(SECOND).read_fails = Some((SECOND, 400, "InvalidParameter"));
    assert_eq!(reads_of(rig.delete_node("set-1")), (0, 1));
    assert_eq!(reads_after(&mut rig, 40), (0, 0));
}

#[test]
fn a_broken_extension_stops_no_instance_from_joining_or_leaving_and_causes_no_second_write() {
    let mut rig = scale_set();
    rig.azure.has_broken_extension = true;
    assert_eq!(rig.apply(web()).pools(), BOTH);
    assert_eq!((rig.status("web").as_str(), rig.notices("web")), ("198.51.100.1", Vec::new()));
    rig.azure.sent.clear();
    rig.refresh().settle();
    assert!(rig.azure.sent.is_empty(), "{:?}", rig.azure.sent.keys());

    rig.label_node("set-1", "node.kubernetes.io/exclude-from-external-load-balancers", "");
    assert_eq!(rig.settle().pools(), ["kubernetes/kubernetes: [set] [set-0]"]);
    assert_eq!(rig.delete("web").balancers(), NONE);
}
