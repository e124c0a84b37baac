use std::{sync::Arc, time::Duration};

use super::*;
use crate::{
    cluster::NodeInfo,
    load_balancer::engine::{
        azure_cache::AzureCache, cluster_tracker::ClusterTracker, in_flight::InFlight,
        quarantine::BatchQuarantine, retries::Retries, test_support::*,
    },
};

#[derive(Default)]
struct Fixture {
    scheduler: Scheduler,
    tracker: ClusterTracker,
    in_flight: InFlight,
    tick: Tick,
}

impl Fixture {
    /// The names of the resources whose writes may start.
    fn select(&mut self, planned: &[Write], now: Instant) -> Vec<String> {
        self.tick += 1;
        let view = View {
            tracker: &self.tracker,
            azure: &AzureCache::new(seconds(60)),
            in_flight: &self.in_flight,
            retries: &Retries::default(),
            quarantine: &BatchQuarantine::default(),
            tick: self.tick,
            now,
        };
        let startable = self.scheduler.select(planned.to_vec(), &mut ReadRequests::default(), &view);
        startable.iter().map(|write| write.id.name().to_owned()).collect()
    }
}

#[test]
fn a_load_balancer_and_its_pools_take_turns() {
    let (mut fixture, now) = (Fixture::default(), Instant::now());
    let planned = [pool_write("first"), pool_write("second"), batch(&[])];
    assert_eq!(fixture.select(&planned, now), ["kubernetes"]);
    fixture.scheduler.write_finished(&task(batch(&[]), None), true, now);
    assert_eq!(fixture.select(&planned, now), ["first"]);
    assert_eq!(fixture.select(&planned, now), ["second"]);
}

#[test]
fn a_write_waits_for_a_running_one_that_depends_on_its_resource() {
    let mut fixture = Fixture::default();
    fixture.in_flight.started(batch(&[]).depending_on([public_ip_id("used")]));
    let planned = ["used", "unrelated"].map(|name| write(&public_ip_id(name), Action::Delete, &[]));
    assert_eq!(fixture.select(&planned, Instant::now()), ["unrelated"]);
}

#[test]
fn at_most_64_writes_of_one_type_run_at_once() {
    let deletion = |number: u32| write(&public_ip_id(&number.to_string()), Action::Delete, &[]);
    let planned: Vec<_> = (0..100).map(deletion).chain([batch(&[])]).collect();
    let started = Fixture::default().select(&planned, Instant::now());
    assert_eq!((started.len(), started[64].as_str()), (65, "kubernetes"));
}

#[test]
fn a_pool_write_waits_for_a_pause_between_new_nodes() {
    let (mut fixture, start) = (Fixture::default(), Instant::now());
    fixture.tracker.observe_nodes([&Arc::new(NodeInfo::default())], 1, start);
    assert!(fixture.select(&[pool_write("nodes")], start).is_empty());
    let wake_at = fixture.scheduler.wake_at().unwrap();
    assert_eq!(wake_at - start, Duration::from_millis(100));
    assert_eq!(fixture.select(&[pool_write("nodes")], wake_at), ["nodes"]);
}
