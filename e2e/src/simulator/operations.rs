//! Long-running operations, and the passing of time that ends them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::lag::Staleness;
use super::refusal::{Outcome, require};
use super::store::State;
use super::{Azure, Id, Kind, LOCATION, Refusal, Request, Response};
use crate::json::Json;

pub enum Action {
    /// `touched` are the resources whose ETags move again when the write lands.
    Put {
        touched: Vec<Id>,
    },
    Delete(Id),
}

/// A write that has been accepted.
pub struct Operation {
    pub kind: Kind,
    pub action: Action,
    pub failure: Option<Refusal>,
    pub staleness: Staleness,
}

struct Running {
    name: String,
    operation: Operation,
    ends_at: Duration,
}

enum Status {
    InProgress,
    Succeeded,
    Failed(Refusal),
    Canceled(Refusal),
}

#[derive(Default)]
pub struct Operations {
    running: BTreeMap<Id, Running>,
    statuses: BTreeMap<String, Status>,
}

/// Stands for the signature in Azure's poll URLs, which a client must send back verbatim.
const SIGNATURE: &str = "c2ln+bmVk/==";

impl Azure {
    /// Moves the clock forward, ending operations in the order in which they are due.
    pub fn advance_to(&mut self, now: Duration) {
        while let Some((due, holder)) = self.next_due().filter(|(due, _)| *due <= now) {
            self.now = self.now.max(due);
            self.end(&holder);
            self.check_watched_flows();
        }
        self.now = self.now.max(now);
        self.lag.expire(self.now);
    }

    /// When the next operation ends, if any is running.
    pub fn next_completion(&self) -> Option<Duration> {
        self.next_due().map(|(due, _)| due)
    }

    /// How many writes have been accepted, whether or not the client heard so.
    pub fn operations_begun(&self) -> usize {
        self.operations.statuses.len()
    }

    /// Moves the clock until nothing is running and no read lags.
    pub fn settle(&mut self) {
        while let Some(due) = self.next_completion() {
            self.advance_to(due);
        }
        self.advance_to(self.lag.last_end().unwrap_or_default());
    }

    fn next_due(&self) -> Option<(Duration, Id)> {
        let (due, holder) =
            self.operations.running.iter().map(|(holder, running)| (running.ends_at, holder)).min()?;
        Some((due, holder.clone()))
    }

    pub(super) fn check_not_busy(&self, holder: &Id, kind: Kind) -> Outcome {
        let Some(running) = self.operations.running.get(holder) else { return Ok(()) };
        let overtakes =
            kind.is_compute() || (kind, running.operation.kind) == (Kind::LoadBalancer, Kind::BackendPool);
        if overtakes {
            return Ok(());
        }
        if running.operation.kind == Kind::RouteTable {
            let detail = format!(
                "Another operation is updating resource {holder}. The call can be retried in 11 seconds."
            );
            return Err(Refusal::new(429, "RetryableError", "A retryable error occurred.")
                .with_detail("RetryableErrorDueToAnotherOperation", detail));
        }
        let url = self.poll_url(holder, kind, "operations", &running.name);
        Err(Refusal::new(
            409,
            "AnotherOperationInProgress",
            format!(
                "Another operation on this or dependent resource is in progress. To retrieve status of the \
                 operation use uri: {url}."
            ),
        ))
    }

    /// Cancels the operation that a newly accepted write replaces.
    pub(super) fn overtake(&mut self, holder: &Id) {
        let Some(Running { name, operation, .. }) = self.operations.running.remove(holder) else { return };
        let reason = if operation.kind.is_compute() {
            Refusal::new(
                409,
                "OperationPreempted",
                "Operation execution has been preempted by a more recent operation.",
            )
        } else {
            Refusal::new(409, "Canceled", "Operation was canceled.").with_detail(
                "CanceledAndSupersededDueToAnotherOperation",
                format!("Operation {name} was canceled and superseded by another operation."),
            )
        };
        self.operations.statuses.insert(name, Status::Canceled(reason));
    }

    pub(super) fn begin(&mut self, holder: &Id, operation: Operation, mut response: Response) -> Response {
        self.overtake(holder);
        self.lag.catch_up(holder);
        let (name, kind) = (self.next_guid(), operation.kind);
        if matches!(operation.action, Action::Delete(_)) {
            response =
                response.with_header("location", self.poll_url(holder, kind, "operationResults", &name));
        }
        let url = self.poll_url(holder, kind, "operations", &name);
        let ends_at = self.now + self.settings.timings.of(kind);
        self.operations.statuses.insert(name.clone(), Status::InProgress);
        self.operations.running.insert(holder.clone(), Running { name, operation, ends_at });
        response.with_header("azure-asyncoperation", url).with_retry_after(self.settings.timings.poll_after)
    }

