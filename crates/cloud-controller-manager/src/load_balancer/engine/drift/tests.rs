use azure_cloud::network::PublicIpEdit;
use serde_json::json;

use super::*;
use crate::load_balancer::engine::{
    azure_cache::{AzureCache, Read},
    quarantine::BatchQuarantine,
    retries::Retries,
    test_support::*,
};

/// One Service, and a public IP whose tags someone else changes.
struct Fixture {
    drift: DriftDetector,
    tracker: ClusterTracker,
    azure: AzureCache,
    clock: Clock,
    now: Instant,
}

fn retag() -> Write {
    write(&public_ip_id("ip"), Action::EditIp(PublicIpEdit::default()), &["web"])
}

impl Fixture {
    fn new() -> Self {
        let (drift, azure) = (DriftDetector::new(seconds(60)), AzureCache::new(seconds(60)));
        let mut fixture = Self {
            drift,
            azure,
            tracker: ClusterTracker::default(),
            clock: Clock::default(),
            now: Instant::now(),
        };
        fixture.tracker.observe_services([&service("web", json!({}))], &mut fixture.clock);
        fixture.read_new_tags();
        fixture
    }

    fn read_new_tags(&mut self) {
        let read = Read { query: Query::Get(public_ip_id("ip")), tick: self.clock.tick() };
        let version = read.tick.to_string();
        let found = Ok(QueryResult::Resources(vec![resource(
            &public_ip_id("ip"),
            &version,
            json!({"team": version}),
        )]));
        self.drift.read_finished(&read.query, &found, self.azure.snapshot(), &InFlight::default());
        self.azure.record_read(&read, found, HashSet::new(), self.now).unwrap();
        self.drift.detect_changes(self.azure.snapshot(), &mut self.clock, self.now);
    }

    /// Plans a write of the tags, and carries it out unless it is postponed. Returns whether it went.
    fn try_write(&mut self) -> bool {
        let view = View {
            tracker: &self.tracker,
            azure: &self.azure,
            in_flight: &InFlight::default(),
            retries: &Retries::default(),
            quarantine: &BatchQuarantine::default(),
            tick: self.clock.current(),
            now: self.now,
        };
        let mut plan = Plan { writes: vec![retag()], ..Plan::default() };
        self.drift.review_plan(&mut plan, &view);
        for write in &plan.writes {
            self.drift.write_started(write, view.tracker, view.azure.snapshot(), view.tick);
            self.drift.write_finished(write, None, view.azure.snapshot(), view.now);
        }
        !plan.writes.is_empty()
    }
}

#[test]
fn a_write_is_a_repair_only_after_a_change_between_two_reads() {
    let mut fixture = Fixture::new();
    fixture.try_write();
    assert_eq!(fixture.drift.take_finished_repairs(), []);

    fixture.read_new_tags();
    fixture.try_write();
    let changes = [("web".into(), "the tags of ip were changed".into())].into();
    assert_eq!(fixture.drift.take_finished_repairs(), [Repair { kind: "public_ip", changes }]);
}

#[test]
fn a_write_for_a_later_edit_is_no_repair() {
    let mut fixture = Fixture::new();
    fixture.read_new_tags();
    let edited = service("web", json!({"spec": {"sessionAffinity": "ClientIP"}}));
    fixture.tracker.observe_services([&edited], &mut fixture.clock);
    assert!(fixture.try_write());
    assert_eq!(fixture.drift.take_finished_repairs(), []);
}

#[test]
fn the_fourth_repair_in_a_row_is_postponed() {
    let mut fixture = Fixture::new();
    let went = [(); 4].map(|()| {
        fixture.read_new_tags();
        fixture.try_write()
    });
    assert_eq!(went, [true, true, true, false]);
    assert_eq!(fixture.drift.take_contested(), ["public_ip"]);

    fixture.now = fixture.drift.wake_at().unwrap();
    assert!(fixture.try_write());
}
