//! A uniform scale set's list of instances, for when reading one instance does not show whether it exists.
//!
//! The list has a small quota, so one read serves every caller that failed to find an instance before
//! that read began, retries included.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    Vm,
    read_cache::{Freshness, ReadCache},
};
use crate::arm::{ArmClient, ArmError, ErrorKind, ResourceId};

const INSTANCES_PER_PAGE: usize = 100;
const MAX_AGE: Duration = Duration::from_secs(60);
const MISS_KEPT_FOR: Duration = Duration::from_secs(60 * 60);

pub(super) struct InstanceLists {
    lists: ReadCache<Vec<Vm>>,
    first_missed: Mutex<HashMap<ResourceId, Instant>>,
}

impl InstanceLists {
    pub fn new() -> Self {
        Self {
            lists: ReadCache::rate_limited(|list: &Vec<_>| list.len().div_ceil(INSTANCES_PER_PAGE)),
            first_missed: Mutex::default(),
        }
    }

    /// The instances of the scale set of `missed`, from a list that began after `missed` was first not found.
    pub async fn since_miss(&self, arm: &ArmClient, missed: &ResourceId) -> Result<Arc<Vec<Vm>>, ArmError> {
        let first_missed = {
            let mut misses = self.misses();
            if !misses.contains_key(missed) {
                misses.retain(|_, at| at.elapsed() < MISS_KEPT_FOR);
            }
            *misses.entry(missed.clone()).or_insert_with(Instant::now)
        };
        let collection = missed.collection();
        let list = async {
            match arm.list(&collection, &[]).await {
                Err(error) if error.kind == ErrorKind::NotFound => Ok(Vec::new()),
                listed => listed?.iter().map(Vm::read).collect(),
            }
        };
        self.lists.get(&collection, Freshness::within(MAX_AGE).not_before(first_missed), list).await
    }

    pub fn forget_miss(&self, instance: &ResourceId) {
        self.misses().remove(instance);
    }

    fn misses(&self) -> MutexGuard<'_, HashMap<ResourceId, Instant>> {
        self.first_missed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
