//! Nodes' routes that lead elsewhere than to their VMs.

use super::*;

fn leading_to(next_hop: &str) -> Cluster {
    Cluster::default().node("a", "10.244.0.0/24", "10.0.0.4").route(
        "a____102440024",
        "10.244.0.0/24",
        next_hop,
    )
}

#[test]
fn a_route_to_a_firewall_or_of_another_type_stays_as_it_is() {
    let cluster = leading_to("10.9.0.4")
        .node("b", "10.244.1.0/24 fd00:244:0:1::/64", "10.0.0.5 fd00::5")
        .route("b", "10.244.1.0/24", "")
        .route("b____fd002440164", "fd00:244:0:1::/64", "fd09::4")
        .node("new", "10.244.2.0/24", "10.0.0.6");
    assert_eq!(cluster.plan().redirected.len(), 3);
    assert_snapshot!(cluster.outcome(), @r#"
    routed: ["a", "b"]
    write:
      + route new____102442024 10.244.2.0/24 via 10.0.0.6
    "#);
}

#[test]
fn a_redirected_route_goes_with_its_node() {
    assert!(leading_to("10.9.0.4").without("a").outcome().ends_with("- route a____102440024"));
}

#[test]
fn without_the_subnets_a_route_follows_only_a_node_that_was_seen_to_move() {
    let unknown = Cluster { lacks_subnets: true, ..leading_to("10.0.0.9") };
    assert!(unknown.plan().needs_subnets);
    assert_eq!(unknown.outcome(), "routed: []");

    let before = Cluster { lacks_subnets: true, ..leading_to("10.0.0.4") };
    assert!(!before.plan().needs_subnets);
    let moved = before.without("a").node("a", "10.244.0.0/24", "10.5.0.4");
    assert!(moved.outcome().ends_with("+ route a____102440024 10.244.0.0/24 via 10.5.0.4"));
}
