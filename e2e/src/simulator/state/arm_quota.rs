//! ARM's request quota. Polls count as reads.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::simulator::model::refusal::ArmResult;
use crate::simulator::{Bucket, Method, Quota, Refusal};

#[derive(Default)]
pub struct ArmUsage(BTreeMap<&'static str, BucketLevel>);

#[derive(Default)]
pub struct BucketLevel {
    spent: f64,
    measured_at: Duration,
    blocked_until: Duration,
}

impl ArmUsage {
    /// Takes one token. Returns the header that reports what is left, and its value.
    pub fn spend(&mut self, quota: &Quota, method: &Method, now: Duration) -> ArmResult<(&'static str, u64)> {
        let (header, bucket) = match *method {
            Method::GET => ("x-ms-ratelimit-remaining-subscription-reads", quota.reads),
            Method::DELETE => ("x-ms-ratelimit-remaining-subscription-deletes", quota.deletes),
            _ => ("x-ms-ratelimit-remaining-subscription-writes", quota.writes),
        };
        Ok((header, self.0.entry(header).or_default().spend(bucket, now).map_err(Refusal::throttled)?))
    }
}

impl BucketLevel {
    /// Takes one token. Returns how many are left, or else the seconds to wait.
    pub fn spend(&mut self, bucket: Bucket, now: Duration) -> Result<u64, u64> {
        let refilled = (now - self.measured_at).as_secs_f64() * bucket.refill_per_second;
        self.spent = (self.spent - refilled).max(0.0);
        self.measured_at = now;

        let shortfall = self.spent + 1.0 - bucket.size;
        if shortfall > 0.0 && now >= self.blocked_until {
            self.blocked_until = now + Duration::from_secs_f64((shortfall / bucket.refill_per_second).ceil());
        }
        if now < self.blocked_until {
            return Err((self.blocked_until - now).as_secs_f64().ceil() as u64);
        }
        self.spent += 1.0;
        Ok((bucket.size - self.spent) as u64)
    }
}
