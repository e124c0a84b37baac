//! Operators' routes beside the cluster's.

use super::*;

#[test]
fn routes_as_wide_as_the_cluster_cidr_or_wider_are_kept() {
    let cluster = Cluster::default()
        .node("a", "10.244.0.0/24", "10.0.0.4")
        .route("same-start", "10.244.0.0/14", "10.1.0.4")
        .route("whole", "10.244.0.0/16", "")
        .route("whole-ipv6", "fd00:244::/48", "")
        .route("wider-ipv6", "fd00:244::/32", "")
        .route("other-cluster____102450024", "10.245.0.0/24", "10.0.0.9");
    assert_snapshot!(cluster.outcome(), @r"
    routed: []
    write:
      + route a____102440024 10.244.0.0/24 via 10.0.0.4
    ");
}

#[test]
fn the_route_of_a_node_that_had_the_whole_cluster_cidr_goes_with_it() {
    let cluster = Cluster::default().route("gone____102440016", "10.244.0.0/16", "10.0.0.4");
    assert_snapshot!(cluster.outcome(), @r"
    routed: []
    write:
      - route gone____102440016
    ");
}

#[test]
fn a_pod_cidr_outside_the_cluster_cidr_is_routed_but_takes_no_ones_route() {
    let cluster = Cluster::default()
        .node("by-hand", "172.16.0.0/24", "10.0.0.4")
        .node("moved", "172.16.1.0/24", "10.0.0.5")
        .node("new", "172.16.2.0/24", "10.0.0.6")
        .route("operators", "172.16.0.0/24", "10.0.0.4")
        .route("moved____172161024", "172.16.1.0/24", "10.0.0.50");
    assert_snapshot!(cluster.outcome(), @r#"
    routed: ["by-hand"]
    write:
      + route moved____172161024 172.16.1.0/24 via 10.0.0.5
      + route new____172162024 172.16.2.0/24 via 10.0.0.6
    "#);
}

#[test]
fn a_working_route_to_another_address_of_the_vm_stays() {
    let cluster = Cluster::default().node("a", "10.244.0.0/24", "10.0.0.4 10.0.0.50").route(
        "a____102440024",
        "10.244.0.0/24",
        "10.0.0.50",
    );
    assert_snapshot!(cluster.outcome(), @r#"routed: ["a"]"#);
}

#[test]
fn an_operators_routes_inside_the_cluster_cidr_stay() {
    let cluster = Cluster::default()
        .node("a", "10.244.0.0/24", "10.0.0.4")
        .node("b", "10.244.1.0/24", "10.0.0.5")
        .route("by-hand", "10.244.0.0/24", "10.0.0.4")
        .route("inspect-b", "10.244.1.0/24", "10.9.0.4")
        .route("one-pod", "10.244.0.7/32", "10.9.0.4")
        .route("half", "10.244.128.0/17", "10.0.0.99")
        .route("a____spare", "10.244.9.0/24", "10.0.0.4")
        .route("drop", "fd00:244:0:9::/64", "");
    assert_snapshot!(cluster.outcome(), @r#"
    routed: ["a"]
    b: No route for 10.244.1.0/24: route inspect-b, which is not this cluster's, has that prefix
    "#);
}

#[test]
fn a_departed_nodes_route_goes_however_its_prefix_was_spelled() {
    let cluster = Cluster::default().route("gone____FD002440064", "fd00:244::/64", "fd00::4");
    assert!(cluster.outcome().ends_with("- route gone____FD002440064"));
}

#[test]
fn a_cluster_cidr_that_the_nodes_lie_outside_costs_no_route() {
    let cluster = Cluster::default()
        .node("a", "172.16.0.0/24", "10.0.0.4")
        .route("a____172160024", "172.16.0.0/24", "10.0.0.4")
        .route("other-cluster____102440024", "10.244.0.0/24", "10.0.0.9");
    assert_snapshot!(cluster.outcome(), @r#"routed: ["a"]"#);
}

#[test]
fn a_route_outside_the_cluster_cidr_or_with_an_old_name_goes_with_its_node() {
    for (name, prefix) in [("a____172160024", "172.16.0.0/24"), ("a", "10.244.0.0/24")] {
        let cluster = Cluster::default().node("a", prefix, "10.0.0.4").route(name, prefix, "10.0.0.4");
        assert_eq!(cluster.without("a").outcome(), format!("routed: []\nwrite:\n  - route {name}"));
    }
}

#[test]
fn after_a_restart_a_leftover_outside_the_cluster_cidr_blocks_no_node() {
    let cluster = Cluster::default()
        .node("heir", "172.16.0.0/24", "10.0.0.4")
        .route("gone____172160024", "172.16.0.0/24", "10.0.0.9")
        .route("heir____172161024", "172.16.1.0/24", "10.0.0.4")
        .route("heir____172162024", "172.16.2.0/24", "10.0.0.77");
    assert_snapshot!(cluster.outcome(), @r"
    routed: []
    write:
      - route heir____172161024
      - route gone____172160024
      + route heir____172160024 172.16.0.0/24 via 10.0.0.4
    ");
}
