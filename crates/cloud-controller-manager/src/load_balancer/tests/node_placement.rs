//! With several Standard load balancers: where nodes go, and the pools of Local Services.

use super::{
    fixture::*,
    service_placement::{CONFIGURATIONS, entries, multiple_load_balancers},
};

#[test]
fn a_node_joins_the_load_balancer_of_its_vm_set_while_that_exists() {
    let mut env = multiple_load_balancers();
    assert_eq!(env.add_vm("vm-2", "set-b").apply(web()).pools(), ["kubernetes/kubernetes: vm-0 vm-1 vm-2"]);
    assert_eq!(
        env.apply(api().internal().with(CONFIGURATIONS, "b")).pools(),
        ["b-internal/kubernetes: vm-2", "kubernetes/kubernetes: vm-0 vm-1"]
    );
    assert_eq!(env.delete("api").pools(), ["kubernetes/kubernetes: vm-0 vm-1 vm-2"]);
}

#[test]
fn a_configuration_whose_node_selector_matches_wins_over_one_without_a_selector() {
    let selector = json!({"nodeSelector": {"matchLabels": {"tier": "b"}}});
    let mut env = TestEnv::without_nodes(entries([json!({"nodeSelector": {}}), selector, json!({})]));
    env.add_vm("vm-0", "loose").add_vm("vm-1", "loose").apply(web()).apply(api());
    assert_eq!(
        env.label_node("vm-0", "tier", "b").settle().pools(),
        ["b/kubernetes: vm-0", "kubernetes/kubernetes: vm-1"]
    );
}

#[test]
fn a_node_stays_where_azure_has_it_and_a_new_one_takes_the_smallest_pool() {
    let mut env = TestEnv::without_nodes(entries(Default::default()));
    env.add_vm("vm-0", "loose").add_vm("vm-1", "loose").apply(web()).apply(api()).apply(db().internal());
    assert_eq!(
        env.restart().delete("db").pools(),
        ["b/kubernetes: vm-0 vm-1", "kubernetes/kubernetes: vm-0 vm-1"]
    );
    env.add_vm("vm-2", "loose").add_vm("vm-3", "loose").add_vm("vm-4", "loose").settle();
    assert_eq!(env.pools(), ["b/kubernetes: vm-2 vm-3", "kubernetes/kubernetes: vm-0 vm-1 vm-4"]);
}

#[test]
fn a_node_that_matches_no_configuration_is_reported() {
    let mut env =
        TestEnv::with(entries([json!({"nodeSelector": {"matchLabels": {"a": "b"}}}), json!({}), json!({})]));
    env.add_vm("vm-2", "loose").apply(web()).assert_event("web", "FailedToFindLoadBalancerForNode");
    assert_eq!(env.pools(), ["kubernetes/kubernetes: vm-0 vm-1"]);
}

#[test]
fn a_local_services_pools_follow_its_endpoints_wherever_those_nodes_are_placed() {
    let mut env = multiple_load_balancers();
    env.add_vm("vm-2", "set-b").apply(api().with(CONFIGURATIONS, "b")).apply(web().local().dual_stack());
    let own =
        |env: &TestEnv| Vec::from_iter(env.pools().into_iter().filter(|pool| pool.contains("shop-web")));
    let expected =
        |nodes| [format!("kubernetes/shop-web-ipv6:{nodes}"), format!("kubernetes/shop-web:{nodes}")];
    assert_eq!(own(&env), expected(" vm-0 vm-1 vm-2"));
    assert_eq!(own(env.set_endpoints("web", &["vm-2"]).settle()), expected(" vm-2"));
    assert_eq!(own(env.set_endpoints("web", &[]).settle()), expected(""));
}

#[test]
fn a_local_service_has_no_pool_of_its_own_on_a_single_load_balancer() {
    let mut env = TestEnv::new();
    assert_eq!(
        env.set_endpoints("web", &["vm-1"]).apply(web().local()).pools(),
        ["kubernetes/kubernetes: vm-0 vm-1"]
    );
}

#[test]
fn a_local_pool_goes_when_its_service_is_deleted_moves_or_no_longer_needs_it() {
    let changes: [fn(&mut TestEnv) -> &mut TestEnv; 4] = [
        |env| env.delete("web"),
        |env| env.apply(web().local().with(CONFIGURATIONS, "b")),
        |env| env.apply(web()),
        |env| env.restart_with(json!({"multipleStandardLoadBalancerConfigurations": null})),
    ];
    for change in changes {
        let mut env = multiple_load_balancers();
        env.apply(web().local()).apply(api().with(CONFIGURATIONS, "kubernetes"));
        assert!(env.pools().concat().contains("kubernetes/shop-web"));
        assert!(!change(&mut env).pools().concat().contains("kubernetes/shop-web"));
    }
}

#[test]
fn rules_move_to_a_new_pool_only_once_it_is_filled() {
    let mut env = multiple_load_balancers();
    insta::assert_snapshot!(env.apply(web().local()).apply(web()).writes().join("\n"), @r"
    write loadBalancers/kubernetes
      + pool kubernetes
    write loadBalancers/kubernetes/backendAddressPools/kubernetes
      + vm-0 10.0.0.4
      + vm-1 10.0.0.5
    write loadBalancers/kubernetes
      - pool shop-web
      - probe WEB-TCP-32000
      + probe WEB-TCP-80: Tcp :30080, 2 x 5 s
      + rule WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset
    ");
}
