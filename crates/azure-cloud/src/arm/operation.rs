//! Following a long-running operation to its end.

use std::time::Duration;

use azure_core::http::{Method, Url};
use tokio::time::{sleep, timeout};

use super::{
    ArmClient, ArmError, ErrorKind, Precondition, ResourceId, call::Verb, provisioning::Provisioning,
    reply::Reply,
};
use crate::backoff::Backoff;

/// Past this the outcome counts as unknown, and the caller reads the resource instead.
const OPERATION_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Only the operation says why a write failed, so it is not given up for a brief outage.
const POLL_FAILURES_TOLERATED: u32 = 4;

struct Operation {
    url: Url,
    /// `Azure-AsyncOperation` gives a status in its body. `Location` answers 202 until it has the result.
    reports_status: bool,
    first_wait: Option<Duration>,
}

/// Why an operation cannot be followed. It says nothing of the write, which was accepted.
struct Lost(ArmError);

impl ArmClient {
    /// Waits for the operation that `accepted` started, if it started one.
    pub(super) async fn finish(
        &self,
        id: &ResourceId,
        verb: Verb,
        precondition: &Precondition,
        accepted: Reply,
    ) -> Result<(), ArmError> {
        let (state, etag) = accepted.state_and_etag();
        // The first reply's body may say Succeeded while the operation runs: a link counts for more.
        let operation = match (accepted.header("azure-asyncoperation"), accepted.header("location")) {
            (Some(link), _) => self.operation(link, true, &accepted),
            (None, Some(link)) if accepted.status == 202 => self.operation(link, false, &accepted),
            _ if accepted.status == 202 || state.is_some_and(|state| state.is_busy()) => {
                Err(Lost(ArmError::malformed("it has no link to the operation")))
            }
            _ => return Ok(()),
        };
        // It echoes the whole resource.
        drop(accepted);
        let follow = async {
            let Lost(reason) = match operation {
                Ok(operation) => match self.poll(id, operation).await {
                    Ok(outcome) => return outcome,
                    Err(lost) => lost,
                },
                Err(lost) => lost,
            };
            tracing::debug!(id = id.as_str(), %reason, "cannot follow the operation; reading the resource");
            self.await_provisioning(id, Provisioning::new(id, verb, precondition, state, etag), &reason).await
        };
        timeout(OPERATION_TIMEOUT, follow).await.map_err(|_| {
            ArmError::new(ErrorKind::Unavailable, "the operation did not finish in 30 minutes")
        })?
    }

    fn operation(&self, link: &str, reports_status: bool, accepted: &Reply) -> Result<Operation, Lost> {
        let url = self.own_url(link).map_err(Lost)?;
        Ok(Operation { url, reports_status, first_wait: accepted.retry_after() })
    }

    /// The inner result is the write's.
    async fn poll(&self, id: &ResourceId, operation: Operation) -> Result<Result<(), ArmError>, Lost> {
        let Operation { url, reports_status, first_wait } = operation;
        let mut pace = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));
        let (mut asked_wait, mut failures) = (first_wait, 0);
        loop {
            let wait = asked_wait.filter(|wait| !wait.is_zero()).unwrap_or_else(|| pace.fail());
            sleep(wait.max(self.min_poll_gap())).await;
            let reply = match self.send(id, Verb::Poll, self.request(Method::Get, url.clone())).await {
                Ok(reply) => reply,
                // A `Location` URL answers with the operation's own error.
                Err(error)
                    if !reports_status
                        && matches!(
                            error.kind,
                            ErrorKind::Refused | ErrorKind::Conflict | ErrorKind::Busy
                        ) =>
                {
                    return Ok(Err(ArmError { status: None, ..error }));
                }
                Err(error)
                    if matches!(error.status, Some(403 | 404 | 410))
                        || failures == POLL_FAILURES_TOLERATED =>
                {
                    return Err(Lost(error));
                }
                Err(error) => {
                    (asked_wait, failures) = (error.retry_after, failures + 1);
                    continue;
                }
            };
            (asked_wait, failures) = (reply.retry_after(), 0);
            if !reports_status {
                if reply.status == 202 {
                    continue;
                }
                return Ok(Ok(()));
            }
            match reply.body()["status"].as_str().unwrap_or_default().to_ascii_lowercase().as_str() {
                "succeeded" => return Ok(Ok(())),
                "failed" => return Ok(Err(reply.error(id, None))),
                "canceled" => {
                    return Ok(Err(ArmError { kind: ErrorKind::Conflict, ..reply.error(id, None) }));
                }
                _ => {}
            }
        }
    }
}
