//! PUT and DELETE: preconditions, admission, and the start of an operation.

use serde_json::{Value, json};

use super::operations::{Action, Operation};
use super::refusal::{Outcome, require};
use super::router::unsupported;
use super::store::State;
use super::{Azure, Id, Kind, LOCATION, Refusal, Request, Response, shape};
use crate::json::Json;

impl Azure {
    pub(super) fn put(
        &mut self,
        id: &Id,
        kind: Kind,
        request: &Request,
        failure: Option<Refusal>,
    ) -> Outcome<Response> {
        let body = self.parse_body(request)?;
        let holder = self.holder_for_write(id, kind)?;
        let existed = self.store.find(id).is_some();
        self.check_instance_is_active(id)?;
        self.check_scale_set_is_accepting(id, kind)?;
        self.check_preconditions(id, &holder, request)?;
        self.check_not_busy(&holder, kind)?;
        let staleness = self.draw_staleness(&holder);
        let touched = self.accept(id, kind, &holder, body)?;
        self.store.set_state(&holder, State::Updating);

        let mut reply = self.render(id).unwrap_or_default();
        if kind == Kind::LoadBalancer {
            // Azure's reply usually claims this while the operation is still running.
            reply["properties"]["provisioningState"] = json!("Succeeded");
        }
        let mut response = Response::new(if existed { 200 } else { 201 }, reply);
        if kind == Kind::Instance {
            response.delay = self.occupy_scale_set(id);
        }
        Ok(self.begin(
            &holder,
            Operation { kind, action: Action::Put { touched }, failure, staleness },
            response,
        ))
    }

    pub(super) fn delete(
        &mut self,
        id: &Id,
        kind: Kind,
        request: &Request,
        failure: Option<Refusal>,
    ) -> Outcome<Response> {
        if kind.is_compute() || matches!(kind, Kind::InstanceNic | Kind::InstancePublicIp) {
            return Err(unsupported(request));
        }
        if self.store.find(id).is_none() {
            return Ok(Response::new(204, Value::Null));
        }
        let holder = self.holder_for_write(id, kind)?;
        self.check_not_busy(&holder, kind)?;
        self.check_deletable(id)?;
        let staleness = self.draw_staleness(&holder);
        self.store.set_state(&holder, if holder == *id { State::Deleting } else { State::Updating });
        let operation = Operation { kind, action: Action::Delete(id.clone()), failure, staleness };
        Ok(self.begin(&holder, operation, Response::new(202, Value::Null)))
    }

    /// Writes as somebody else would: checked like any PUT, but done at once and not logged.
    pub fn provision(&mut self, id: &Id, mut body: Value) -> Result<(), Refusal> {
        let kind = id.kind().ok_or_else(|| self.not_found(id))?;
        self.require_group(id.resource_group())?;
        if !kind.is_embedded() {
            body.fill(json!({"location": LOCATION}));
        }
        let holder = self.holder_for_write(id, kind)?;
        self.check_not_busy(&holder, kind)?;
        self.accept(id, kind, &holder, body)?;
        self.lag.catch_up(&holder);
        self.complete_put(&holder);
        Ok(())
    }

    /// Somebody else's read-modify-write.
    pub fn edit(&mut self, id: &Id, change: impl FnOnce(&mut Value)) -> Result<(), Refusal> {
        let mut body = self.render(id).ok_or_else(|| self.not_found(id))?;
        change(&mut body);
        self.provision(id, body)
    }

    /// Somebody else's DELETE.
    pub fn remove(&mut self, id: &Id) -> Result<(), Refusal> {
        self.check_deletable(id)?;
        self.lag.catch_up(&id.root());
        self.complete_delete(id);
        Ok(())
    }

    pub(super) fn parse_body(&self, request: &Request) -> Outcome<Value> {
        if request.body.len() > self.settings.limits.request_bytes {
            return Err(Refusal::new(
                413,
                "RequestContentTooLarge",
                "The request content size exceeds the maximum size of 4 MB.",
            ));
        }
        let body = serde_json::from_slice(&request.body).ok().filter(Value::is_object);
        body.ok_or_else(|| {
            Refusal::invalid(
                "InvalidRequestContent",
                "The request content was invalid and could not be deserialized.",
            )
        })
    }

