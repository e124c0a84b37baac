//! Slows calls down before a quota runs out, by what Azure's replies say is left of it.
//!
//! The disk driver and the autoscaler often sign in as the same principal, so a part of each quota
//! is left for them. Until a reply has reported on a quota, nothing waits for it.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use super::{ResourceId, ResourceType, call::Verb};

const MAX_WAIT: Duration = Duration::from_secs(60);

/// The names in Compute's header of quotas, each with the calls that it has left.
pub(super) fn compute_policies(header: Option<&str>) -> impl Iterator<Item = (&str, u32)> {
    header.unwrap_or_default().split(',').filter_map(|policy| {
        let (name, count) = policy.split_once(';')?;
        Some((name.trim(), count.trim().parse().ok()?))
    })
}

/// The other policies are for one resource alone, or count queued work and often read 0.
pub(super) fn shared_compute_calls_left(header: Option<&str>) -> Option<u32> {
    let shared =
        compute_policies(header).filter(|(name, _)| name.ends_with("Min") || name.contains("Subscription"));
    shared.map(|(_, left)| left).min()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bucket {
    Reads,
    Writes,
    Deletes,
    Compute(ResourceType, Verb),
}

impl Bucket {
    pub fn of_subscription(verb: Verb) -> Self {
        match verb {
            Verb::Get | Verb::List | Verb::Poll => Self::Reads,
            Verb::Put | Verb::Post => Self::Writes,
            Verb::Delete => Self::Deletes,
        }
    }

    fn all_for(id: &ResourceId, verb: Verb) -> impl Iterator<Item = Self> {
        let compute = id
            .resource_type()
            .filter(|kind| matches!(kind, ResourceType::ScaleSet | ResourceType::VirtualMachine));
        std::iter::once(Self::of_subscription(verb)).chain(compute.map(|kind| Self::Compute(kind, verb)))
    }

    /// How many calls to leave for others, and how many come back each second.
    fn reserve_and_refill(self, verb: Verb) -> (f64, f64) {
        match self {
            // Lists are mostly refreshes, so they give way to the reads that a change is waiting for.
            Self::Reads if verb == Verb::List => (75.0, 25.0),
            Self::Reads => (50.0, 25.0),
            Self::Writes | Self::Deletes => (40.0, 10.0),
            Self::Compute(..) => (20.0, 1.0),
        }
    }

    fn remaining<'h>(self, header: impl Fn(&'static str) -> Option<&'h str>) -> Option<u32> {
        let names = match self {
            Self::Reads => [
                "x-ms-ratelimit-remaining-subscription-reads",
                "x-ms-ratelimit-remaining-subscription-global-reads",
            ],
            Self::Writes => [
                "x-ms-ratelimit-remaining-subscription-writes",
                "x-ms-ratelimit-remaining-subscription-global-writes",
            ],
            Self::Deletes => [
                "x-ms-ratelimit-remaining-subscription-deletes",
                "x-ms-ratelimit-remaining-subscription-global-deletes",
            ],
            Self::Compute(..) => {
                return shared_compute_calls_left(header("x-ms-ratelimit-remaining-resource"));
            }
        };
        names.into_iter().filter_map(|name| header(name)?.trim().parse().ok()).min()
    }
}

#[derive(Debug, Default)]
struct Level {
    /// Calls that have been let through or are waiting, ever.
    taken: u64,
    estimate: Option<Estimate>,
}

#[derive(Debug)]
struct Estimate {
    /// What will be left once every waiting call has been made.
    left: f64,
    at: Instant,
    highest: f64,
}

/// A call's place in the queue of each of its quotas.
pub(super) struct Turn {
    pub wait: Duration,
    places: Vec<((String, Bucket), u64)>,
}

/// By subscription, in lower case.
#[derive(Debug, Default)]
pub(super) struct Pace(Mutex<HashMap<(String, Bucket), Level>>);

impl Pace {
    pub fn take_turn(&self, id: &ResourceId, verb: Verb, now: Instant) -> Turn {
        let mut levels = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut turn = Turn { wait: Duration::ZERO, places: Vec::new() };
        for bucket in Bucket::all_for(id, verb) {
            let key = (id.subscription().to_lowercase(), bucket);
            let level = levels.entry(key.clone()).or_default();
            level.taken += 1;
            turn.places.push((key, level.taken));
            if let Some(estimate) = &mut level.estimate {
                let (reserve, refill) = bucket.reserve_and_refill(verb);
                let refilled = estimate.left + refill * (now - estimate.at).as_secs_f64();
                (estimate.left, estimate.at) = (refilled.min(estimate.highest.max(reserve + 1.0)) - 1.0, now);
                let seconds = ((reserve - estimate.left) / refill).clamp(0.0, MAX_WAIT.as_secs_f64());
                turn.wait = turn.wait.max(Duration::from_secs_f64(seconds));
            }
        }
        turn
    }

    /// Takes in the reply to a call that was sent at `sent`.
    pub fn report<'h>(&self, turn: &Turn, sent: Instant, header: impl Fn(&'static str) -> Option<&'h str>) {
        let mut levels = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (key, place) in &turn.places {
            if let Some((level, remaining)) = levels.get_mut(key).zip(key.1.remaining(&header)) {
                let remaining = f64::from(remaining);
                let highest = level.estimate.as_ref().map_or(remaining, |last| last.highest.max(remaining));
                level.estimate =
                    Some(Estimate { left: remaining - (level.taken - place) as f64, at: sent, highest });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waits, in milliseconds, of calls made at once after a reply with this header.
    fn waits(kind: ResourceType, verbs: &[Verb], (name, value): (&str, &'static str)) -> Vec<u128> {
        let (pace, now, id) = (Pace::default(), Instant::now(), kind.id("s", "g", "n"));
        let first = pace.take_turn(&id, verbs[0], now);
        pace.report(&first, now, |asked| {
            asked.strip_prefix("x-ms-ratelimit-remaining-").filter(|asked| *asked == name).map(|_| value)
        });
        verbs.iter().map(|verb| pace.take_turn(&id, *verb, now).wait.as_millis()).collect()
    }

    #[test]
    fn calls_go_at_once_until_the_reserve_and_then_as_fast_as_the_quota_refills() {
        let puts = [Verb::Put; 4];
        assert_eq!(waits(ResourceType::PublicIp, &puts, ("subscription-writes", "42")), [0, 0, 100, 200]);
        assert_eq!(
            waits(ResourceType::PublicIp, &puts, ("subscription-global-writes", "0")),
            [4100, 4200, 4300, 4400]
        );
        assert_eq!(waits(ResourceType::PublicIp, &puts, ("subscription-writes", "many")), [0; 4]);
    }

    #[test]
    fn lists_give_way_to_other_reads_and_deletes_have_their_own_quota() {
        let verbs = [Verb::List, Verb::Poll, Verb::Get, Verb::Delete];
        assert_eq!(waits(ResourceType::LoadBalancer, &verbs, ("subscription-reads", "66")), [400, 0, 0, 0]);
    }

    #[test]
    fn only_the_compute_policies_that_are_shared_count() {
        let wait = |value| waits(ResourceType::ScaleSet, &[Verb::Put], ("resource", value))[0];
        assert_eq!(wait("C/Put3Min;200,C/VmssQueuedVMOperations;0,C/UpdateVMResource;3"), 0);
        assert_eq!(wait("C/Put3Min;200,C/Put30Min;18"), 3000);
    }
}
