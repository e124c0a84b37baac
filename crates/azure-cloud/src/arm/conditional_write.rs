//! Conditional writes that still work if Azure refuses the condition's header.
//!
//! ARM's contract has `If-None-Match` on a create, and `If-Match` on a DELETE or a subnet. It is not known
//! whether Network accepts these, or with which code it would refuse them. So when a refusal may be about the
//! header, a read checks the condition and the write is sent again without the header.
//!
//! | First reply | Reply without the header | Remembered for half an hour |
//! |---|---|---|
//! | Success | Not sent | The header works for this type and verb |
//! | A code in `CONTENT_CODES` | Not sent | Nothing |
//! | Any other 400 | Success | The header is refused, so later writes read first |
//! | Any other 400 | The same code | The content is at fault, so it is not sent twice again |

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use azure_core::http::Request;
use tokio::time::Instant;

use super::{
    ArmError, ErrorKind, Precondition, ResourceId, ResourceType, reply::Reply, sender::Sender, verb::Verb,
};

/// Azure can change, and a transient fault can look like a refused header, so every observation expires.
const REMEMBER_FOR: Duration = Duration::from_secs(30 * 60);
/// A 412 may be right while a lagging read says otherwise, so it is doubted only after it has lasted this
/// long.
const READ_LAG: Duration = Duration::from_secs(10);
/// Documented codes with which Azure refuses the content of a write.
const CONTENT_CODES: [&str; 11] = [
    "DnsRecordInUse",
    "InvalidResourceReference",
    "PrivateIPAddressIsAllocated",
    "PrivateIPAddressNotInSubnet",
    "PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer",
    "PublicIPAddressCannotBeDeleted",
    "PublicIPCountLimitReached",
    "PublicIPReferencedByMultipleIPConfigs",
    "RouteConflict",
    "RulesUseSameBackendPortProtocolAndPool",
    "SubnetIsFull",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Observation {
    HeaderAccepted(Option<ResourceType>, Verb),
    HeaderRefused(Option<ResourceType>, Verb),
    /// This resource got this code without the header too.
    ContentRefused(ResourceId, String),
    /// This condition, with its ETag if it has one, got a 412.
    ConditionFailed(ResourceId, Option<String>),
}

/// Sends conditional writes, and remembers what each reply has shown about the headers, and when.
#[derive(Debug, Default)]
pub(super) struct ConditionalWriter(Mutex<HashMap<Observation, Instant>>);

impl ConditionalWriter {
    /// Sends a write, which takes effect only if `precondition` holds. Returns its first reply.
    pub async fn send(
        &self,
        sender: &Sender,
        id: &ResourceId,
        verb: Verb,
        request: Request,
        precondition: &Precondition,
    ) -> Result<Reply, ArmError> {
        let mut conditional = request.clone();
        precondition.add_to(&mut conditional);
        if !header_may_be_unsupported(id, verb, precondition) {
            return sender.send(id, verb, conditional).await;
        }
        let refused = Observation::HeaderRefused(id.resource_type(), verb);
        if self.age(&refused, Instant::now()).is_some() {
            return read_then_send(sender, id, verb, request, precondition).await;
        }
        let refusal = match sender.send(id, verb, conditional).await {
            Ok(reply) => {
                self.record(Observation::HeaderAccepted(id.resource_type(), verb), Instant::now());
                return Ok(reply);
            }
            Err(error) if self.may_be_about_header(id, verb, precondition, &error, Instant::now()) => error,
            Err(error) => return Err(error),
        };
        let outcome = read_then_send(sender, id, verb, request, precondition).await;
        match &outcome {
            Ok(_) => {
                tracing::warn!(id = id.as_str(), %refusal, "Azure refuses the condition; reading first instead");
                self.record(refused, Instant::now());
            }
            Err(error) if error.code() == refusal.code() => {
                self.record(Observation::ContentRefused(id.clone(), error.code().to_owned()), Instant::now());
            }
            Err(_) => {}
        }
        outcome
    }

    fn age(&self, observation: &Observation, now: Instant) -> Option<Duration> {
        let observations = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        observations.get(observation).map(|at| now - *at).filter(|age| *age < REMEMBER_FOR)
    }

    fn record(&self, observation: Observation, now: Instant) {
        let mut observations = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if observations.len() == observations.capacity() {
            observations.retain(|_, at| now - *at < REMEMBER_FOR);
        }
        observations.insert(observation, now);
    }

    fn may_be_about_header(
        &self,
        id: &ResourceId,
        verb: Verb,
        precondition: &Precondition,
        error: &ArmError,
        now: Instant,
    ) -> bool {
        let is_known = |observation| self.age(&observation, now).is_some();
        if !matches!(error.status, Some(400 | 405 | 412 | 422 | 501))
            || error.kind == ErrorKind::Busy
            || error.has_any_code(&CONTENT_CODES)
            || is_known(Observation::HeaderAccepted(id.resource_type(), verb))
            || is_known(Observation::ContentRefused(id.clone(), error.code().to_owned()))
        {
            return false;
        }
        if error.kind != ErrorKind::Conflict {
            return true;
        }
        let failed = Observation::ConditionFailed(id.clone(), precondition.etag().map(str::to_owned));
        let age = self.age(&failed, now);
        if age.is_none() {
            self.record(failed, now);
        }
        age.is_some_and(|age| age >= READ_LAG)
    }
}

/// `If-Match` on any other PUT is known to work, and is never left out.
fn header_may_be_unsupported(id: &ResourceId, verb: Verb, precondition: &Precondition) -> bool {
    match precondition {
        Precondition::Absent => true,
        Precondition::Unchanged(None) => false,
        Precondition::Unchanged(Some(_)) => {
            verb == Verb::Delete || id.resource_type() == Some(ResourceType::VirtualNetwork)
        }
    }
}

async fn read_then_send(
    sender: &Sender,
    id: &ResourceId,
    verb: Verb,
    request: Request,
    precondition: &Precondition,
) -> Result<Reply, ArmError> {
    sender
        .send_after(Box::pin(check_precondition(sender, id, precondition)), id, verb, request)
        .await?
        .successful(id)
}

/// Checks the condition by a read, and fails as the write would have.
async fn check_precondition(
    sender: &Sender,
    id: &ResourceId,
    precondition: &Precondition,
) -> Result<(), ArmError> {
    match sender.get(id, &[]).await? {
        read if Precondition::of(read.as_ref()) == *precondition => Ok(()),
        Some(_) => Err(ArmError::new(ErrorKind::Conflict, "it has changed since it was read")),
        None => Err(ArmError::new(ErrorKind::NotFound, "it has gone since it was read")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_412_is_doubted_only_once_the_same_condition_has_failed_for_longer_than_reads_lag() {
        let (writer, now) = (ConditionalWriter::default(), Instant::now());
        let id = ResourceType::PublicIp.id("s", "g", "n");
        let error = ArmError::from_body(Some(412), &json!({"error": {"code": "PreconditionFailed"}}));
        let is_doubted = |etag: &str, seconds| {
            let precondition = Precondition::Unchanged(Some(etag.into()));
            writer.may_be_about_header(
                &id,
                Verb::Delete,
                &precondition,
                &error,
                now + Duration::from_secs(seconds),
            )
        };
        let doubts = [("1", 0), ("1", 9), ("2", 10), ("1", 10)].map(|(etag, at)| is_doubted(etag, at));
        assert_eq!(doubts, [false, false, false, true]);

        writer.record(Observation::HeaderAccepted(id.resource_type(), Verb::Delete), now);
        assert!(!is_doubted("1", 20));
    }
}
