//! A cache for reads that many callers want at once, such as the interfaces of one scale set. Each caller
//! says how old an answer may be, and callers that ask during a read share it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::arm::{ArmError, ErrorKind, ResourceId};

/// No answer is used beyond this age.
const KEPT_FOR: Duration = Duration::from_secs(15 * 60);

/// A scale set's quota refills by ten list pages a minute. We use three, and leave the rest for backend pools
/// and autoscalers.
const TIME_PER_PAGE: Duration = Duration::from_secs(20);
/// How far ahead of the refill a list may be read. It allows three small lists in a row.
const BURST: Duration = Duration::from_secs(40);

/// How old an answer may be, counted back from when the caller first asked.
#[derive(Clone, Copy)]
pub(super) struct Freshness {
    requested_at: Instant,
    max_age: Duration,
}

impl Freshness {
    pub fn within(max_age: Duration) -> Self {
        Self { requested_at: Instant::now(), max_age: max_age.min(KEPT_FOR) }
    }

    /// Also requires a read that started after `moment`.
    pub fn not_before(self, moment: Instant) -> Self {
        Self {
            requested_at: self.requested_at.max(moment),
            max_age: self.max_age.min(self.requested_at.saturating_duration_since(moment)),
        }
    }

    /// Only a read that starts after the caller asked will do.
    pub fn strict(self) -> Self {
        Self { max_age: Duration::ZERO, ..self }
    }
}

struct CachedRead<T> {
    started: Instant,
    ended: Instant,
    outcome: Result<Arc<T>, ArmError>,
}

struct Entry<T> {
    read: Option<CachedRead<T>>,
    /// When the quota has refilled by what this list has cost so far.
    refilled_at: Instant,
}

type Slot<T> = Arc<tokio::sync::Mutex<Entry<T>>>;

pub(super) struct ReadCache<T> {
    slots: Mutex<HashMap<ResourceId, Slot<T>>>,
    /// How many pages an answer counts as, if reads are rate limited.
    pages: Option<fn(&T) -> usize>,
}

impl<T> Default for ReadCache<T> {
    fn default() -> Self {
        Self { slots: Mutex::default(), pages: None }
    }
}

impl<T> ReadCache<T> {
    /// For lists with a small quota. A read that would be too soon fails as throttled.
    pub fn rate_limited(pages: fn(&T) -> usize) -> Self {
        Self { pages: Some(pages), ..Self::default() }
    }

    /// Runs `read` unless an answer that is fresh enough is cached or being read.
    pub async fn get(
        &self,
        id: &ResourceId,
        freshness: Freshness,
        read: impl Future<Output = Result<T, ArmError>>,
    ) -> Result<Arc<T>, ArmError> {
        let slot = self.slot(id);
        let mut entry = slot.lock().await;
        let is_usable = |cached: &&CachedRead<T>| match cached.outcome {
            Ok(_) => cached.started + freshness.max_age >= freshness.requested_at,
            // Those who waited for a failed read share its error, and do not each try again.
            Err(_) => cached.ended >= freshness.requested_at,
        };
        if let Some(cached) = entry.read.as_ref().filter(is_usable) {
            return cached.outcome.clone();
        }
        let started = Instant::now();
        let wait = entry.refilled_at.saturating_duration_since(started + BURST);
        if !wait.is_zero() {
            let message = format!("the list of {} is put off to spare its quota", id.short());
            return Err(ArmError { retry_after: Some(wait), ..ArmError::new(ErrorKind::Throttled, message) });
        }
        let outcome = read.await.map(Arc::new);
        if let (Ok(list), Some(pages)) = (&outcome, self.pages) {
            let pages = pages(list).max(1).try_into().unwrap_or(u32::MAX);
            entry.refilled_at =
                entry.refilled_at.max(started) + TIME_PER_PAGE.saturating_mul(pages).min(KEPT_FOR);
        }
        entry.read.insert(CachedRead { started, ended: Instant::now(), outcome }).outcome.clone()
    }

    fn slot(&self, id: &ResourceId) -> Slot<T> {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let is_recent = |read: &CachedRead<T>| read.started.elapsed() < KEPT_FOR;
        slots.retain(|_, slot| {
            Arc::strong_count(slot) > 1
                || slot.try_lock().is_ok_and(|entry| entry.read.as_ref().is_some_and(is_recent))
        });
        let empty = || Arc::new(Entry { read: None, refilled_at: Instant::now() }.into());
        slots.entry(id.clone()).or_insert_with(empty).clone()
    }
}
