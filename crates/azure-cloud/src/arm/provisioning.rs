//! Follows a write by its resource's `provisioningState`, for when the operation cannot be read.
//!
//! A read may lag, and show the resource as it was before the write. The ETag tells the two apart. For an
//! update that replaced ETag `old`:
//!
//! | The read shows | Outcome |
//! |---|---|
//! | `Updating` | Read again |
//! | `Succeeded` or `Failed`, with ETag `old` | Read again; unknown after 30 seconds |
//! | `Succeeded`, with a new ETag | Succeeded |
//! | `Failed`, with a new ETag | Failed |
//! | No resource | Gone |

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    ArmError, ErrorKind, Precondition, ProvisioningState, ResourceId, ResourceType, sender::Sender,
    verb::Verb,
};

/// How long a resource may show no sign of a write that was accepted.
const MAX_LAG: Duration = Duration::from_secs(30);
/// With no ETag to go by, a finished state is believed after this long.
const USUAL_LAG: Duration = Duration::from_secs(10);
const MAX_READ_INTERVAL: Duration = Duration::from_secs(10);
const READ_FAILURES_TOLERATED: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum WriteOutcome {
    Succeeded,
    Failed,
    /// Someone deleted the resource during the write.
    Gone,
    Unknown,
}

/// What the reads so far have shown of one write.
pub(super) struct ProvisioningWatch {
    verb: Verb,
    creates: bool,
    /// The ETag from before the write, unless it is unknown or this write does not change it.
    old_etag: Option<String>,
    /// Network's ETag changes again when the write ends, so this one never belongs to its result.
    interim_etag: Option<String>,
    /// When a read last showed the write running.
    ran_at: Option<Duration>,
}

fn is_compute(id: &ResourceId) -> bool {
    id.resource_type().is_some_and(ResourceType::is_compute)
}

impl ProvisioningWatch {
    /// `state` and `etag` are from the reply that accepted the write.
    pub fn new(
        id: &ResourceId,
        verb: Verb,
        precondition: &Precondition,
        state: Option<ProvisioningState>,
        etag: Option<String>,
    ) -> Self {
        let old_etag = precondition.etag().map(str::to_owned);
        let changes_nothing = state == Some(ProvisioningState::Succeeded) && etag == old_etag;
        Self {
            verb,
            creates: *precondition == Precondition::Absent,
            old_etag: old_etag.filter(|_| !changes_nothing),
            interim_etag: etag.filter(|_| state.is_some_and(ProvisioningState::is_busy) && !is_compute(id)),
            ran_at: None,
        }
    }

    /// Reads the resource until it shows how the write ended. `reason` is why the operation cannot be read.
    pub async fn wait(mut self, sender: &Sender, id: &ResourceId, reason: &ArmError) -> Result<(), ArmError> {
        // These errors carry no status, because the status of a read would look like a refusal of the write.
        let reason = reason.without_request_id();
        let error = |kind, what: &str| {
            ArmError::new(kind, format!("{what}, and the operation cannot be read ({reason})"))
        };
        let (url, started, mut failures) = (sender.url(id, &[])?, Instant::now(), 0);
        loop {
            let (mut retry_after, elapsed) = (Duration::ZERO, started.elapsed());
            let outcome = match sender.send_get(id, Verb::Get, url.clone()).await {
                Ok(reply) => {
                    failures = 0;
                    let (state, etag) = reply.state_and_etag();
                    self.observe(
                        Some((state.unwrap_or(ProvisioningState::Succeeded), etag.as_deref())),
                        elapsed,
                    )
                }
                Err(read) if matches!(read.kind, ErrorKind::NotFound | ErrorKind::ScopeNotFound) => {
                    self.observe(None, elapsed)
                }
                Err(read)
                    if read.status == Some(403)
                        || read.kind == ErrorKind::Refused
                        || failures == READ_FAILURES_TOLERATED =>
                {
                    let unknown = error(ErrorKind::Unavailable, &format!("the resource answers {read}"));
                    return Err(ArmError { retry_after: read.retry_after, ..unknown });
                }
                Err(read) => {
                    (retry_after, failures) = (read.retry_after.unwrap_or_default(), failures + 1);
                    None
                }
            };
            return match outcome {
                Some(WriteOutcome::Succeeded) => Ok(()),
                // `Refused` makes the caller look for the part of the batch that is at fault.
                Some(WriteOutcome::Failed) => {
                    Err(error(ErrorKind::Refused, "the write ended in state Failed"))
                }
                Some(WriteOutcome::Gone) => Err(error(ErrorKind::Conflict, "the resource has gone")),
                Some(WriteOutcome::Unknown) => Err(error(ErrorKind::Unavailable, "the write does not show")),
                None => {
                    sleep(read_interval(id, elapsed).max(retry_after).max(sender.options.min_poll_interval))
                        .await;
                    continue;
                }
            };
        }
    }

    /// Records one read, which is `None` if the resource does not exist. Returns `None` while the write has
    /// no outcome yet.
    fn observe(
        &mut self,
        read: Option<(ProvisioningState, Option<&str>)>,
        elapsed: Duration,
    ) -> Option<WriteOutcome> {
        let outcome = match read {
            None if self.verb == Verb::Delete => Some(WriteOutcome::Succeeded),
            None => (!self.creates).then_some(WriteOutcome::Gone),
            Some((state, etag)) if state.is_busy() => {
                self.old_etag.take_if(|old| Some(old.as_str()) == etag);
                self.ran_at = Some(elapsed);
                None
            }
            Some((_, etag)) if !self.is_after_write(etag, elapsed) => None,
            Some((ProvisioningState::Failed, _)) => Some(WriteOutcome::Failed),
            Some(_) => (self.verb != Verb::Delete).then_some(WriteOutcome::Succeeded),
        };
        outcome.or((elapsed >= self.ran_at.unwrap_or_default() + MAX_LAG).then_some(WriteOutcome::Unknown))
    }

