//! Public IPs whose usual name is cut, so that it tells neither their Service nor their prefix.

use super::fixture::*;

fn from_prefix(id: &str) -> Manifest {
    web().with("azure-pip-prefix-id", id)
}

fn long_prefix(last: char) -> String {
    format!("/prefixes/{}{last}", "p".repeat(60))
}

#[test]
fn every_service_has_an_ip_of_its_own_whatever_the_length_of_the_clusters_name() {
    for length in [42, 43, 73, 74, 75] {
        let mut env = TestEnv::new().with_cluster_name(&"k".repeat(length));
        env.stage(web().dual_stack()).apply(api().dual_stack()).apply(db());
        assert_eq!((env.ips().len(), env.frontends().len()), (5, 5), "{length}");
        let is_valid = |id: &azure_cloud::arm::ResourceId| azure_cloud::network::is_valid_name(id.name());
        assert!(env.azure.sent.keys().all(is_valid), "{length}");
        let status = env.status("api");
        assert_eq!(env.delete("web").delete("db").status("api"), status, "{length}");
        assert_eq!(env.delete("api").ips(), NONE, "{length}");
    }
}

#[test]
fn a_service_moves_between_prefixes_that_give_the_same_name() {
    for ids in [[long_prefix('1'), long_prefix('2')], ["/here/edge".into(), "/there/edge".into()]] {
        let mut env = TestEnv::new();
        for (id, number) in ids.iter().cycle().zip(1..=4) {
            assert_eq!(env.apply(from_prefix(id)).status("web"), format!("198.51.100.{number}"));
            assert_eq!((env.ips().len(), env.notices("web")), (1, vec![]));
        }
    }
}

#[test]
fn a_move_between_prefixes_that_give_the_same_name_continues_after_a_restart() {
    let mut env = TestEnv::new();
    env.apply(from_prefix(&long_prefix('1'))).azure.refuses_writes =
        Some(("frontendIPConfigurations", "RetryableError"));
    env.stage(from_prefix(&long_prefix('2'))).wait(0).azure.refuses_writes = None;
    assert_eq!((env.restart().status("web").as_str(), env.ips().len()), ("198.51.100.2", 1));
}

#[test]
fn an_ip_in_use_that_is_found_in_another_prefix_at_start_up_is_kept() {
    let mut env = TestEnv::new();
    env.apply(from_prefix(&long_prefix('1'))).stage(from_prefix(&long_prefix('2')));
    assert_eq!(env.restart().write_summaries(), NONE);
    env.assert_event("web", "is not from prefix");
    assert_eq!(env.apply(from_prefix(&long_prefix('2')).ports("81")).status("web"), "198.51.100.1");
}

#[test]
fn a_service_that_stops_sharing_an_ip_whose_name_fills_the_stem_gets_its_own() {
    for length in [42, 50] {
        let mut env = TestEnv::new().with_cluster_name(&"k".repeat(length));
        env.apply(web()).apply(api().pinned("198.51.100.1"));
        assert_eq!(env.apply(api()).status("api"), "198.51.100.2", "{length}");
    }
}

#[test]
fn a_renamed_cluster_keeps_an_ip_whose_name_was_cut() {
    for length in [50, 74, 75] {
        let old = "k".repeat(length);
        let mut env = TestEnv::with(json!({"loadBalancerName": "front"})).with_cluster_name(&old);
        env.apply(web());
        assert_eq!(env.renamed(Some(&old), "shop").settle().status("web"), "198.51.100.1", "{length}");
    }
}
