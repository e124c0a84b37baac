//! Reads that many callers want at once, such as the interfaces of one scale set.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::arm::{ArmError, ResourceId};

/// No answer is used beyond this age.
const KEPT_FOR: Duration = Duration::from_secs(15 * 60);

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

type Slot<T> = Arc<tokio::sync::Mutex<Option<Read<T>>>>;

pub(super) struct SharedReads<T>(Mutex<HashMap<ResourceId, Slot<T>>>);

impl<T> Default for SharedReads<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> SharedReads<T> {
    /// Runs `read` unless an answer that is fresh enough is at hand or on its way.
    pub async fn get(
        &self,
        id: &ResourceId,
        freshness: Freshness,
        read: impl Future<Output = Result<T, ArmError>>,
    ) -> Result<Arc<T>, ArmError> {
        let slot = self.slot(id);
        let mut held = slot.lock().await;
        let serves = |held: &&Read<T>| match held.outcome {
            Ok(_) => held.started + freshness.max_age >= freshness.asked,
            // Those who waited for a failed read share its error, and do not each try again.
            Err(_) => held.ended >= freshness.asked,
        };
        if let Some(held) = held.as_ref().filter(serves) {
            return held.outcome.clone();
        }
        let started = Instant::now();
        let outcome = read.await.map(Arc::new);
        held.insert(Read { started, ended: Instant::now(), outcome }).outcome.clone()
    }

    fn slot(&self, id: &ResourceId) -> Slot<T> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_recent = |read: &Read<T>| read.started.elapsed() < KEPT_FOR;
        slots.retain(|_, slot| {
            Arc::strong_count(slot) > 1
                || slot.try_lock().is_ok_and(|held| held.as_ref().is_some_and(is_recent))
        });
        slots.entry(id.clone()).or_default().clone()
    }
}
