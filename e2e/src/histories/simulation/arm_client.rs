//! Turns the engine's reads and writes into calls of the simulator. It stands in for the product's ARM
//! client, whose timers would make a history take real time.

use std::collections::BTreeMap;
use std::time::Duration;

use azure_cloud::arm::{ArmError, ErrorKind, Precondition, Resource, ResourceId};
use azure_cloud::network::zones_of_region;
use cloud_controller_manager::load_balancer::engine::{self, WriteTask};
use cloud_controller_manager::load_balancer::snapshot::{Query, QueryResult};
use serde_json::Value;

use crate::json::Json;
use crate::simulator::{
    Azure, Id, Kind, LOCATION, Method, Request, Response, SUBSCRIPTION, with_newest_version,
};

/// Sends a scale set one instance update at a time, as the real client does: each waits for the first reply
/// to the one before.
#[derive(Default)]
pub struct InstanceQueue {
    waiting: Vec<WriteTask>,
    busy_until: BTreeMap<Id, Duration>,
}

impl InstanceQueue {
    /// Returns the write if it may be sent now, and otherwise keeps it.
    pub fn admit(&mut self, task: WriteTask, now: Duration) -> Option<WriteTask> {
        if self.turn_of(&task).is_none_or(|turn| turn <= now) {
            return Some(task);
        }
        self.waiting.push(task);
        None
    }

    pub fn sent(&mut self, task: &WriteTask, reply_at: Duration) {
        self.busy_until.extend(scale_set_of(task).map(|set| (set, reply_at)));
    }

    pub fn next_turn(&self) -> Option<Duration> {
        self.waiting.iter().filter_map(|task| self.turn_of(task)).min()
    }

    pub fn take_waiting(&mut self) -> Vec<WriteTask> {
        std::mem::take(&mut self.waiting)
    }

    fn turn_of(&self, task: &WriteTask) -> Option<Duration> {
        self.busy_until.get(&scale_set_of(task)?).copied()
    }
}

fn scale_set_of(task: &WriteTask) -> Option<Id> {
    Id::parse(task.write.id.as_str()).filter(|id| id.kind() == Some(Kind::Instance))?.parent()
}

fn request(method: Method, id: &ResourceId) -> Request {
    let mut request = Request::new(method, &with_newest_version(id.as_str()));
    if request.method == Method::GET && id.as_str().to_lowercase().contains("/virtualmachinescalesets/") {
        request.query.extend((!id.is_top_level()).then(|| ("$expand".into(), "instanceView".into())));
    }
    request
}

fn call(azure: &mut Azure, request: &Request) -> Result<Response, ArmError> {
    check_status(request, azure.call(request))
}

pub fn check_status(request: &Request, response: Response) -> Result<Response, ArmError> {
    if response.status < 300 {
        return Ok(response);
    }
    let retry_after = response.headers.get("retry-after").and_then(|seconds| seconds.parse().ok());
    let error =
        ArmError::from_body(Some(response.status), &response.body).about(&request.path.as_str().into());
    Err(ArmError { retry_after: retry_after.map(Duration::from_secs), ..error })
}

pub fn read(azure: &mut Azure, query: &Query) -> Result<QueryResult, ArmError> {
    match query {
        Query::Get(id) => Ok(QueryResult::Resources(get(azure, id)?.into_iter().collect())),
        Query::List(id) => {
            let (mut resources, mut next) = (Vec::new(), request(Method::GET, id));
            loop {
                let page = call(azure, &next)?.body;
                for item in page.items("/value") {
                    resources.push(Resource::from_json(item)?);
                }
                match page["nextLink"].as_str() {
                    Some(next_link) => next = Request::new(Method::GET, next_link),
                    None => return Ok(QueryResult::Resources(resources)),
                }
            }
        }
        Query::Zones => {
            let id = format!("/subscriptions/{SUBSCRIPTION}/providers/Microsoft.Compute").into();
            Ok(QueryResult::Zones(zones_of_region(&call(azure, &request(Method::GET, &id))?.body, LOCATION)))
        }
        Query::Namespace(_) => Ok(QueryResult::Labels(Default::default())),
    }
}

fn get(azure: &mut Azure, id: &ResourceId) -> Result<Option<Resource>, ArmError> {
    match call(azure, &request(Method::GET, id)) {
        Ok(response) => Resource::from_json(&response.body).map(Some),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Reads the resource that a write changes.
pub fn read_subject(azure: &mut Azure, task: &WriteTask) -> Result<Option<Resource>, ArmError> {
    match get(azure, &task.write.subject()) {
        Err(error) if error.kind == ErrorKind::ScopeNotFound => Ok(None),
        result => result,
    }
}

/// Checks the precondition with a read, for the writes on which Azure ignores it.
pub fn confirm(azure: &mut Azure, task: &WriteTask) -> Result<(), ArmError> {
    if task.must_confirm && Precondition::of(read_subject(azure, task)?.as_ref()) != task.precondition {
        return Err(ArmError::new(ErrorKind::Conflict, "it has changed since it was read"));
    }
    Ok(())
}

pub fn request_of(task: &WriteTask) -> Request {
    let id = &task.write.id;
    let request = match &task.request {
        engine::Request::Put(body) => request(Method::PUT, id).with_body(body),
        engine::Request::Delete if *id != task.write.subject() => return request(Method::DELETE, id),
        engine::Request::Delete => request(Method::DELETE, id),
        engine::Request::Post { resource, action, body } => {
            return request(Method::POST, &resource.join(action)).with_body(body);
        }
    };
    match &task.precondition {
        Precondition::Absent => request.with_header("if-none-match", "*"),
        Precondition::Unchanged(Some(etag)) => request.with_header("if-match", etag),
        Precondition::Unchanged(None) => request,
    }
}

/// How an operation ended, or `None` while it runs.
pub fn operation_outcome(status: &Value) -> Option<Result<(), ArmError>> {
    let error = || ArmError::from_body(None, status);
    match status.text("/status") {
        "Succeeded" => Some(Ok(())),
        "Failed" => Some(Err(error())),
        "Canceled" => Some(Err(ArmError { kind: ErrorKind::Conflict, ..error() })),
        _ => None,
    }
}