    fn is_after_write(&self, etag: Option<&str>, elapsed: Duration) -> bool {
        if etag.is_some() && etag == self.interim_etag.as_deref() {
            return false;
        }
        match etag.zip(self.old_etag.as_deref()) {
            Some((etag, old)) => etag != old,
            None => self.creates || self.ran_at.is_some() || elapsed >= USUAL_LAG,
        }
    }
}

/// Compute allows each resource 36 reads, and 12 more a minute.
fn read_interval(id: &ResourceId, elapsed: Duration) -> Duration {
    (elapsed / 4).clamp(Duration::from_secs(if is_compute(id) { 2 } else { 1 }), MAX_READ_INTERVAL)
}

#[cfg(test)]
mod tests {
    use super::{
        ProvisioningState::{Deleting, Failed, Succeeded, Updating},
        *,
    };

    type Read = Option<(ProvisioningState, Option<&'static str>)>;

    fn shows(state: ProvisioningState, etag: &'static str) -> Read {
        Some((state, Some(etag)))
    }

    /// The outcome and how many reads it took, at one a second. The last read repeats for ever.
    fn follow(verb: Verb, precondition: &Precondition, reply: Read, reads: &[Read]) -> (WriteOutcome, usize) {
        let (state, etag) =
            (reply.map(|(state, _)| state), reply.and_then(|(_, etag)| Some(etag?.to_owned())));
        let id = ResourceType::LoadBalancer.id("s", "g", "n");
        let mut write = ProvisioningWatch::new(&id, verb, precondition, state, etag);
        let observe = |number: usize| {
            let read = reads[number.min(reads.len() - 1)];
            Some((write.observe(read, Duration::from_secs(number as u64))?, number + 1))
        };
        (0..100).find_map(observe).unwrap()
    }

    fn old() -> Precondition {
        Precondition::Unchanged(Some("old".into()))
    }

    #[test]
    fn an_update_is_not_judged_by_a_read_that_lags() {
        let put = |reads: &[Read]| follow(Verb::Put, &old(), shows(Updating, "interim"), reads);
        let (running, lagging) = (shows(Updating, "interim"), shows(Succeeded, "old"));
        assert_eq!(put(&[lagging, running, lagging, shows(Succeeded, "new")]), (WriteOutcome::Succeeded, 4));
        assert_eq!(put(&[shows(Failed, "old"), shows(Succeeded, "new")]), (WriteOutcome::Succeeded, 2));
        assert_eq!(put(&[shows(Succeeded, "interim"), shows(Failed, "new")]), (WriteOutcome::Failed, 2));
        assert_eq!(put(&[lagging]), (WriteOutcome::Unknown, 31));
        assert_eq!(put(&[running, None]), (WriteOutcome::Gone, 2));
    }

    #[test]
    fn a_creation_waits_for_the_resource_and_a_deletion_for_its_absence() {
        let create = |reads: &[Read]| follow(Verb::Put, &Precondition::Absent, None, reads);
        assert_eq!(create(&[None, shows(Succeeded, "new")]), (WriteOutcome::Succeeded, 2));
        assert_eq!(create(&[None]), (WriteOutcome::Unknown, 31));
        let delete = |reads: &[Read]| follow(Verb::Delete, &old(), None, reads);
        assert_eq!(
            delete(&[shows(Failed, "old"), shows(Deleting, "new"), None]),
            (WriteOutcome::Succeeded, 3)
        );
        assert_eq!(delete(&[shows(Deleting, "new"), shows(Failed, "newer")]), (WriteOutcome::Failed, 2));
        assert_eq!(delete(&[shows(Succeeded, "new")]), (WriteOutcome::Unknown, 31));
    }

    #[test]
    fn without_an_etag_that_changes_the_write_must_be_seen_running_or_be_given_time() {
        let post = |reads: &[Read]| follow(Verb::Post, &Precondition::Unchanged(None), None, reads);
        assert_eq!(post(&[Some((Updating, None)), Some((Succeeded, None))]), (WriteOutcome::Succeeded, 2));
        assert_eq!(post(&[shows(Succeeded, "any")]), (WriteOutcome::Succeeded, 11));
        let unchanged = shows(Succeeded, "old");
        assert_eq!(follow(Verb::Put, &old(), unchanged, &[unchanged]), (WriteOutcome::Succeeded, 11));
        assert_eq!(
            follow(Verb::Put, &old(), None, &[shows(Updating, "old"), unchanged]),
            (WriteOutcome::Succeeded, 2)
        );
    }

    #[test]
    fn the_reads_of_an_instance_stay_within_half_its_bucket() {
        let (id, mut elapsed) = (ResourceType::ScaleSet.id("s", "g", "n"), Duration::ZERO);
        for reads in 1..200 {
            assert!(reads <= 18 + 12 * (elapsed.as_secs() / 60), "{reads} reads in {elapsed:?}");
            elapsed += read_interval(&id, elapsed);
        }
    }
}
