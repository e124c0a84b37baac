//! A scale set's small quota for listing instances, and its unusual replies.

use super::fixture::*;
use crate::load_balancer::snapshot::{Query, is_instance};

const LIST: &str = "virtualMachineScaleSets/set/virtualMachines";
const SECOND: &str = "virtualMachineScaleSets/set/virtualMachines/1";
const BOTH: [&str; 1] = ["kubernetes/kubernetes: [set] [set-0] [set-1]"];

fn scale_set() -> TestEnv {
    let mut env = TestEnv::without_nodes(json!({"loadBalancerBackendPoolConfigurationType": null}));
    env.add_instance("set", 0).add_instance("set", 1);
    env
}

/// The lists of instances, and the reads of single ones, that a change leads to.
fn reads_of(env: &mut TestEnv) -> (usize, usize) {
    reads_after(env, 0)
}

fn reads_after(env: &mut TestEnv, seconds: u64) -> (usize, usize) {
    env.azure.reads.clear();
    env.wait(seconds);
    let count = |is_it: &dyn Fn(&Query) -> bool| env.azure.reads.iter().filter(|read| is_it(read)).count();
    (
        count(&|read| *read == Query::List(id(LIST))),
        count(&|read| matches!(read, Query::Get(id) if is_instance(id))),
    )
}

#[test]
fn nodes_that_come_and_go_one_by_one_cause_no_instance_list() {
    let mut env = scale_set();
    env.apply(web());
    for number in 2..9 {
        assert_eq!(reads_of(env.add_instance("set", number)), (0, 1));
        assert!(env.pools()[0].contains(&format!("[set-{number}]")));
    }
    assert_eq!(reads_of(env.delete_node("set-1")), (0, 1));
    assert!(!env.pools()[0].contains("[set-1]"));
}

#[test]
fn a_burst_of_nodes_shares_one_list_but_the_next_does_not_get_another() {
    let mut env = scale_set();
    env.apply(web());
    for (numbers, expected) in [(2..32, (1, 0)), (32..62, (0, 30))] {
        numbers.for_each(|number| _ = env.add_instance("set", number));
        assert_eq!(reads_of(&mut env), expected);
    }
    assert_eq!(env.pools()[0].matches("[set-").count(), 62);
}

#[test]
fn refused_writes_cause_no_instance_list() {
    let mut env = scale_set();
    env.apply(web()).azure.refuses_writes = Some(("virtualMachines/2", "OperationNotAllowed"));
    env.add_instance("set", 2);
    for _ in 0..6 {
        assert_eq!(reads_after(&mut env, 30).0, 0);
    }
}

#[test]
fn instances_join_while_their_list_is_throttled() {
    let mut env = scale_set();
    env.azure.fails_one_read = Some((LIST, 429, "OperationNotAllowed"));
    assert_eq!(env.apply(web()).pools(), BOTH);
    assert_eq!(env.status("web"), "198.51.100.1");
}

#[test]
fn a_gone_instance_that_answers_400_is_not_asked_for_again() {
    let mut env = scale_set();
    env.apply(web()).azure.remove(SECOND).fails_one_read = Some((SECOND, 400, "InvalidParameter"));
    assert_eq!(reads_of(env.delete_node("set-1")), (0, 1));
    assert_eq!(reads_after(&mut env, 40), (0, 0));
}

#[test]
fn a_broken_extension_stops_no_instance_from_joining_or_leaving_and_causes_no_second_write() {
    let mut env = scale_set();
    env.azure.has_broken_extension = true;
    assert_eq!(env.apply(web()).pools(), BOTH);
    assert_eq!((env.status("web").as_str(), env.notices("web")), ("198.51.100.1", Vec::new()));
    env.azure.sent.clear();
    env.refresh().settle();
    assert!(env.azure.sent.is_empty(), "{:?}", env.azure.sent.keys());

    env.label_node("set-1", "node.kubernetes.io/exclude-from-external-load-balancers", "");
    assert_eq!(env.settle().pools(), ["kubernetes/kubernetes: [set] [set-0]"]);
    assert_eq!(env.delete("web").load_balancer_names(), NONE);
}
