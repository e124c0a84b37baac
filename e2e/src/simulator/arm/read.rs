//! GET of one resource, and paged lists.

use serde_json::{Value, json};

use super::version_checks::hide_newer_fields;
use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::{Azure, Id, Kind, Refusal, Request, Response};

impl Azure {
    pub(in crate::simulator) fn get(&self, id: &Id, request: &Request) -> ArmResult<Response> {
        let body = self.read(id, request).ok_or_else(|| self.unreadable(id))?;
        let etag = body.text("/etag").to_owned();
        Ok(Response::new(200, body).with_header("etag", etag))
    }

    pub(in crate::simulator) fn get_instance_view(&self, id: &Id) -> ArmResult<Response> {
        let view = self.instance_view(id).ok_or_else(|| self.unreadable(id))?;
        Ok(Response::new(200, view))
    }

    pub(in crate::simulator) fn list(&self, request: &Request) -> ArmResult<Response> {
        let pattern =
            Id::parse(&format!("{}/*", request.path)).ok_or_else(|| Refusal::not_simulated(request))?;
        let parent = pattern.parent();
        let kind = match parent.as_ref().and_then(Id::kind) {
            Some(Kind::ScaleSet) if pattern.is_in("networkInterfaces") => Kind::InstanceNic,
            Some(Kind::ScaleSet) if pattern.is_in("publicIPAddresses") => Kind::InstancePublicIp,
            _ => pattern.kind().ok_or_else(|| Refusal::not_simulated(request))?,
        };
        if parent.as_ref().is_some_and(|parent| self.store.find(parent).is_none()) {
            return Err(self.not_found(&pattern));
        }
        let mut ids = self.visible_ids(kind);
        ids.retain(|id| {
            id.resource_group().eq_ignore_ascii_case(pattern.resource_group())
                && parent.as_ref().is_none_or(|parent| parent.contains(id))
        });
        self.page(kind, ids, request)
    }

    pub(in crate::simulator) fn list_subscription(&self, request: &Request) -> ArmResult<Response> {
        let in_any_resource_group = request.path.replacen("/providers/", "/resourceGroups/*/providers/", 1);
        let pattern = Id::parse(&format!("{in_any_resource_group}/*"));
        let kind = pattern.and_then(|id| id.kind()).ok_or_else(|| Refusal::not_simulated(request))?;
        let mut response = self.page(kind, self.visible_ids(kind), request)?;
        for item in response.body.items_mut("/value") {
            if let Some(id) = Id::at(item, "").filter(|_| kind.is_compute()) {
                item["id"] = json!(id.with_upper_case_resource_group().as_str());
            }
        }
        Ok(response)
    }

    fn page(&self, kind: Kind, mut ids: Vec<Id>, request: &Request) -> ArmResult<Response> {
        let subscription = request.path.split('/').nth(2).unwrap_or_default();
        ids.retain(|id| id.subscription().eq_ignore_ascii_case(subscription));
        if kind == Kind::Vm {
            self.filter_vms(&mut ids, request)?;
        }
        // The token is the last id sent, so a change between pages skips nothing that stayed.
        if let Some(last) = request.parameter("$skiptoken").and_then(Id::parse) {
            ids.retain(|id| *id > last);
        }
        let is_first_of_several =
            request.parameter("$skiptoken").is_none() && ids.len() > self.settings.page_size;
        let size =
            if is_first_of_several && self.settings.empty_first_page { 0 } else { self.settings.page_size };
        let (page, rest) = ids.split_at(ids.len().min(size));
        let items: Vec<_> = page.iter().filter_map(|id| self.read(id, request)).collect();
        let mut body = json!({"value": items});
        if !rest.is_empty() {
            let mut query = request.query.clone();
            query.insert("$skiptoken".into(), page.last().map_or("start", Id::as_str).into());
            let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
            body["nextLink"] = json!(format!("{}{}?{query}", self.settings.origin, request.path));
        }
        Ok(Response::new(200, body))
    }

    fn filter_vms(&self, ids: &mut Vec<Id>, request: &Request) -> ArmResult {
        let Some(filter) = request.parameter("$filter") else {
            require!(
                !expands_instance_view(request),
                "BadRequest",
                "Expanding the instance view of a VM list needs a scale set filter."
            );
            return Ok(());
        };
        let set = filter
            .strip_prefix("'virtualMachineScaleSet/id' eq ")
            .and_then(|id| Id::parse(id.trim_matches('\'')));
        require!(set.is_some(), "BadRequest", "The filter {filter} is not supported.");
        ids.retain(|id| {
            self.store.find(id).and_then(|vm| Id::at(vm, "/properties/virtualMachineScaleSet")) == set
        });
        Ok(())
    }

    fn read(&self, id: &Id, request: &Request) -> Option<Value> {
        let mut body = self.visible(id)?;
        hide_newer_fields(&mut body, request);
        if expands_instance_view(request)
            && let Some(view) = self.instance_view(id)
        {
            body["properties"]["instanceView"] = view;
        }
        Some(body)
    }

    fn unreadable(&self, id: &Id) -> Refusal {
        self.check_instance_is_active(id).err().unwrap_or_else(|| self.not_found(id))
    }

    /// ARM knows only top-level resources; the provider answers for children.
    pub(in crate::simulator) fn not_found(&self, id: &Id) -> Refusal {
        let root = id.root();
        if root == *id {
            let (arm_type, name, resource_group) = (id.arm_type(), id.name(), id.resource_group());
            Refusal::new(
                404,
                "ResourceNotFound",
                format!(
                    "The Resource '{arm_type}/{name}' under resource group '{resource_group}' was not found."
                ),
            )
        } else if self.store.record(&root).is_none() {
            Refusal::new(
                404,
                "ParentResourceNotFound",
                format!(
                    "Can not perform requested operation on nested resource. Parent resource '{}' not found.",
                    root.name()
                ),
            )
        } else {
            Refusal::new(404, "NotFound", format!("Resource {id} not found."))
        }
    }
}

fn expands_instance_view(request: &Request) -> bool {
    request.parameter("$expand").is_some_and(|expand| expand.eq_ignore_ascii_case("instanceView"))
}
