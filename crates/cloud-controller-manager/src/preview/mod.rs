//! What the controllers would do, worked out by their own planners with no write.
//!
//! `plan`, `explain` and `--dry-run` all start from one [`Forecast`].

mod change;
pub mod dry_run;
pub mod explain;
mod firewall;
mod forecast;
mod inputs;
pub mod manifest;
mod owners;
mod part;
mod parts;
mod projection;
mod replica;
mod report;
mod risk;
mod stand_ins;
mod survey;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use azure_cloud::arm::{ArmError, ResourceId};
pub use change::{Action, Change};
pub use forecast::forecast;
pub use inputs::{Inputs, Objects, connect};
pub use owners::Subject;
pub use part::{Kind, shortened};
pub use replica::Resources;
pub use report::{Remark, Report, Verdict};
pub use risk::Stake;
use serde_json::Value;
pub use stand_ins::{NEW_ADDRESS, StandIns};
pub use survey::Survey;

use crate::load_balancer::{
    intent::{Service, Uid},
    notice::Notice,
    plan::{Orphan, Outcome},
    snapshot::Query,
};

#[derive(Clone, Default)]
pub struct Forecast {
    /// As they are now, and those that a manifest adds.
    pub services: BTreeMap<Uid, Arc<Service>>,
    /// What was read of Azure.
    pub before: Resources,
    /// The same once the controllers have come to rest.
    pub after: Resources,
    /// Each resource that is written, with the Services that this is for.
    pub written: BTreeMap<ResourceId, BTreeSet<Uid>>,
    /// Also those that are then made again.
    pub deleted: BTreeSet<ResourceId>,
    /// Pools whose interfaces Azure turns into addresses with no gap.
    pub migrated: BTreeSet<ResourceId>,
    /// Each Service's status in the end.
    pub published: BTreeMap<Uid, Vec<IpAddr>>,
    /// Before the first write.
    pub present: BTreeMap<Uid, Outcome>,
    /// After the last.
    pub outcomes: BTreeMap<Uid, Outcome>,
    pub warnings: BTreeMap<Uid, Vec<Notice>>,
    /// Nodes that no write could give a route, and why.
    pub unrouted: Vec<(String, String)>,
    pub orphans: Vec<Orphan>,
    /// Resources that someone else was writing.
    pub busy: BTreeSet<ResourceId>,
    /// The reads that failed. With any, the rest is a partial view.
    pub unread: Vec<String>,
    pub stand_ins: StandIns,
}

fn read_failure(query: &Query, error: &ArmError) -> String {
    // Without the request ID, a repeat of the failure is the same message.
    let error = error.without_request_id();
    match query {
        Query::List(id) | Query::Get(id) => {
            format!("{} in resource group {}: {error}", id.short(), id.resource_group())
        }
        Query::Zones => format!("the region's zones: {error}"),
        Query::Namespace(name) => format!("Namespace {name}: {error}"),
    }
}

/// A JSON merge patch.
fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return target.clone_from(patch) };
    if !target.is_object() {
        *target = Value::Object(Default::default());
    }
    for (key, value) in fields {
        match (target.as_object_mut(), value) {
            (Some(held), Value::Null) => _ = held.remove(key),
            _ => merge(&mut target[key], value),
        }
    }
}
