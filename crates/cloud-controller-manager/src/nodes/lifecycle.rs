//! Deletes the Node of a VM that is gone, and taints the Node of one that is shut down.

use std::{sync::Arc, time::Duration};

use azure_cloud::{compute::Machine, config::CloudConfig};
use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Preconditions},
};

use super::{
    locate::{Locator, is_ours},
    taints::SHUT_DOWN,
    visits::{Next, Visits, doubling},
};
use crate::{
    cluster::{NodeInfo, Recorder, Severity, call, refusal_status},
    context::Context,
};

const CHECKS: Visits =
    Visits { purpose: "act on the state of the VM", at_once: 32, gap: Duration::from_millis(100) };
const RECOVERIES: Visits = Visits { purpose: "remove the shutdown taint", at_once: 16, gap: Duration::ZERO };
/// A Node that stays down is checked less often, down to once in this many periods.
const SLOWEST_PERIODS: u32 = 6;
/// When a whole zone is down, repeated checks are spread out to this much time for each Node.
const TIME_PER_SUSPECT: Duration = Duration::from_millis(500);

/// `period` is `--node-monitor-period`.
pub async fn run(context: Context, period: Duration) -> anyhow::Result<()> {
    let (events, delivery) = Recorder::new(context.kube.clone(), "cloud-node-lifecycle-controller");
    let (api, locator) = (Api::all(context.kube.clone()), Locator::new(&context));
    let controller = &Controller { context: &context, period, api, locator, events };

    let checks = CHECKS.run(
        context.nodes.clone(),
        &context.progress,
        |node| is_suspect(node).then(|| node.provider_id.clone()),
        |node, round| controller.check(node, round),
    );
    let recoveries = RECOVERIES.run(
        context.nodes.clone(),
        &context.progress,
        |node| (node.ready && SHUT_DOWN.is_on(node)).then_some(()),
        |node, _| controller.recover(node),
    );
    tokio::select! {
        outcome = checks => outcome,
        outcome = recoveries => outcome,
        () = delivery => Ok(()),
    }
}

/// Azure is asked only about these. A Ready Node is never deleted, whatever Azure would say.
fn is_suspect(node: &NodeInfo) -> bool {
    !node.ready && is_ours(node)
}

/// Whether what Azure said of `seen` still applies to `latest`.
fn is_still_suspect(seen: &NodeInfo, latest: &NodeInfo) -> bool {
    is_suspect(latest)
        && (&seen.uid, &seen.provider_id, seen.labelled_group())
            == (&latest.uid, &latest.provider_id, latest.labelled_group())
}

#[derive(Debug, PartialEq, Eq)]
enum Action {
    Keep,
    Taint,
    Delete,
}

fn decide(node: &NodeInfo, machine: Option<&Machine>, config: &CloudConfig, now: Timestamp) -> Action {
    let grace = config.node_instance_not_found_grace_period;
    // With this key upstream never learns that an instance is off, so its pods are never force-deleted.
    let is_shut_down = |machine: &Machine| {
        machine.is_shut_down()
            && (machine.id.is_top_level() || !config.list_vmss_virtual_machines_without_instance_view)
    };
    let age = Duration::try_from(now.duration_since(node.created)).unwrap_or_default();
    match machine {
        None if age >= grace && !node.deleting => Action::Delete,
        Some(machine) if is_shut_down(machine) && !SHUT_DOWN.is_on(node) => Action::Taint,
        _ => Action::Keep,
    }
}

struct Controller<'a> {
    context: &'a Context,
    period: Duration,
    api: Api<Node>,
    locator: Locator<'a>,
    events: Recorder,
}

