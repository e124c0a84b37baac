//! Marks the Node of a stopped VM as out of service, so that its pods and disks move at once.

use std::{sync::Arc, time::Duration};

use kube::Api;

use super::{
    taints::{OUT_OF_SERVICE, SHUT_DOWN},
    visits::{Next, Visits},
};
use crate::{cluster::NodeInfo, context::Context};

const VISITS: Visits = Visits { purpose: "set the out-of-service taint", at_once: 16, gap: Duration::ZERO };

pub async fn run(context: Context) -> anyhow::Result<()> {
    let api = &Api::all(context.provider_kube.clone());
    let concern = |node: &NodeInfo| wanted(node).filter(|present| *present != OUT_OF_SERVICE.is_on(node));
    let visit = |node: Arc<NodeInfo>, _| async move {
        OUT_OF_SERVICE.settle(api, &node, wanted).await?;
        Ok(Next::AGAIN_IF_UNDONE)
    };
    VISITS.run(context.nodes.clone(), &context.progress, concern, visit).await
}

/// An operator may taint a broken Node by hand, so only readiness takes the taint away.
fn wanted(node: &NodeInfo) -> Option<bool> {
    if node.ready { Some(false) } else { (SHUT_DOWN.is_on(node) && !node.is_unmanaged()).then_some(true) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_taint_follows_shutdown_and_leaves_with_readiness() {
        let node = |ready, taint: &[_]| NodeInfo { ready, taints: taint.to_vec(), ..Default::default() };
        assert_eq!(wanted(&node(false, &[SHUT_DOWN.taint()])), Some(true));
        assert_eq!(wanted(&node(true, &[SHUT_DOWN.taint()])), Some(false));
        assert_eq!(wanted(&node(false, &[OUT_OF_SERVICE.taint()])), None);
        let labels = [("kubernetes.azure.com/managed".into(), "false".into())].into();
        assert_eq!(wanted(&NodeInfo { labels, ..node(false, &[SHUT_DOWN.taint()]) }), None);
    }
}
