//! Adding and removing one taint without losing anyone else's.

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use crate::cluster::{NodeInfo, call};

/// A taint's identity. Its value does not count.
#[derive(Clone, Copy)]
pub struct TaintKind {
    key: &'static str,
    effect: &'static str,
}

pub const SHUT_DOWN: TaintKind =
    TaintKind { key: "node.cloudprovider.kubernetes.io/shutdown", effect: "NoSchedule" };
pub const OUT_OF_SERVICE: TaintKind =
    TaintKind { key: "node.kubernetes.io/out-of-service", effect: "NoExecute" };

impl TaintKind {
    pub fn taint(self) -> Taint {
        Taint { key: self.key.into(), effect: self.effect.into(), ..Default::default() }
    }

    fn matches(self, taint: &Taint) -> bool {
        taint.key == self.key && taint.effect == self.effect
    }

    pub fn is_on(self, node: &NodeInfo) -> bool {
        node.taints.iter().any(|taint| self.matches(taint))
    }

    /// Makes the taint present or absent as `wanted` says of the Node's very latest state.
    pub async fn settle(
        self,
        api: &Api<Node>,
        seen: &NodeInfo,
        wanted: impl Fn(&NodeInfo) -> Option<bool>,
    ) -> kube::Result<()> {
        let Some(latest) = call(api.get_opt(&seen.name)).await? else { return Ok(()) };
        let node = NodeInfo::from(&latest);
        let Some(present) =
            wanted(&node).filter(|present| node.uid == seen.uid && *present != self.is_on(&node))
        else {
            return Ok(());
        };
        let others = node.taints.into_iter().filter(|taint| !self.matches(taint));
        let taints: Vec<_> = others.chain(present.then(|| self.taint())).collect();
        let patch =
            json!({"metadata": {"resourceVersion": latest.resource_version()}, "spec": {"taints": taints}});
        call(api.patch(&seen.name, &PatchParams::default(), &Patch::Merge(patch))).await?;
        tracing::info!(
            node = seen.name,
            taint = self.key,
            "{} a taint",
            if present { "added" } else { "removed" }
        );
        Ok(())
    }
}
