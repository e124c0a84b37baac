//! The grace period before an orphan is deleted. It runs only while every plan finds the orphan deletable.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use azure_cloud::arm::ResourceId;

use super::clock::Clock;
use crate::load_balancer::snapshot::Tick;

pub struct OrphanTimers {
    /// `None` when orphans are only reported.
    grace_period: Option<Duration>,
    first_seen: HashMap<ResourceId, Instant>,
    /// The tick at which each grace period ended. Only a later read can justify the deletion.
    due: BTreeMap<ResourceId, Tick>,
}

impl OrphanTimers {
    pub fn new(grace_period: Option<Duration>) -> Self {
        Self { grace_period, first_seen: HashMap::new(), due: BTreeMap::new() }
    }

    /// Starts a timer for each new orphan, and drops the timers of those that are not in the list.
    pub fn observe(&mut self, deletable: Vec<ResourceId>, now: Instant) {
        if self.grace_period.is_none() {
            return;
        }
        let timers = deletable.into_iter().map(|id| self.first_seen.remove_entry(&id).unwrap_or((id, now)));
        self.first_seen = timers.collect();
        self.due.retain(|id, _| self.first_seen.contains_key(id));
    }

    pub fn mark_due(&mut self, clock: &mut Clock, now: Instant) {
        let Some(grace_period) = self.grace_period else { return };
        let tick = clock.tick();
        for (id, first_seen) in &self.first_seen {
            if now.duration_since(*first_seen) >= grace_period {
                self.due.entry(id.clone()).or_insert(tick);
            }
        }
    }

    pub fn due(&self) -> &BTreeMap<ResourceId, Tick> {
        &self.due
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        let grace_period = self.grace_period?;
        let ends = self.first_seen.values().filter_map(|first_seen| first_seen.checked_add(grace_period));
        ends.filter(|end| *end > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::test_support::*, *};

    #[test]
    fn an_orphan_is_due_only_after_an_unbroken_grace_period() {
        let (mut timers, mut clock, start) =
            (OrphanTimers::new(Some(seconds(60))), Clock::default(), Instant::now());
        let (steady, interrupted) = (public_ip_id("steady"), public_ip_id("interrupted"));
        timers.observe(vec![steady.clone(), interrupted.clone()], start);
        timers.observe(vec![steady.clone()], start + seconds(10));
        timers.observe(vec![steady.clone(), interrupted], start + seconds(20));

        timers.mark_due(&mut clock, start + seconds(60));
        assert_eq!(Vec::from_iter(timers.due().keys()), [&steady]);
        assert_eq!(timers.wake_at(start + seconds(60)), Some(start + seconds(80)));

        timers.observe(Vec::new(), start + seconds(61));
        assert!(timers.due().is_empty());
    }

    #[test]
    fn without_a_grace_period_nothing_is_ever_due() {
        let (mut timers, start) = (OrphanTimers::new(None), Instant::now());
        timers.observe(vec![public_ip_id("orphan")], start);
        timers.mark_due(&mut Clock::default(), start + seconds(86_400));
        assert!(timers.due().is_empty() && timers.wake_at(start).is_none());
    }
}