    fn end(&mut self, holder: &Id) {
        let Some(Running { name, operation, .. }) = self.operations.running.remove(holder) else { return };
        let status = match (operation.failure, operation.action) {
            (Some(failure), _) => {
                // No roll-back: the document goes on showing settings that never took effect.
                self.store.set_state(holder, State::Failed);
                Status::Failed(failure)
            }
            (None, _) if operation.kind == Kind::Instance && self.settings.broken_vm_extension => {
                self.complete_put(holder);
                self.store.set_state(holder, State::Failed);
                Status::Failed(Refusal::extension_failed())
            }
            (None, Action::Put { touched }) => {
                self.start_lag(holder, operation.staleness);
                self.complete_put(holder);
                touched.iter().for_each(|id| self.store.touch(id));
                Status::Succeeded
            }
            (None, Action::Delete(id)) => {
                self.start_lag(holder, operation.staleness);
                self.complete_delete(&id);
                Status::Succeeded
            }
        };
        self.operations.statuses.insert(name, status);
    }

    pub(super) fn complete_put(&mut self, id: &Id) {
        match id.kind() {
            Some(Kind::PublicIp) if !self.is_dynamic(id) => self.allocate_public_address(id),
            Some(Kind::PublicIp) => drop(self.dynamic_ips.insert(id.clone())),
            Some(Kind::PublicIpPrefix) => self.allocate_prefix(id),
            Some(Kind::Instance) => self.apply_instance_network(id),
            Some(Kind::ScaleSet) => self.apply_capacity(id),
            _ => {}
        }
        self.store.set_state(id, State::Succeeded);
        self.follow_attachments();
    }

    pub(super) fn complete_delete(&mut self, id: &Id) {
        let root = id.root();
        if root == *id {
            self.store.remove(id);
        } else {
            self.store.amend(&root, |parent| {
                for (_, children) in parent["properties"].as_object_mut().into_iter().flatten() {
                    children.retain_items("", |child| Id::at(child, "").as_ref() != Some(id));
                }
            });
            self.store.set_state(&root, State::Succeeded);
        }
        self.release_nics_from_missing_pools(&root);
        self.follow_attachments();
    }

    pub(super) fn poll(&self, name: &str, request: &Request) -> Outcome<Response> {
        Ok(match self.status(name, request)? {
            Status::InProgress => Response::new(200, json!({"status": "InProgress"}))
                .with_retry_after(self.settings.timings.poll_after),
            Status::Succeeded => Response::new(200, json!({"status": "Succeeded"})),
            Status::Failed(error) => {
                Response::new(200, json!({"status": "Failed", "error": error.to_json()}))
            }
            Status::Canceled(error) => {
                Response::new(200, json!({"status": "Canceled", "error": error.to_json()}))
            }
        })
    }

    pub(super) fn poll_location(&self, name: &str, request: &Request) -> Outcome<Response> {
        match self.status(name, request)? {
            Status::InProgress => {
                Ok(Response::new(202, Value::Null).with_retry_after(self.settings.timings.poll_after))
            }
            Status::Succeeded => Ok(Response::new(204, Value::Null)),
            Status::Failed(error) | Status::Canceled(error) => Err(error.clone()),
        }
    }

    fn status(&self, name: &str, request: &Request) -> Outcome<&Status> {
        require!(
            request.parameter("s") == Some(SIGNATURE),
            "InvalidOperationSignature",
            "The poll URL of operation {name} was altered."
        );
        self.operations
            .statuses
            .get(name)
            .ok_or_else(|| Refusal::new(404, "NotFound", format!("Operation {name} not found.")))
    }

    fn poll_url(&self, holder: &Id, kind: Kind, collection: &str, name: &str) -> String {
        let provider = if kind.is_compute() { "Microsoft.Compute" } else { "Microsoft.Network" };
        let signature: String = url::form_urlencoded::byte_serialize(SIGNATURE.as_bytes()).collect();
        let scope = format!("{}/subscriptions/{}", self.settings.origin, holder.subscription());
        let path = format!("providers/{provider}/locations/{LOCATION}/{collection}/{name}");
        format!("{}&s={signature}", super::with_newest_version(&format!("{scope}/{path}")))
    }
}
