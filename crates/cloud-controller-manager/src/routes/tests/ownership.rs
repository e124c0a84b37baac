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
