//! Route names. `outcome` requires each to be valid and unique, and the write to be the last.

use super::*;

fn written_names(cluster: Cluster) -> Vec<String> {
    let outcome = cluster.outcome();
    let written = outcome.lines().filter_map(|line| line.strip_prefix("  + route ")?.split(' ').next());
    written.map(Into::into).collect()
}

#[test]
fn a_name_that_fits_is_upstreams() {
    let longest = "n".repeat(67);
    let cluster = Cluster::default().node("a.corp.example", "fd00:244:0:0::/64", "fd00::4").node(
        &longest,
        "10.244.1.0/24",
        "10.0.0.5",
    );
    assert_eq!(
        written_names(cluster),
        ["a.corp.example____fd002440064".into(), format!("{longest}____102441024")]
    );
}

#[test]
fn the_longest_names_get_a_route_each_although_they_differ_only_at_the_end() {
    let name = |last| format!("{}{last}", "node.".repeat(50));
    let cluster = Cluster::default()
        .node(&name("one"), "10.1.11.0/24 fd00:244:0:ffff:ffff:ffff:ffff:ff00/120", "10.0.0.4 fd00::4")
        .node(&name("two"), "10.11.1.0/24", "10.0.0.5");
    assert_eq!(written_names(cluster).len(), 3);
}

#[test]
fn a_long_name_changes_no_route_that_works() {
    let name = "n".repeat(70);
    for route in [&name, "by-hand"] {
        let cluster = Cluster::default()
            .node(&name, "10.244.0.0/24", "10.0.0.4")
            .route(route, "10.244.0.0/24", "10.0.0.4")
            .route("gone____102441024", "10.244.1.0/24", "10.0.0.5");
        assert_eq!(cluster.outcome(), format!("routed: [{name:?}]\nwrite:\n  - route gone____102441024"));
    }
}

#[test]
fn a_route_that_only_has_the_name_is_not_overwritten() {
    for prefix in ["102.44.0.0/24", "Storage"] {
        let cluster = Cluster::default().node("a", "10.244.0.0/24", "10.0.0.4").route(
            "a____102440024",
            prefix,
            "10.9.0.4",
        );
        let written = written_names(cluster);
        assert!(matches!(&written[..], [name] if name != "a____102440024"), "{written:?}");
    }
}
