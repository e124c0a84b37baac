//! A copy of Azure in memory: each source as it was read once, with the planned writes laid over it.

use std::collections::{BTreeMap, BTreeSet};

use azure_cloud::arm::{ArmError, ErrorKind, ProvisioningState, Resource, ResourceId, ResourceType};
use serde_json::{Value, json};

use crate::load_balancer::snapshot::{Query, QueryResult};

pub type Resources = BTreeMap<ResourceId, Resource>;

#[derive(Default)]
pub struct Replica {
    /// What a source holds besides its resources.
    last_reads: BTreeMap<Query, Result<QueryResult, ArmError>>,
    pub read: Resources,
    /// `None` once it is deleted.
    pub(super) written: BTreeMap<ResourceId, Option<Resource>>,
    /// For each pool, whether an interface or instance has joined or left it.
    pub(super) moves: BTreeMap<ResourceId, BTreeMap<ResourceId, bool>>,
    pub(super) writes: usize,
    /// Resources that someone else was writing. Their operations count as finished.
    pub busy: BTreeSet<ResourceId>,
}

impl Replica {
    pub fn knows(&self, query: &Query) -> bool {
        self.last_reads.contains_key(query)
            || matches!(query, Query::Get(id) if self.written.contains_key(id)
                || matches!(self.last_reads.get(&Query::List(id.collection())), Some(Ok(_))))
    }

    pub fn record(&mut self, query: Query, mut outcome: Result<QueryResult, ArmError>) {
        if let Ok(QueryResult::Resources(resources)) = &mut outcome {
            for resource in resources.drain(..) {
                if !self.knows(&Query::Get(resource.id.clone())) {
                    self.keep(resource);
                }
            }
        }
        self.last_reads.insert(query, outcome);
    }

    fn keep(&mut self, resource: Resource) {
        let id = resource.id.clone();
        self.busy.extend(resource.state.is_busy().then(|| id.clone()));
        match resource.state {
            ProvisioningState::Deleting => {}
            ProvisioningState::Updating => {
                _ = self.read.insert(id, finished(&resource.id, resource.body(), 0))
            }
            _ => _ = self.read.insert(id, resource),
        }
    }

    pub fn answer(&self, query: &Query) -> Result<QueryResult, ArmError> {
        match (query, self.last_reads.get(query)) {
            (Query::Get(id), _) if self.written.contains_key(id) => Ok(self.found([id])),
            (_, Some(Err(error))) => Err(error.clone()),
            (Query::Get(id), _) => Ok(self.found([id])),
            (Query::List(list), _) => {
                Ok(self.found(self.ids().filter(|id| id.is_within(list) && id.collection() == *list)))
            }
            (_, Some(Ok(found))) => Ok(found.clone()),
            (_, None) => Err(ArmError::new(ErrorKind::Unavailable, "it has not been read")),
        }
    }

    fn found<'i>(&self, ids: impl IntoIterator<Item = &'i ResourceId>) -> QueryResult {
        QueryResult::Resources(ids.into_iter().filter_map(|id| self.resource(id)).collect())
    }

    fn ids(&self) -> impl Iterator<Item = &ResourceId> {
        self.read.keys().chain(self.written.keys().filter(|id| !self.read.contains_key(id)))
    }

    /// As the writes so far leave it.
    pub fn resource(&self, id: &ResourceId) -> Option<Resource> {
        let resource = self.written.get(id).map_or_else(|| self.read.get(id), Option::as_ref)?;
        if id.resource_type() != Some(ResourceType::LoadBalancer) || self.moves.is_empty() {
            return Some(resource.clone());
        }
        let mut body = resource.body();
        for pool in children(&mut body, "backendAddressPools") {
            let name = pool["name"].as_str().unwrap_or_default();
            if let Some(moves) = self.moves.get(&id.child("backendAddressPools", name)) {
                name_members(pool, moves);
            }
        }
        Some(finished(id, body, self.writes))
    }

    pub fn resources(&self) -> Resources {
        self.ids().filter_map(|id| Some((id.clone(), self.resource(id)?))).collect()
    }

    /// A resource that does not exist is an answer. A group that does not exist may be a mistake in the config.
    pub fn failures(&self) -> impl Iterator<Item = (&Query, &ArmError)> {
        let failures =
            self.last_reads.iter().filter_map(|(query, outcome)| Some((query, outcome.as_ref().err()?)));
        failures.filter(|(_, error)| error.kind != ErrorKind::NotFound)
    }
}

/// A resource whose write has succeeded.
pub(super) fn finished(id: &ResourceId, mut body: Value, version: usize) -> Resource {
    let state = json!({"provisioningState": "Succeeded"});
    super::merge(&mut body, &json!({"id": id, "etag": format!("planned-{version}"), "properties": state}));
    Resource::from_json(&body).expect("it has an id")
}

pub(super) fn children<'v>(body: &'v mut Value, collection: &str) -> &'v mut [Value] {
    let list = body.get_mut("properties").and_then(|properties| properties.get_mut(collection));
    list.and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// The interface or instance that an IP configuration belongs to.
pub(super) fn member_of(configuration: &ResourceId) -> ResourceId {
    let interface = configuration.parent();
    if interface.is_top_level() { interface } else { interface.parent() }
}

/// Azure works this list out from the members themselves.
fn name_members(pool: &mut Value, moves: &BTreeMap<ResourceId, bool>) {
    let stays =
        |link: &Value| !moves.contains_key(&member_of(&link["id"].as_str().unwrap_or_default().into()));
    let joined = moves.iter().filter(|(_, has_joined)| **has_joined).map(|(member, _)| {
        let interface =
            if member.is_top_level() { member.clone() } else { member.child("networkInterfaces", "planned") };
        json!({"id": interface.child("ipConfigurations", "planned")})
    });
    let held = children(pool, "backendIPConfigurations").iter_mut().map(Value::take);
    let links: Vec<_> = held.filter(stays).chain(joined).collect();
    super::merge(pool, &json!({"properties": {"backendIPConfigurations": links}}));
}

pub fn of_type(all: &Resources, wanted: ResourceType) -> impl Iterator<Item = Resource> {
    all.values().filter(move |resource| resource.id.resource_type() == Some(wanted)).cloned()
}
