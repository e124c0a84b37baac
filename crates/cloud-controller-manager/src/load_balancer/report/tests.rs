use std::time::Instant;

use serde_json::json;

use super::service_events::{ServiceEvents, StartedWrites};
use crate::load_balancer::{
    engine::{Repair, test_support::*},
    plan::{Blocker, Failure, KnownService, State, UsedResources},
};

/// The reasons of the Events for one step of a Service that has its address.
fn reasons(events: &mut ServiceEvents, state: &State, now: Instant) -> Vec<&'static str> {
    let service = service("web", json!({"status": {"loadBalancer": {"ingress": [{"ip": "198.51.100.1"}]}}}));
    let known = KnownService { service, seen: 1, used_resources: UsedResources::default() };
    let no_writes = StartedWrites { pool_members: false, other: false };
    events
        .update(&known, &outcome(state.clone()), no_writes, now)
        .iter()
        .map(|notice| notice.reason)
        .collect()
}

fn ready() -> State {
    State::Ready(vec![[198, 51, 100, 1].into()])
}

#[test]
fn a_restart_announces_nothing_for_a_ready_service() {
    assert!(reasons(&mut ServiceEvents::default(), &ready(), Instant::now()).is_empty());
}

#[test]
fn a_lasting_failure_is_repeated_every_twenty_minutes() {
    let (mut events, start) = (ServiceEvents::default(), Instant::now());
    let failed = State::Blocked(Blocker::Failed(Failure::LockUnavailable("taken".into())));
    assert_eq!(reasons(&mut events, &failed, start), ["EnsuringLoadBalancer", "SyncLoadBalancerFailed"]);
    assert!(reasons(&mut events, &failed, start + seconds(1199)).is_empty());
    assert_eq!(reasons(&mut events, &failed, start + seconds(1200)), ["SyncLoadBalancerFailed"]);
    assert_eq!(reasons(&mut events, &ready(), start + seconds(1201)), ["EnsuredLoadBalancer"]);
}

#[test]
fn pool_repairs_give_at_most_one_event_in_thirty_seconds() {
    let (mut events, start) = (ServiceEvents::default(), Instant::now());
    let has_event =
        [0, 29, 30].map(|second| events.repaired(Repair::POOL, "", start + seconds(second)).is_some());
    assert_eq!(has_event, [true, false, true]);
}
