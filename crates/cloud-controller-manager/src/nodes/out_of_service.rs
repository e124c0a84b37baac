//! Marks the Node of a stopped VM as out of service, so that its pods and disks move at once.

use std::{sync::Arc, time::Duration};

use kube::Api;

use super::{
    taints::{OUT_OF_SERVICE, SHUT_DOWN},
    work_queue::{NodeWorkQueue, Requeue},
};
use crate::{cluster::NodeInfo, context::Context};

const QUEUE: NodeWorkQueue =
    NodeWorkQueue { purpose: "set the out-of-service taint", concurrency: 16, min_interval: Duration::ZERO };

pub async fn run(context: Context) -> anyhow::Result<()> {
    let api = &Api::all(context.provider_kube.clone());
    let trigger =
        |node: &NodeInfo| should_be_tainted(node).filter(|present| *present != OUT_OF_SERVICE.is_on(node));
    let sync = |node: Arc<NodeInfo>, _| async move {
        OUT_OF_SERVICE.ensure(api, &node, should_be_tainted).await?;
        Ok(Requeue::TO_VERIFY)
    };
    QUEUE.run(context.nodes.clone(), &context.progress, trigger, sync).await
}

/// Whether the taint should be present, or `None` to leave it as it is. An operator may taint a broken Node
/// by hand, so the taint is removed only when the Node is Ready.
fn should_be_tainted(node: &NodeInfo) -> Option<bool> {
    if node.ready { Some(false) } else { (SHUT_DOWN.is_on(node) && !node.is_unmanaged()).then_some(true) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_taint_follows_shutdown_and_leaves_with_readiness() {
        let node = |ready, taint: &[_]| NodeInfo { ready, taints: taint.to_vec(), ..Default::default() };
        assert_eq!(should_be_tainted(&node(false, &[SHUT_DOWN.taint()])), Some(true));
        assert_eq!(should_be_tainted(&node(true, &[SHUT_DOWN.taint()])), Some(false));
        assert_eq!(should_be_tainted(&node(false, &[OUT_OF_SERVICE.taint()])), None);
        let labels = [("kubernetes.azure.com/managed".into(), "false".into())].into();
        assert_eq!(should_be_tainted(&NodeInfo { labels, ..node(false, &[SHUT_DOWN.taint()]) }), None);
    }
}
