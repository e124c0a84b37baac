//! Tells each Node whether its pods can be reached.

use azure_cloud::node::RouteCondition;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api,
    api::PatchParams,
    core::{Selector, SelectorExt},
};

use crate::cluster::{NodeInfo, Recorder, Severity, call, refusal_status};

const PATCHES_AT_ONCE: usize = 32;

pub struct Conditions {
    pub api: Api<Node>,
    pub events: Recorder,
    pub filter: Selector,
}

impl Conditions {
    /// Writes `NetworkUnavailable` where it differs. Returns whether every write went through.
    pub async fn set<'a>(
        &self,
        nodes: impl IntoIterator<Item = &'a NodeInfo>,
        routing: RouteCondition,
    ) -> bool {
        let is_due = |node: &&NodeInfo| {
            !shows(node, routing) && (routing == RouteCondition::Created || self.filter.matches(&node.labels))
        };
        let patches = nodes.into_iter().filter(is_due).map(|node| self.patch(node, routing));
        let outcomes: Vec<_> = stream::iter(patches).buffer_unordered(PATCHES_AT_ONCE).collect().await;
        !outcomes.contains(&false)
    }

    pub fn explain(&self, node: &NodeInfo, message: &str) {
        if self.filter.matches(&node.labels) {
            self.events.record(node.reference(), Severity::Warning, "FailedToCreateRoute", message);
        }
    }

    async fn patch(&self, node: &NodeInfo, routing: RouteCondition) -> bool {
        let patch =
            routing.patch(&node.uid, node.network_unavailable.as_ref().map(|held| held.status.as_str()));
        match call(self.api.patch_status(&node.name, &PatchParams::default(), &patch)).await {
            Err(error) if refusal_status(&error) != Some(404) => {
                tracing::warn!(node = node.name, %error, "cannot set NetworkUnavailable; retrying");
                false
            }
            _ => true,
        }
    }
}

pub fn shows(node: &NodeInfo, routing: RouteCondition) -> bool {
    node.network_unavailable
        .as_ref()
        .is_some_and(|held| (held.status.as_str(), held.reason.as_str()) == routing.condition())
}
