//! One call to ARM: the waits and checks before it, and what is learnt from its reply.

use std::{future::ready, sync::Arc, time::Duration};

use azure_core::http::{Context, PipelineSendOptions, Request, headers::Headers};
use tokio::time::{Instant, sleep, timeout};

use super::{
    ArmClient, ArmError, ErrorKind, ResourceId, client::Shared, hold::hold_at_most, pace::Turn, reply::Reply,
};
use crate::process::describe;

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A call that would queue for longer is given back, for its caller to decide again on fresh facts.
pub(super) const MAX_QUEUE_TIME: Duration = Duration::from_secs(60);
/// After this the scale set's next write goes ahead, so that one hung instance does not stop the others.
const SLOW_WRITE: Duration = Duration::from_secs(10);
/// Without it, a whole queue of writes would be refused while the scale set takes someone else's.
const PAUSE_AFTER_CONFLICT: Duration = Duration::from_millis(500);

/// Told of every request that was sent.
pub type Observer = Arc<dyn Fn(&Call<'_>) + Send + Sync>;

/// One finished request.
pub struct Call<'a> {
    pub id: &'a ResourceId,
    /// `get`, `list`, `create_or_update`, `delete`, `post` or `poll`.
    pub verb: &'static str,
    pub elapsed: Duration,
    pub headers: Option<&'a Headers>,
    pub error: Option<&'a ArmError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Verb {
    Get,
    List,
    Poll,
    Put,
    Delete,
    Post,
}

impl Verb {
    fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Poll => "poll",
            Self::Put => "create_or_update",
            Self::Delete => "delete",
            Self::Post => "post",
        }
    }

    pub fn is_write(self) -> bool {
        matches!(self, Self::Put | Self::Delete | Self::Post)
    }
}

impl ArmClient {
    pub(super) async fn send(
        &self,
        id: &ResourceId,
        verb: Verb,
        request: Request,
    ) -> Result<Reply, ArmError> {
        self.send_for_any_status(id, verb, request).await?.successful(id)
    }

    /// Fails only if there is no reply.
    pub(super) async fn send_for_any_status(
        &self,
        id: &ResourceId,
        verb: Verb,
        request: Request,
    ) -> Result<Reply, ArmError> {
        self.send_after(ready(Ok(())), id, verb, request).await
    }

    /// Sends the request if `check` passes. It runs once the waits for quotas, which can be long, are over.
    pub(super) async fn send_after(
        &self,
        check: impl Future<Output = Result<(), ArmError>>,
        id: &ResourceId,
        verb: Verb,
        request: Request,
    ) -> Result<Reply, ArmError> {
        let Shared { throttle, pace, network_quota, scale_sets, .. } = &*self.0;
        let deadline = Instant::now() + MAX_QUEUE_TIME;
        throttle.check(id, verb)?;
        let write_lock = if verb.is_write() { scale_sets.lock_writes(id, deadline).await? } else { None };
        network_quota.take(id, verb, deadline).await?;
        let turn = pace.take_turn(id, verb, Instant::now());
        if !turn.wait.is_zero() {
            sleep(turn.wait).await;
        }
        check.await?;
        let has_lock = write_lock.is_some();
        let call = async {
            let reply = self.send_now(id, verb, request, &turn).await?;
            if has_lock && reply.status == 409 && reply.error(id, Some(409)).has_code("Conflict") {
                sleep(PAUSE_AFTER_CONFLICT).await;
            }
            Ok(reply)
        };
        // Boxed, or the future of every caller would hold several copies of it.
        hold_at_most(write_lock, SLOW_WRITE, Box::pin(call)).await
    }

    async fn send_now(
        &self,
        id: &ResourceId,
        verb: Verb,
        mut request: Request,
        turn: &Turn,
    ) -> Result<Reply, ArmError> {
        let Shared { options, throttle, pace, slots, .. } = &*self.0;
        let _slot = slots.acquire().await;
        throttle.check(id, verb)?;
        if verb.is_write() && options.may_write.as_ref().is_some_and(|may_write| !may_write()) {
            return Err(ArmError::new(ErrorKind::Unavailable, "this process is no longer the leader"));
        }
        let started = Instant::now();
        let reply = self.exchange(&mut request).await;
        let error = reply.as_ref().map_or_else(|error| Some(error.clone()), |reply| reply.refusal(id));
        if let Ok(reply) = &reply {
            pace.report(turn, started, |name| reply.header(name));
            let policies = reply.header("x-ms-ratelimit-remaining-resource");
            error.iter().for_each(|error| throttle.note(id, verb, error, policies));
        }
        let (elapsed, status) = (started.elapsed(), reply.as_ref().ok().map(|reply| reply.status));
        tracing::debug!(verb = verb.name(), id = id.as_str(), status, ?elapsed, "Azure call");
        if let Some(observer) = &options.observer {
            let headers = reply.as_ref().ok().map(|reply| &reply.headers);
            observer(&Call { id, verb: verb.name(), elapsed, headers, error: error.as_ref() });
        }
        reply
    }

    async fn exchange(&self, request: &mut Request) -> Result<Reply, ArmError> {
        let options = PipelineSendOptions { skip_checks: true, ..Default::default() };
        let response =
            timeout(CALL_TIMEOUT, self.0.options.pipeline.send(&Context::new(), request, Some(options)))
                .await
                .map_err(|_| ArmError::new(ErrorKind::Unavailable, "Azure did not answer in 60 seconds"))?
                .map_err(|error| transport_error(&error))?;
        let (status, headers, body) = response.deconstruct();
        Ok(Reply { status: status.into(), bytes: body.into(), headers })
    }
}

fn transport_error(error: &azure_core::Error) -> ArmError {
    let kind = match error.kind() {
        azure_core::error::ErrorKind::Credential => ErrorKind::Denied,
        _ => ErrorKind::Unavailable,
    };
    ArmError::new(kind, describe(error))
}
