//! The cloud-node controller: the node manager's job, done for every Node through ARM.

use std::{sync::Arc, time::Duration};

use azure_cloud::node::{Facts, NodeWriter, Role, UNINITIALISED, is_uninitialised};

use super::{
    locate::{Locator, is_ours},
    visits::{Next, Visits},
};
use crate::{
    cluster::{NodeInfo, Recorder, Severity},
    context::Context,
};

const NEW_NODES: Visits =
    Visits { purpose: "initialise the Node", at_once: 16, gap: Duration::from_millis(100) };
/// In a large cluster a round takes longer than the period, instead of using up the read quota.
const REFRESHES: Visits =
    Visits { purpose: "refresh the Node's addresses", at_once: 4, gap: Duration::from_secs(1) };

/// `period` is `--node-status-update-frequency`.
pub async fn run(context: Context, period: Duration) -> anyhow::Result<()> {
    let (events, delivery) = Recorder::new(context.kube.clone(), "cloud-node-controller");
    let writer = NodeWriter::new(context.kube.clone(), Role::ControllerManager);
    let controller = &Controller { period, locator: Locator::new(&context), writer, events };

    let new_nodes = NEW_NODES.run(
        context.nodes.clone(),
        &context.progress,
        |node| can_be_initialised(node).then(|| node.provider_id.clone()),
        |node, _| controller.initialise(node),
    );
    let refreshes = REFRESHES.run(
        context.nodes.clone(),
        &context.progress,
        |node| (!node.has_taint(UNINITIALISED) && is_ours(node)).then_some(()),
        |node, _| controller.refresh(node),
    );
    tokio::select! {
        outcome = new_nodes => outcome,
        outcome = refreshes => outcome,
        () = delivery => Ok(()),
    }
}

/// A Node with another provider's ID is left to that provider, unless it is labelled as unmanaged.
fn can_be_initialised(node: &NodeInfo) -> bool {
    node.has_taint(UNINITIALISED) && (is_ours(node) || node.is_unmanaged() && node.provider_id.is_some())
}

struct Controller<'a> {
    period: Duration,
    locator: Locator<'a>,
    writer: NodeWriter,
    events: Recorder,
}

impl Controller<'_> {
    async fn initialise(&self, seen: Arc<NodeInfo>) -> anyhow::Result<Next> {
        let Some(node) = self.writer.read(&seen.name).await? else { return Ok(Next::Never) };
        let latest = NodeInfo::from(&node);
        if can_be_initialised(&latest) {
            if latest.is_unmanaged() {
                self.writer.release_unmanaged(&node).await?;
            } else {
                let machine = self.locator.required_machine_of(&latest).await?;
                self.writer
                    .initialise(&node, &Facts::from_arm(&self.locator.machines, machine).await?)
                    .await?;
            }
            self.events.record(latest.reference(), Severity::Normal, "Synced", "The Node is initialised");
        }
        Ok(Next::AGAIN_IF_UNDONE)
    }

    async fn refresh(&self, seen: Arc<NodeInfo>) -> anyhow::Result<Next> {
        // A Node without a VM is the lifecycle controller's business.
        if let Some(machine) = self.locator.machine_of(&seen).await? {
            let facts = Facts::from_arm(&self.locator.machines, machine).await?;
            let node = self.writer.read(&seen.name).await?;
            if let Some(node) =
                node.filter(|node| node.metadata.uid.as_ref() == Some(&seen.uid) && !is_uninitialised(node))
            {
                self.writer.refresh(&node, &facts).await?;
            }
        }
        Ok(Next::After(self.period))
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Taint;

    use super::*;

    #[test]
    fn an_unmanaged_node_needs_a_provider_id_and_a_foreign_one_is_left_alone() {
        for (managed, provider_id, expected) in [
            ("", None, true),
            ("false", None, false),
            ("false", Some("metal://4"), true),
            ("", Some("metal://4"), false),
        ] {
            let node = NodeInfo {
                labels: [("kubernetes.azure.com/managed".into(), managed.into())].into(),
                provider_id: provider_id.map(Into::into),
                taints: vec![Taint { key: UNINITIALISED.into(), ..Default::default() }],
                ..Default::default()
            };
            assert_eq!(can_be_initialised(&node), expected, "{managed} {provider_id:?}");
            assert!(!can_be_initialised(&NodeInfo { taints: Vec::new(), ..node }));
        }
    }
}
