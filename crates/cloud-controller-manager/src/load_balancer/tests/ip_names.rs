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
        let mut rig = Rig::new().named(&"k".repeat(length));
        rig.stage(web().dual_stack()).apply(api().dual_stack()).apply(db());
        assert_eq!((rig.ips().len(), rig.frontends().len()), (5, 5), "{length}");
        let is_valid = |id: &azure_cloud::arm::ResourceId| azure_cloud::network::is_valid_name(id.name());
        assert!(rig.azure.sent.keys().all(is_valid), "{length}");
        let status = rig.status("api");
        assert_eq!(rig.delete("web").delete("db").status("api"), status, "{length}");
        assert_eq!(rig.delete("api").ips(), NONE, "{length}");
    }
}

#[test]
fn a_service_moves_between_prefixes_that_give_the_same_name() {
    for ids in [[long_prefix('1'), long_prefix('2')], ["/here/edge".into(), "/there/edge".into()]] {
        let mut rig = Rig::new();
        for (id, number) in ids.iter().cycle().zip(1..=4) {
            assert_eq!(rig.apply(from_prefix(id)).status("web"), format!("198.51.100.{number}"));
            assert_eq!((rig.ips().len(), rig.notices("web")), (1, vec![]));
        }
    }
}

#[test]
fn a_move_between_such_prefixes_goes_on_after_a_restart() {
    let mut rig = Rig::new();
    rig.apply(from_prefix(&long_prefix('1'))).azure.refuses =
        Some(("frontendIPConfigurations", "RetryableError"));
    rig.stage(from_prefix(&long_prefix('2'))).wait(0).azure.refuses = None;
    assert_eq!((rig.restart().status("web").as_str(), rig.ips().len()), ("198.51.100.2", 1));
}

#[test]
fn a_live_ip_that_is_found_in_another_prefix_at_the_start_stays() {
    let mut rig = Rig::new();
    rig.apply(from_prefix(&long_prefix('1'))).stage(from_prefix(&long_prefix('2')));
    assert_eq!(rig.restart().steps(), NONE);
    rig.assert_told("web", "is not from prefix");
    assert_eq!(rig.apply(from_prefix(&long_prefix('2')).ports("81")).status("web"), "198.51.100.1");
}
