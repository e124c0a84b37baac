//! Keeps callers from asking again before a quota's `Retry-After` has passed.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use tokio::time::Instant;

use super::{ArmError, ErrorKind, ResourceType};

/// Azure counts reads and writes apart, and most quotas by resource type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Quota {
    /// `None` stands for every type.
    pub resource_type: Option<ResourceType>,
    pub writes: bool,
}

#[derive(Debug, Default)]
pub(super) struct Throttle {
    closed_until: Mutex<HashMap<Quota, Instant>>,
}

impl Throttle {
    /// Fails instead of waiting: after a long wait the caller's request would be out of date.
    pub fn check(&self, quota: Quota) -> Result<(), ArmError> {
        let closed = self.closed_until.lock().unwrap_or_else(PoisonError::into_inner);
        let until = closed.get(&quota).max(closed.get(&Quota { resource_type: None, ..quota }));
        match until.map(|until| until.saturating_duration_since(Instant::now())) {
            Some(wait) if !wait.is_zero() => Err(ArmError {
                retry_after: Some(wait),
                ..ArmError::new(ErrorKind::Throttled, "Azure is throttling these calls")
            }),
            _ => Ok(()),
        }
    }

    pub fn note(&self, mut quota: Quota, error: &ArmError) {
        let Some(wait) = error.retry_after.filter(|_| error.kind == ErrorKind::Throttled) else { return };
        quota.resource_type.take_if(|_| error.has_code("SubscriptionRequestsThrottled"));
        let until = Instant::now() + wait;
        let mut closed = self.closed_until.lock().unwrap_or_else(PoisonError::into_inner);
        closed.entry(quota).and_modify(|held| *held = until.max(*held)).or_insert(until);
    }
}
