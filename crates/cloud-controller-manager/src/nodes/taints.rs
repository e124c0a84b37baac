//! Adds and removes the provider's taints without losing anyone else's.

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

    /// The provider gives its taints no value. An operator's `out-of-service` taint usually has one.
    fn is_set_by_provider(self, taint: &Taint) -> bool {
        self.matches(taint) && taint.value.as_deref().unwrap_or_default().is_empty()
    }

    /// Reads the Node again, and adds or removes the taint as `wanted` says. `None` leaves it as it is.
    pub async fn ensure(
        self,
        api: &Api<Node>,
        seen: &NodeInfo,
        wanted: impl Fn(&NodeInfo) -> Option<bool>,
    ) -> kube::Result<()> {
        let taints = |node: &NodeInfo| {
            let present = wanted(node).filter(|present| *present != self.is_on(node))?;
            let others = node.taints.iter().filter(|taint| !self.matches(taint)).cloned();
            Some(others.chain(present.then(|| self.taint())).collect())
        };
        replace(api, seen, taints).await
    }
}

/// The Node's taints without those that the provider set for a shutdown, if it did.
pub fn without_shutdown(node: &NodeInfo) -> Option<Vec<Taint>> {
    let is_for_shutdown =
        |taint: &Taint| SHUT_DOWN.is_set_by_provider(taint) || OUT_OF_SERVICE.is_set_by_provider(taint);
    let others = || node.taints.iter().filter(|taint| !is_for_shutdown(taint)).cloned().collect();
    node.taints.iter().any(|taint| SHUT_DOWN.is_set_by_provider(taint)).then(others)
}

/// Reads the Node again, and gives it the taints that `wanted` returns. The patch fails if the Node has
/// changed since that read.
pub async fn replace(
    api: &Api<Node>,
    seen: &NodeInfo,
    wanted: impl Fn(&NodeInfo) -> Option<Vec<Taint>>,
) -> kube::Result<()> {
    let Some(latest) = call(api.get_opt(&seen.name)).await? else { return Ok(()) };
    let node = NodeInfo::from(&latest);
    let Some(taints) = wanted(&node).filter(|_| node.uid == seen.uid) else { return Ok(()) };
    let patch =
        json!({"metadata": {"resourceVersion": latest.resource_version()}, "spec": {"taints": taints}});
    call(api.patch(&seen.name, &PatchParams::default(), &Patch::Merge(patch))).await?;
    for (change, these, those) in [("added", &taints, &node.taints), ("removed", &node.taints, &taints)] {
        for taint in these.iter().filter(|taint| !those.contains(taint)) {
            tracing::info!(node = seen.name, taint = taint.key, "{change} a taint");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_providers_taints_end_with_a_shutdown() {
        let left =
            |taints: &[Taint]| without_shutdown(&NodeInfo { taints: taints.to_vec(), ..Default::default() });
        let operators = Taint { value: Some("nodeshutdown".into()), ..OUT_OF_SERVICE.taint() };
        assert_eq!(left(&[SHUT_DOWN.taint(), OUT_OF_SERVICE.taint()]), Some(Vec::new()));
        assert_eq!(left(&[SHUT_DOWN.taint(), operators.clone()]), Some(vec![operators]));
        assert_eq!(left(&[OUT_OF_SERVICE.taint()]), None);
        assert_eq!(left(&[Taint { value: Some("manual".into()), ..SHUT_DOWN.taint() }]), None);
    }
}
