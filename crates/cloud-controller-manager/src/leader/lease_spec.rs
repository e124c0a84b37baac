//! What is written in the Lease, and when another holder's claim expires.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::LeaseSpec, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp,
};
use tokio::time::Instant;

pub(super) fn holder(spec: &LeaseSpec) -> &str {
    spec.holder_identity.as_deref().unwrap_or_default()
}

/// The Lease and when we saw it change. Expiry goes by our own clock, because the times in the Lease come
/// from another machine's.
pub(super) struct ObservedLease {
    spec: LeaseSpec,
    since: Instant,
}

impl ObservedLease {
    /// Keeps the earlier observation, and so its time, if the Lease has not changed.
    pub fn update(earlier: Option<Self>, spec: LeaseSpec, now: Instant) -> Self {
        earlier.filter(|earlier| earlier.spec == spec).unwrap_or(Self { spec, since: now })
    }

    pub fn time_left(&self, now: Instant) -> Duration {
        let seconds = self.spec.lease_duration_seconds.unwrap_or_default().try_into().unwrap_or_default();
        Duration::from_secs(seconds).saturating_sub(now - self.since)
    }

    /// The holder, if it is another process and its claim has not expired.
    pub fn other_holder(&self, identity: &str, now: Instant) -> Option<&str> {
        Some(holder(&self.spec))
            .filter(|holder| !["", identity].contains(holder) && !self.time_left(now).is_zero())
    }
}

/// The Lease after `identity` has acquired or renewed it.
pub(super) fn claimed(
    earlier: Option<LeaseSpec>,
    identity: &str,
    duration: Duration,
    now: Timestamp,
) -> LeaseSpec {
    let transitions =
        earlier.as_ref().map_or(0, |spec| spec.lease_transitions.unwrap_or_default().saturating_add(1));
    let mut spec = earlier.unwrap_or_default();
    if holder(&spec) != identity {
        spec.holder_identity = Some(identity.to_owned());
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions = Some(transitions);
    }
    spec.renew_time = Some(MicroTime(now));
    // Rounded up, so that others never wait less than our own deadline.
    spec.lease_duration_seconds = Some(duration.as_secs_f64().ceil() as i32);
    spec
}

pub(super) fn released(earlier: &LeaseSpec, now: Timestamp) -> LeaseSpec {
    LeaseSpec {
        holder_identity: Some(String::new()),
        lease_duration_seconds: Some(1),
        acquire_time: Some(MicroTime(now)),
        renew_time: Some(MicroTime(now)),
        ..earlier.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEASE: Duration = Duration::from_secs(15);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_claim_runs_out_by_our_clock_from_its_last_change() {
        let start = Instant::now();
        // The rival's clock is decades behind ours.
        let first = claimed(None, "rival", LEASE, at(0));
        let seen = ObservedLease::update(None, first.clone(), start);
        let seen = ObservedLease::update(Some(seen), first.clone(), start + LEASE / 2);
        assert_eq!(seen.other_holder("us", start + LEASE / 2), Some("rival"));
        assert_eq!(seen.other_holder("us", start + LEASE), None);
        let renewed =
            ObservedLease::update(Some(seen), claimed(Some(first), "rival", LEASE, at(1)), start + LEASE);
        assert_eq!(renewed.other_holder("us", start + LEASE), Some("rival"));
        assert_eq!(renewed.other_holder("rival", start + LEASE), None);
    }

    #[test]
    fn a_released_lease_is_free_at_once() {
        let (now, spec) = (Instant::now(), released(&claimed(None, "rival", LEASE, at(0)), at(1)));
        assert_eq!(spec.lease_duration_seconds, Some(1));
        assert_eq!(ObservedLease::update(None, spec, now).other_holder("us", now), None);
    }

    #[test]
    fn only_a_new_holder_is_a_transition() {
        let renewed = claimed(Some(claimed(None, "a", LEASE, at(0))), "a", LEASE, at(2));
        assert_eq!((renewed.lease_transitions, &renewed.acquire_time), (Some(0), &Some(MicroTime(at(0)))));
        let taken = claimed(Some(renewed), "b", Duration::from_millis(1500), at(30));
        assert_eq!((taken.lease_transitions, taken.acquire_time), (Some(1), Some(MicroTime(at(30)))));
        assert_eq!(taken.lease_duration_seconds, Some(2));
    }
}
