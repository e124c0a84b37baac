//! Network's own quotas, on top of ARM's. They hold for every span of five minutes.

use std::collections::VecDeque;
use std::time::Duration;

use crate::simulator::model::refusal::ArmResult;
use crate::simulator::{Method, Quota, Refusal, Request};

const WINDOW: Duration = Duration::from_secs(300);

/// The times of recent calls, oldest first.
#[derive(Default)]
pub struct NetworkUsage {
    reads: VecDeque<Duration>,
    writes: VecDeque<Duration>,
}

impl NetworkUsage {
    pub fn spend(&mut self, quota: &Quota, request: &Request, now: Duration) -> ArmResult {
        if !request.path.to_ascii_lowercase().contains("/providers/microsoft.network/") {
            return Ok(());
        }
        let (calls, limit) = match request.method {
            Method::GET => (&mut self.reads, quota.network_reads),
            _ => (&mut self.writes, quota.network_writes),
        };
        calls.drain(..calls.partition_point(|at| *at + WINDOW <= now));
        if calls.len() >= limit {
            let wait = calls.front().map_or(WINDOW, |oldest| *oldest + WINDOW - now);
            let message = format!("Microsoft.Network takes {limit} such requests in five minutes.");
            return Err(Refusal::new(429, "TooManyRequests", message)
                .with_retry_after(wait.as_secs_f64().ceil() as u64));
        }
        calls.push_back(now);
        Ok(())
    }
}
