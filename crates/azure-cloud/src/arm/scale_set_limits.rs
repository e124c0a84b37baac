//! Compute's two limits on each scale set: one write at a time, and a small bucket of instance lists.

use std::{
    collections::HashMap,
    sync::{Arc, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::{Instant, timeout_at},
};

use super::{ArmError, ErrorKind, ResourceId, ResourceType, rate_limiter::compute_policies, reply::Reply};

const LIST_POLICY: &str = "HighCostGetVMScaleSetResource";
/// The bucket is refilled in steps, at moments that Azure does not tell.
const REFILL_PERIOD: Duration = Duration::from_secs(60);
const REFILL: u32 = 10;
/// The bucket of 30 is full again by then, so there is nothing to remember.
const FORGET_AFTER: Duration = Duration::from_secs(180);

#[derive(Clone, Default)]
struct PerScaleSet {
    writes: Arc<Mutex<()>>,
    lists: Arc<Mutex<ListBucket>>,
}

impl PerScaleSet {
    fn is_in_use(&self) -> bool {
        let is_refilling = |bucket: &ListBucket| bucket.at.is_some_and(|at| at.elapsed() < FORGET_AFTER);
        Arc::strong_count(&self.writes) > 1
            || Arc::strong_count(&self.lists) > 1
            || self.lists.try_lock().is_ok_and(|bucket| is_refilling(&bucket))
    }
}

#[derive(Default)]
pub(super) struct ScaleSetLimits(std::sync::Mutex<HashMap<ResourceId, PerScaleSet>>);

impl ScaleSetLimits {
    fn of(&self, id: &ResourceId) -> Option<PerScaleSet> {
        let set = (id.resource_type() == Some(ResourceType::ScaleSet)).then(|| id.top())?;
        let mut sets = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !sets.contains_key(&set) {
            sets.retain(|_, limits| limits.is_in_use());
        }
        Some(sets.entry(set).or_default().clone())
    }

    /// Waits until the earlier writes of the scale set have been answered. `None` for any other resource.
    pub async fn lock_writes(
        &self,
        id: &ResourceId,
        deadline: Instant,
    ) -> Result<Option<OwnedMutexGuard<()>>, ArmError> {
        let Some(limits) = self.of(id) else { return Ok(None) };
        timeout_at(deadline, limits.writes.lock_owned()).await.map(Some).map_err(|_| {
            ArmError::new(ErrorKind::Busy, "the scale set takes one write at a time, and others are ahead")
        })
    }

    /// Locks the bucket, and fails if it has too few tokens for a whole list. Lists of one scale set run in
    /// turn, so that each knows what the last one left.
    /// `None` for a collection other than a scale set's instances.
    pub async fn start_list(
        &self,
        collection: &ResourceId,
        deadline: Instant,
    ) -> Result<Option<OwnedMutexGuard<ListBucket>>, ArmError> {
        let is_of_instances = collection.collection().is_top_level()
            && collection.name().eq_ignore_ascii_case("virtualMachines");
        let Some(limits) = is_of_instances.then(|| self.of(collection)).flatten() else { return Ok(None) };
        let wait = match timeout_at(deadline, limits.lists.lock_owned()).await {
            Ok(bucket) => match bucket.wait_for_list(Instant::now()) {
                Duration::ZERO => return Ok(Some(bucket)),
                wait => wait,
            },
            Err(_) => REFILL_PERIOD,
        };
        let set = collection.collection();
        Err(ArmError::throttled(format!("{} has few instance lists left in its quota", set.short()), wait))
    }
}

/// Each page costs one token. Until a reply has reported on the bucket, nothing waits for it.
#[derive(Debug, Default)]
pub(super) struct ListBucket {
    left: u32,
    /// When `left` was true.
    at: Option<Instant>,
    /// The most tokens that it was seen to have.
    size: u32,
    /// How many pages the last complete list had.
    pub pages: u32,
}

impl ListBucket {
    fn wait_for(&self, tokens: u32, now: Instant) -> Duration {
        let refills = tokens.min(self.size).saturating_sub(self.left).div_ceil(REFILL);
        self.at.map_or(Duration::ZERO, |at| (at + REFILL_PERIOD * refills).saturating_duration_since(now))
    }

    /// A sixth is left for the autoscaler and others. A list that needs more starts on a full bucket.
    fn wait_for_list(&self, now: Instant) -> Duration {
        self.wait_for(self.pages.max(1) + self.size / 6, now)
    }

    /// A list that has begun waits for the refill. If it failed and started again, it would never get
    /// further.
    pub fn wait_for_page(&self, now: Instant) -> Duration {
        self.wait_for(1, now)
    }

    pub fn record_reply(&mut self, reply: &Reply, now: Instant) {
        let mut policies = compute_policies(reply.header("x-ms-ratelimit-remaining-resource"));
        self.spend(policies.find(|(name, _)| name.ends_with(LIST_POLICY)).map(|(_, left)| left), now);
    }

    fn spend(&mut self, reported: Option<u32>, now: Instant) {
        match (reported, self.at) {
            (Some(left), _) => {
                (self.left, self.at, self.size) = (left, Some(now), self.size.max(left.saturating_add(1)));
            }
            // An error may lack the header, and count all the same.
            (None, Some(at)) => {
                let refills = (now - at).div_duration_f32(REFILL_PERIOD) as u32;
                self.left = self.left.saturating_add(refills * REFILL).min(self.size).saturating_sub(1);
                self.at = Some(at + REFILL_PERIOD * refills);
            }
            (None, None) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(reports: &[Option<u32>], pages: u32, now: Instant) -> ListBucket {
        let mut bucket = ListBucket { pages, ..ListBucket::default() };
        reports.iter().for_each(|left| bucket.spend(*left, now));
        bucket
    }

    #[test]
    fn a_list_starts_only_if_all_its_pages_leave_some_for_others() {
        let now = Instant::now();
        for (left, pages, seconds) in
            [(6, 1, 0), (5, 1, 60), (15, 10, 0), (14, 10, 60), (0, 10, 120), (0, 50, 180)]
        {
            let bucket = after(&[Some(29), Some(left)], pages, now);
            let wait = bucket.wait_for_list(now);
            assert_eq!(wait.as_secs(), seconds, "{left} left, {pages} pages");
            assert_eq!(bucket.wait_for_list(now + wait), Duration::ZERO);
        }
    }

    #[test]
    fn a_later_page_takes_the_last_token_and_then_waits_for_the_refill() {
        let now = Instant::now();
        let wait = |left| after(&[Some(29), Some(left)], 50, now).wait_for_page(now).as_secs();
        assert_eq!([wait(1), wait(0)], [0, 60]);
    }

    #[test]
    fn a_reply_without_the_header_counts_only_where_there_is_a_bucket() {
        let now = Instant::now();
        assert_eq!(after(&[None; 100], 1, now).wait_for_list(now), Duration::ZERO);
        let mut bucket = after(&[Some(29), Some(6), None], 1, now);
        assert_eq!(bucket.wait_for_list(now), REFILL_PERIOD);
        bucket.spend(None, now + REFILL_PERIOD);
        assert_eq!(bucket.left, 14);
    }

    #[tokio::test]
    async fn a_write_waits_only_for_its_own_scale_set_and_only_until_its_deadline() {
        let (limits, now) = (ScaleSetLimits::default(), Instant::now());
        let set = |name| ResourceType::ScaleSet.id("s", "g", name);
        let _first = limits.lock_writes(&set("a").child("virtualMachines", "0"), now).await.unwrap();
        assert!(limits.lock_writes(&set("b"), now).await.unwrap().is_some());
        assert_eq!(limits.lock_writes(&set("A"), now).await.unwrap_err().kind, ErrorKind::Busy);
    }
}
