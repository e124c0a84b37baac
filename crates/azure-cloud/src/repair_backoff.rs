//! Backs off from repairing what another writer keeps undoing. Such a fight only uses up both sides' quota.
//!
//! With a period of one minute:
//!
//! | Repair | 1st | 2nd | 3rd | 4th | 5th and later |
//! |---|---|---|---|---|---|
//! | Wait before the next | None | None | 4 min | 8 min | 10 min |

use std::{
    collections::HashMap,
    hash::Hash,
    time::{Duration, Instant},
};

use crate::backoff::Backoff;

/// The first delay follows this many repairs.
const REPAIRS_BEFORE_DELAY: u32 = 3;
const MAX_DELAY: Duration = Duration::from_secs(600);
const MIN_RETENTION: Duration = Duration::from_secs(300);

struct Repairs {
    count: u32,
    next_at: Instant,
}

pub struct RepairBackoff<K> {
    /// How often the other writer's changes are looked for.
    period: Duration,
    repairs: HashMap<K, Repairs>,
}

impl<K: Hash + Eq> RepairBackoff<K> {
    pub fn new(period: Duration) -> Self {
        Self { period, repairs: HashMap::new() }
    }

    pub fn repaired(&mut self, key: K, now: Instant) {
        let repairs = self.repairs.entry(key).or_insert(Repairs { count: 0, next_at: now });
        repairs.count += 1;
        let backoff = Backoff::new(self.period.saturating_mul(4), MAX_DELAY);
        repairs.next_at = match repairs.count.checked_sub(REPAIRS_BEFORE_DELAY) {
            Some(attempt) => now + backoff.delay(attempt),
            None => now,
        };
    }

    /// When `key` may next be repaired, if that is not now.
    pub fn delayed_until(&self, key: &K, now: Instant) -> Option<Instant> {
        self.repairs.get(key).map(|repairs| repairs.next_at).filter(|at| now < *at)
    }

    /// Forgets the repairs that nobody has undone for a while.
    pub fn expire(&mut self, now: Instant) {
        let retention = self.period.saturating_mul(5).max(MIN_RETENTION);
        self.repairs.retain(|_, repairs| now.saturating_duration_since(repairs.next_at) < retention);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_begins_after_three_repairs_grows_to_a_cap_and_is_forgotten() {
        let (mut repair_backoff, mut now) = (RepairBackoff::new(Duration::from_secs(60)), Instant::now());
        let mut repair_after = |seconds| {
            now += Duration::from_secs(seconds);
            repair_backoff.expire(now);
            repair_backoff.repaired("rule", now);
            assert_eq!(repair_backoff.delayed_until(&"other", now), None);
            repair_backoff.delayed_until(&"rule", now).map_or(0, |at| (at - now).as_secs())
        };
        assert_eq!([0, 60, 60, 240, 480, 600, 900].map(&mut repair_after), [0, 0, 240, 480, 600, 600, 0]);
    }
}
