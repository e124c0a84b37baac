//! Reads that many callers want at once, such as the interfaces of one scale set.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::arm::{ArmError, ErrorKind, ResourceId};

/// No answer is used beyond this age.
const KEPT_FOR: Duration = Duration::from_secs(15 * 60);

/// A scale set earns ten pages of its instance list a minute, which pools and autoscalers need too.
const TIME_PER_PAGE: Duration = Duration::from_secs(20);
/// How far a list's cost may be paid ahead, which allows three small ones in a row.
const BURST: Duration = Duration::from_secs(40);

/// How old an answer may be, counted back from when the question came up.
#[derive(Clone, Copy)]
pub(super) struct Freshness {
    asked: Instant,
    max_age: Duration,
}

impl Freshness {
    pub fn within(max_age: Duration) -> Self {
        Self { asked: Instant::now(), max_age: max_age.min(KEPT_FOR) }
    }

    /// Also requires a read that started after `moment`.
    pub fn not_before(self, moment: Instant) -> Self {
        Self {
            asked: self.asked.max(moment),
            max_age: self.max_age.min(self.asked.saturating_duration_since(moment)),
        }
    }

    /// Only a read that starts after the question will do.
    pub fn strict(self) -> Self {
        Self { max_age: Duration::ZERO, ..self }
    }
}

struct Read<T> {
    started: Instant,
    ended: Instant,
    outcome: Result<Arc<T>, ArmError>,
}

struct Latest<T> {
    read: Option<Read<T>>,
    /// When the rate limit has earned back what was spent on this list.
    paid_at: Instant,
}

type Slot<T> = Arc<tokio::sync::Mutex<Latest<T>>>;

pub(super) struct SharedReads<T> {
    slots: Mutex<HashMap<ResourceId, Slot<T>>>,
    /// How many pages an answer counts as, if reads are rate limited.
    pages: Option<fn(&T) -> usize>,
}

impl<T> Default for SharedReads<T> {
    fn default() -> Self {
        Self { slots: Mutex::default(), pages: None }
    }
}

impl<T> SharedReads<T> {
    /// For lists with a small quota. A read that would be too soon fails as throttled.
    pub fn rate_limited(pages: fn(&T) -> usize) -> Self {
        Self { pages: Some(pages), ..Self::default() }
    }

    /// Runs `read` unless an answer that is fresh enough is at hand or on its way.
    pub async fn get(
        &self,
        id: &ResourceId,
        freshness: Freshness,
        read: impl Future<Output = Result<T, ArmError>>,
    ) -> Result<Arc<T>, ArmError> {
        let slot = self.slot(id);
        let mut latest = slot.lock().await;
        let serves = |held: &&Read<T>| match held.outcome {
            Ok(_) => held.started + freshness.max_age >= freshness.asked,
            // Those who waited for a failed read share its error, and do not each try again.
            Err(_) => held.ended >= freshness.asked,
        };
        if let Some(held) = latest.read.as_ref().filter(serves) {
            return held.outcome.clone();
        }
        let started = Instant::now();
        let wait = latest.paid_at.saturating_duration_since(started + BURST);
        if !wait.is_zero() {
            let message = format!("the list of {} is put off to spare its quota", id.short());
            return Err(ArmError { retry_after: Some(wait), ..ArmError::new(ErrorKind::Throttled, message) });
        }
        let outcome = read.await.map(Arc::new);
        if let (Ok(list), Some(pages)) = (&outcome, self.pages) {
            let pages = pages(list).max(1).try_into().unwrap_or(u32::MAX);
            latest.paid_at = latest.paid_at.max(started) + TIME_PER_PAGE.saturating_mul(pages).min(KEPT_FOR);
        }
        latest.read.insert(Read { started, ended: Instant::now(), outcome }).outcome.clone()
    }

    fn slot(&self, id: &ResourceId) -> Slot<T> {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let is_recent = |read: &Read<T>| read.started.elapsed() < KEPT_FOR;
        slots.retain(|_, slot| {
            Arc::strong_count(slot) > 1
                || slot.try_lock().is_ok_and(|latest| latest.read.as_ref().is_some_and(is_recent))
        });
        let empty = || Arc::new(Latest { read: None, paid_at: Instant::now() }.into());
        slots.entry(id.clone()).or_insert_with(empty).clone()
    }
}