impl Controller<'_> {
    async fn check(&self, node: Arc<NodeInfo>, round: u32) -> anyhow::Result<Next> {
        let config = &self.context.config;
        let machine = self.locator.machine_of(&node).await;
        match machine.map(|machine| decide(&node, machine.as_ref(), config, Timestamp::now())) {
            Ok(Action::Keep) => {}
            Ok(Action::Taint) => {
                SHUT_DOWN
                    .settle(&self.api, &node, |latest| is_still_suspect(&node, latest).then_some(true))
                    .await?;
            }
            Ok(Action::Delete) => self.delete(&node).await?,
            Err(error) => tracing::warn!(node = node.name, %error, "cannot read the VM; keeping its Node"),
        }
        let down = self.context.nodes.borrow().iter().flatten().filter(|(_, node)| !node.ready).count();
        let spread = TIME_PER_SUSPECT.saturating_mul(down.try_into().unwrap_or(u32::MAX));
        Ok(Next::After(doubling(self.period, round, self.period.saturating_mul(SLOWEST_PERIODS)).max(spread)))
    }

    /// The watch may lag, so the Node is read again, and only that very version is deleted.
    async fn delete(&self, seen: &NodeInfo) -> kube::Result<()> {
        let latest = call(self.api.get_opt(&seen.name)).await?;
        let Some(latest) = latest.filter(|latest| is_still_suspect(seen, &latest.into())) else {
            return Ok(());
        };
        let message = format!("Deleting Node {}, because its VM no longer exists", seen.name);
        self.events.record(seen.reference(), Severity::Normal, "DeletingNode", &message);
        let preconditions = Preconditions { uid: latest.uid(), resource_version: latest.resource_version() };
        match call(self.api.delete(&seen.name, &DeleteParams::default().preconditions(preconditions))).await {
            Err(error) if refusal_status(&error) != Some(404) => {
                let message = format!("Cannot delete Node {}: {error}", seen.name);
                self.events.record(seen.reference(), Severity::Warning, "DeletingNodeFailed", &message);
                Err(error)
            }
            _ => Ok(()),
        }
    }

    async fn recover(&self, node: Arc<NodeInfo>) -> anyhow::Result<Next> {
        SHUT_DOWN.settle(&self.api, &node, |latest| latest.ready.then_some(false)).await?;
        Ok(Next::AGAIN_IF_UNDONE)
    }
}

#[cfg(test)]
mod tests {
    use azure_cloud::arm::{Resource, ResourceType};
    use serde_json::json;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn vm(power: &str) -> Machine {
        let view = json!({"statuses": [{"code": format!("PowerState/{power}")}]});
        Machine::read(
            &Resource::from_json(&json!({"id": "/vm", "properties": {"instanceView": view}})).unwrap(),
        )
        .unwrap()
    }

    fn grace(period: Duration) -> CloudConfig {
        CloudConfig { node_instance_not_found_grace_period: period, ..Default::default() }
    }

    #[test]
    fn a_node_without_a_vm_is_deleted_once_its_grace_period_is_over() {
        let node = NodeInfo::default();
        assert_eq!(decide(&node, None, &grace(Duration::ZERO), node.created), Action::Delete);
        assert_eq!(decide(&node, None, &grace(2 * MINUTE), node.created + MINUTE), Action::Keep);
        assert_eq!(decide(&node, None, &grace(2 * MINUTE), node.created - 5 * MINUTE), Action::Keep);
        assert_eq!(decide(&node, None, &grace(2 * MINUTE), node.created + 2 * MINUTE), Action::Delete);
    }

    #[test]
    fn a_stopped_vm_taints_its_node_once_and_a_running_one_changes_nothing() {
        let action =
            |node: &NodeInfo, power| decide(node, Some(&vm(power)), &CloudConfig::default(), node.created);
        let tainted = NodeInfo { taints: vec![SHUT_DOWN.taint()], ..Default::default() };
        assert_eq!(action(&NodeInfo::default(), "deallocated"), Action::Taint);
        assert_eq!(action(&NodeInfo::default(), "running"), Action::Keep);
        assert_eq!(
            [action(&tainted, "deallocated"), action(&tainted, "running")],
            [Action::Keep, Action::Keep]
        );
    }

    #[test]
    fn without_instance_views_only_a_uniform_instance_goes_untainted() {
        let config =
            CloudConfig { list_vmss_virtual_machines_without_instance_view: true, ..Default::default() };
        let node = NodeInfo::default();
        let action = |id| decide(&node, Some(&Machine { id, ..vm("deallocated") }), &config, node.created);
        assert_eq!(
            action(ResourceType::ScaleSet.id("s", "g", "a").child("virtualMachines", "0")),
            Action::Keep
        );
        assert_eq!(action(ResourceType::VirtualMachine.id("s", "g", "a")), Action::Taint);
    }

    #[test]
    fn an_answer_is_void_if_the_node_recovered_or_became_another() {
        let seen = NodeInfo::default();
        let labelled =
            |key: &str, value: &str| NodeInfo { labels: [(key.into(), value.into())].into(), ..seen.clone() };
        assert!(is_still_suspect(&seen, &labelled("team", "web")));
        let provider_id =
            "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/a";
        for latest in [
            NodeInfo { ready: true, ..seen.clone() },
            NodeInfo { uid: "new".into(), ..seen.clone() },
            NodeInfo { provider_id: Some(provider_id.into()), ..seen.clone() },
            labelled("kubernetes.azure.com/managed", "false"),
            labelled("kubernetes.azure.com/resource-group", "other"),
        ] {
            assert!(!is_still_suspect(&seen, &latest), "{latest:?}");
        }
    }
}