    /// The record that a write to `id` changes, in the spelling that it was created with.
    fn holder_for_write(&self, id: &Id, kind: Kind) -> Outcome<Id> {
        let root = id.root();
        if root != *id && self.store.record(&root).is_none() {
            return Err(self.not_found(id));
        }
        let holder = if kind.is_embedded() { &root } else { id };
        Ok(self.store.holder(holder).map_or(holder, |(stored, _)| stored).clone())
    }

    fn check_preconditions(&self, id: &Id, holder: &Id, request: &Request) -> Outcome {
        let failed = |message: String| Refusal::new(412, "PreconditionFailed", message);
        // Network is not known to check this, or any precondition of a DELETE.
        let is_compute = holder.kind().is_some_and(Kind::is_compute);
        if is_compute && request.header("if-none-match") == Some("*") && self.store.find(id).is_some() {
            return Err(failed(format!("Resource {id} already exists.")));
        }
        let Some(given) = request.header("if-match") else { return Ok(()) };
        let Some(record) = self.store.record(holder) else {
            return Err(failed(format!("Resource {id} does not exist.")));
        };
        let etag = record.etag();
        if given == "*" || given == etag {
            return Ok(());
        }
        let mismatch =
            format!("Etag provided in if-match header {given} does not match etag {etag} of resource");
        Err(if record.kind.is_compute() {
            failed(format!("{mismatch}."))
        } else {
            failed("Precondition failed.".into()).with_detail(
                "PreconditionFailedEtagMismatch",
                format!("{mismatch} {holder} in NRP data store."),
            )
        })
    }

    /// Checks a document and stores it. Returns the resources whose ETags moved with it.
    fn accept(&mut self, id: &Id, kind: Kind, holder: &Id, body: Value) -> Outcome<Vec<Id>> {
        let previous = self.store.find(holder).cloned().unwrap_or_default();
        let mut document = if kind.is_embedded() {
            self.admit_child(
                &holder.child(kind.arm_type().rsplit('/').next().unwrap_or_default(), id.name()),
                kind,
                body,
                &previous,
            )?
        } else {
            self.admit_whole(holder, kind, body, &previous)?
        };
        let holder_kind = holder.kind().unwrap_or(kind);
        self.check_references(holder, holder_kind, &document)?;
        if previous.is_null() && !kind.is_compute() {
            document["properties"]["resourceGuid"] = json!(self.next_guid());
        }
        self.overtake(holder);
        let touched = self.store.put(holder, holder_kind, document);
        self.release_nics_from_missing_pools(holder);
        Ok(touched.into_iter().collect())
    }

    fn admit_whole(&self, id: &Id, kind: Kind, mut body: Value, previous: &Value) -> Outcome<Value> {
        shape::adopt(id, &mut body)?;
        shape::check_tags(&body, self.settings.limits.tags)?;
        let location = body.text("/location").replace(' ', "").to_lowercase();
        require!(
            !location.is_empty() || kind == Kind::Instance,
            "LocationRequired",
            "The location property is required for this definition."
        );
        require!(
            location.is_empty() || location == LOCATION,
            "LocationNotAvailableForResourceType",
            "The provided location '{location}' is not available."
        );
        body["location"] = json!(LOCATION);
        if kind.is_compute() {
            body = self.admit_compute(id, kind, body, previous)?;
        } else {
            if previous.has("/properties/resourceGuid") {
                body["properties"]["resourceGuid"] = previous["properties"]["resourceGuid"].clone();
            }
            self.admit_network(id, kind, &mut body, previous)?;
        }
        // An instance takes its tags from its scale set.
        if kind != Kind::Instance {
            self.settings.tag_policy.apply(&mut body);
        }
        Ok(body)
    }
}
