//! ARM's request quota. Polls count as reads.

use std::collections::BTreeMap;
use std::time::Duration;

use super::refusal::Outcome;
use super::{Method, Quota, Refusal};

#[derive(Default)]
pub struct Usage(BTreeMap<&'static str, Level>);

#[derive(Default)]
struct Level {
    spent: f64,
    measured_at: Duration,
    blocked_until: Duration,
}

impl Usage {
    /// Takes one token. Returns the header that reports what is left, and its value.
    pub fn spend(&mut self, quota: &Quota, method: &Method, now: Duration) -> Outcome<(&'static str, u64)> {
        let (header, bucket) = match *method {
            Method::GET => ("x-ms-ratelimit-remaining-subscription-reads", quota.reads),
            Method::DELETE => ("x-ms-ratelimit-remaining-subscription-deletes", quota.deletes),
            _ => ("x-ms-ratelimit-remaining-subscription-writes", quota.writes),
        };
        let level = self.0.entry(header).or_default();
        let refilled = (now - level.measured_at).as_secs_f64() * bucket.refill_per_second;
        level.spent = (level.spent - refilled).max(0.0);
        level.measured_at = now;

        let shortfall = level.spent + 1.0 - bucket.size;
        if shortfall > 0.0 && now >= level.blocked_until {
            level.blocked_until =
                now + Duration::from_secs_f64((shortfall / bucket.refill_per_second).ceil());
        }
        if now < level.blocked_until {
            return Err(Refusal::throttled((level.blocked_until - now).as_secs_f64().ceil() as u64));
        }
        level.spent += 1.0;
        Ok((header, (bucket.size - level.spent) as u64))
    }
}
