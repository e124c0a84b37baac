//! A copy of Azure in memory: the result of each query as it was first read, with the planned writes applied
//! on top.

use std::collections::{BTreeMap, BTreeSet};

use azure_cloud::arm::{ArmError, ErrorKind, ProvisioningState, Resource, ResourceId, ResourceType};
use serde_json::{Value, json};

use super::arm_json::{as_written, children};
use crate::{
    load_balancer::snapshot::{Query, QueryResult},
    preview::resources::{Resources, member_of},
};

#[derive(Default)]
pub struct AzureOverlay {
    /// The result of each query. The resources in it are moved to `read`.
    last_reads: BTreeMap<Query, Result<QueryResult, ArmError>>,
    pub read: Resources,
    /// `None` once it is deleted.
    pub(super) written: BTreeMap<ResourceId, Option<Resource>>,
    /// For each pool, the interfaces and instances that have joined (`true`) or left it.
    pub(super) membership_changes: BTreeMap<ResourceId, BTreeMap<ResourceId, bool>>,
    pub(super) writes: usize,
    /// Resources that someone else was writing. Their operations count as finished.
    pub busy: BTreeSet<ResourceId>,
}

impl AzureOverlay {
    /// Whether the query can be answered without reading Azure.
    pub fn knows(&self, query: &Query) -> bool {
        self.last_reads.contains_key(query)
            || matches!(query, Query::Get(id) if self.written.contains_key(id)
                || matches!(self.last_reads.get(&Query::List(id.collection())), Some(Ok(_))))
    }

    pub fn record(&mut self, query: Query, mut outcome: Result<QueryResult, ArmError>) {
        if let Ok(QueryResult::Resources(resources)) = &mut outcome {
            for resource in resources.drain(..) {
                if !self.knows(&Query::Get(resource.id.clone())) {
                    self.store_read(resource);
                }
            }
        }
        self.last_reads.insert(query, outcome);
    }

    fn store_read(&mut self, resource: Resource) {
        let id = resource.id.clone();
        self.busy.extend(resource.state.is_busy().then(|| id.clone()));
        match resource.state {
            ProvisioningState::Deleting => {}
            ProvisioningState::Updating => {
                _ = self.read.insert(id, as_written(&resource.id, resource.body(), 0))
            }
            _ => _ = self.read.insert(id, resource),
        }
    }

    pub fn answer(&self, query: &Query) -> Result<QueryResult, ArmError> {
        match (query, self.last_reads.get(query)) {
            (Query::Get(id), _) if self.written.contains_key(id) => Ok(self.found([id])),
            (_, Some(Err(error))) => Err(error.clone()),
            (Query::Get(id), _) => Ok(self.found([id])),
            (Query::List(list), _) => Ok(self.found(self.ids().filter(|id| list.lists(id)))),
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

    /// The resource as the writes so far leave it.
    pub fn resource(&self, id: &ResourceId) -> Option<Resource> {
        let resource = self.written.get(id).map_or_else(|| self.read.get(id), Option::as_ref)?;
        if id.resource_type() != Some(ResourceType::LoadBalancer) || self.membership_changes.is_empty() {
            return Some(resource.clone());
        }
        let mut body = resource.body();
        for pool in children(&mut body, "backendAddressPools") {
            let name = pool["name"].as_str().unwrap_or_default();
            if let Some(membership_changes) =
                self.membership_changes.get(&id.child("backendAddressPools", name))
            {
                update_back_references(pool, membership_changes);
            }
        }
        Some(as_written(id, body, self.writes))
    }

    pub fn resources(&self) -> Resources {
        self.ids().filter_map(|id| Some((id.clone(), self.resource(id)?))).collect()
    }

    /// The reads that failed. A missing resource is a normal answer, but a missing resource group may be a
    /// mistake in the config.
    pub fn failures(&self) -> impl Iterator<Item = (&Query, &ArmError)> {
        let failures =
            self.last_reads.iter().filter_map(|(query, outcome)| Some((query, outcome.as_ref().err()?)));
        failures.filter(|(_, error)| error.kind != ErrorKind::NotFound)
    }
}

/// Updates a pool's back-references, which Azure derives from the members themselves.
fn update_back_references(pool: &mut Value, membership_changes: &BTreeMap<ResourceId, bool>) {
    let stays = |reference: &Value| {
        !membership_changes.contains_key(&member_of(&reference["id"].as_str().unwrap_or_default().into()))
    };
    let joined = membership_changes.iter().filter(|(_, has_joined)| **has_joined).map(|(member, _)| {
        let interface =
            if member.is_top_level() { member.clone() } else { member.child("networkInterfaces", "planned") };
        json!({"id": interface.child("ipConfigurations", "planned")})
    });
    let existing = children(pool, "backendIPConfigurations").iter_mut().map(Value::take);
    let references: Vec<_> = existing.filter(stays).chain(joined).collect();
    json_patch::merge(pool, &json!({"properties": {"backendIPConfigurations": references}}));
}
