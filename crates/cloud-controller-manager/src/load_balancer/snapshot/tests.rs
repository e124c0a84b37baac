use azure_cloud::arm::{ArmError, ErrorKind, Resource, ResourceId, ResourceType};
use serde_json::json;

use super::*;

fn ip() -> ResourceId {
    ResourceType::PublicIp.in_resource_group("s", "rg").join("ip")
}

fn get() -> Query {
    Query::Get(ip())
}

fn list() -> Query {
    Query::List(ip().collection())
}

/// Records a read that finds this version of the IP, or none. Returns the version that is then stored.
fn record(snapshot: &mut Snapshot, query: Query, tick: Tick, etag: Option<&str>) -> Option<String> {
    let found = etag.map(|etag| Resource::from_json(&json!({"id": ip().as_str(), "etag": etag})).unwrap());
    snapshot.record(&query, tick, Ok(QueryResult::Resources(Vec::from_iter(found))), |_| false).unwrap();
    snapshot.resource(&ip())?.resource().etag.as_deref().map(str::to_owned)
}

#[test]
fn the_read_that_started_last_wins() {
    for (first, second) in [(get(), list()), (list(), get())] {
        let mut snapshot = Snapshot::default();
        record(&mut snapshot, first, 5, Some("new"));
        assert_eq!(record(&mut snapshot, second, 4, Some("old")).unwrap(), "new");
    }
}

#[test]
fn an_ip_that_a_list_leaves_out_stays_until_a_get_misses_it() {
    let mut snapshot = Snapshot::default();
    record(&mut snapshot, list(), 5, Some("1"));
    assert!(record(&mut snapshot, list(), 6, None).is_some());
    assert_eq!(Vec::from_iter(snapshot.unlisted()), [(ip(), 6)]);
    assert_eq!(record(&mut snapshot, get(), 7, None), None);
    assert_eq!(snapshot.unlisted().count(), 0);
}

#[test]
fn a_failed_refresh_keeps_the_last_good_read() {
    let mut snapshot = Snapshot::default();
    record(&mut snapshot, list(), 5, Some("1"));
    snapshot.record(&list(), 6, Err(ArmError::new(ErrorKind::Throttled, "")), |_| false).unwrap_err();
    assert!(snapshot.resource(&ip()).is_some() && snapshot.last_read(&list()).unwrap().error.is_none());
}
