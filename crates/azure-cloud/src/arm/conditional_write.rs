//! Conditional writes that still work if Azure refuses the condition's header.
//!
//! ARM's contract has `If-None-Match` on a create and `If-Match` on a DELETE or a subnet, but Network is
//! not known to take them, and neither is the code with which it would refuse them. So a refusal that
//! may be about the header is put to the test: a read checks the condition, and the write goes without it.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use azure_core::http::Request;
use tokio::time::Instant;

use super::{
    ArmClient, ArmError, ErrorKind, Precondition, ResourceId, ResourceType, call::Verb, reply::Reply,
};

/// Azure can change, and a passing fault can look like a refused header, so no finding lasts.
const REMEMBER_FOR: Duration = Duration::from_secs(30 * 60);
/// A 412 may be true while a read that lags says otherwise. It must last this long to be doubted.
const READ_LAG: Duration = Duration::from_secs(10);
/// Documented refusals of what a write says.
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
enum Finding {
    HeaderAccepted(Option<ResourceType>, Verb),
    HeaderRefused(Option<ResourceType>, Verb),
    /// This resource got this code without the header too.
    ContentRefused(ResourceId, String),
    /// This condition, with its ETag if it has one, got a 412.
    ConditionFailed(ResourceId, Option<String>),
}

/// What replies have shown, and since when.
#[derive(Debug, Default)]
pub(super) struct HeaderSupport(Mutex<HashMap<Finding, Instant>>);

impl HeaderSupport {
    fn age(&self, finding: &Finding, now: Instant) -> Option<Duration> {
        let findings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        findings.get(finding).map(|at| now - *at).filter(|age| *age < REMEMBER_FOR)
    }

    fn note(&self, finding: Finding, now: Instant) {
        let mut findings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if findings.len() == findings.capacity() {
            findings.retain(|_, at| now - *at < REMEMBER_FOR);
        }
        findings.insert(finding, now);
    }

    fn may_be_about_header(
        &self,
        (id, verb, precondition): (&ResourceId, Verb, &Precondition),
        error: &ArmError,
        now: Instant,
    ) -> bool {
        let is_known = |finding| self.age(&finding, now).is_some();
        if !matches!(error.status, Some(400 | 405 | 412 | 422 | 501))
            || error.kind == ErrorKind::Busy
            || error.has_any_code(&CONTENT_CODES)
            || is_known(Finding::HeaderAccepted(id.resource_type(), verb))
            || is_known(Finding::ContentRefused(id.clone(), error.code().to_owned()))
        {
            return false;
        }
        if error.kind != ErrorKind::Conflict {
            return true;
        }
        let failed = Finding::ConditionFailed(id.clone(), precondition.etag().map(str::to_owned));
        let age = self.age(&failed, now);
        if age.is_none() {
            self.note(failed, now);
        }
        age.is_some_and(|age| age >= READ_LAG)
    }
}

/// `If-Match` on any other PUT is known to work, and is never left out.
fn is_unconfirmed(id: &ResourceId, verb: Verb, precondition: &Precondition) -> bool {
    match precondition {
        Precondition::Absent => true,
        Precondition::Unchanged(None) => false,
        Precondition::Unchanged(Some(_)) => {
            verb == Verb::Delete || id.resource_type() == Some(ResourceType::VirtualNetwork)
        }
    }
}

impl ArmClient {
    /// Sends a write, which takes effect only if `precondition` holds. Returns its first reply.
    pub(super) async fn send_if(
        &self,
        id: &ResourceId,
        verb: Verb,
        request: Request,
        precondition: &Precondition,
    ) -> Result<Reply, ArmError> {
        let (support, mut conditional) = (&self.0.header_support, request.clone());
        precondition.add_to(&mut conditional);
        if !is_unconfirmed(id, verb, precondition) {
            return self.send(id, verb, conditional).await;
        }
        let refused = Finding::HeaderRefused(id.resource_type(), verb);
        if support.age(&refused, Instant::now()).is_some() {
            return self.read_then_send(id, verb, request, precondition).await;
        }
        let refusal = match self.send(id, verb, conditional).await {
            Ok(reply) => {
                support.note(Finding::HeaderAccepted(id.resource_type(), verb), Instant::now());
                return Ok(reply);
            }
            Err(error) if support.may_be_about_header((id, verb, precondition), &error, Instant::now()) => {
                error
            }
            Err(error) => return Err(error),
        };
        let outcome = self.read_then_send(id, verb, request, precondition).await;
        match &outcome {
            Ok(_) => {
                tracing::warn!(id = id.as_str(), %refusal, "Azure refuses the condition; reading first instead");
                support.note(refused, Instant::now());
            }
            Err(error) if error.code() == refusal.code() => {
                support.note(Finding::ContentRefused(id.clone(), error.code().to_owned()), Instant::now());
            }
            Err(_) => {}
        }
        outcome
    }

    async fn read_then_send(
        &self,
        id: &ResourceId,
        verb: Verb,
        request: Request,
        precondition: &Precondition,
    ) -> Result<Reply, ArmError> {
        self.send_after(Box::pin(self.confirm(id, precondition)), id, verb, request).await?.successful(id)
    }

    /// Checks the condition by a read, and fails as the write would have.
    async fn confirm(&self, id: &ResourceId, precondition: &Precondition) -> Result<(), ArmError> {
        match self.get(id, &[]).await? {
            read if Precondition::of(read.as_ref()) == *precondition => Ok(()),
            Some(_) => Err(ArmError::new(ErrorKind::Conflict, "it has changed since it was read")),
            None => Err(ArmError::new(ErrorKind::NotFound, "it has gone since it was read")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_412_is_doubted_only_once_the_same_condition_has_failed_for_longer_than_reads_lag() {
        let (support, now) = (HeaderSupport::default(), Instant::now());
        let id = ResourceType::PublicIp.id("s", "g", "n");
        let error = ArmError::from_body(Some(412), &json!({"error": {"code": "PreconditionFailed"}}));
        let is_doubted = |etag: &str, seconds| {
            let write = (&id, Verb::Delete, &Precondition::Unchanged(Some(etag.into())));
            support.may_be_about_header(write, &error, now + Duration::from_secs(seconds))
        };
        let doubts = [("1", 0), ("1", 9), ("2", 10), ("1", 10)].map(|(etag, at)| is_doubted(etag, at));
        assert_eq!(doubts, [false, false, false, true]);

        support.note(Finding::HeaderAccepted(id.resource_type(), Verb::Delete), now);
        assert!(!is_doubted("1", 20));
    }
}
