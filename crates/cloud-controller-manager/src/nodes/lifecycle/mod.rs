//! Deletes the Node of a VM that is gone, and taints the Node of one that is shut down.

mod decision;

use std::{sync::Arc, time::Duration};

use azure_cloud::arm::ArmError;
use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Preconditions},
};

use self::decision::{Action, decide, is_still_suspect, is_suspect};
use super::{
    locate::{Locator, Unmatched},
    taints::{self, SHUT_DOWN},
    unmatched::{SLOWEST_SEARCH, UnmatchedNodes},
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
    let unmatched = UnmatchedNodes::new(events.clone());
    let controller = &Controller { context: &context, period, api, locator, events, unmatched };

    let checks = CHECKS.run(
        context.nodes.clone(),
        &context.progress,
        |node| is_suspect(node).then(|| (node.provider_id.clone(), node.kubelet_reports)),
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
        outcome = controller.unmatched.search(&context, period) => outcome,
        () = delivery => Ok(()),
    }
}

struct Controller<'a> {
    context: &'a Context,
    period: Duration,
    api: Api<Node>,
    locator: Locator<'a>,
    events: Recorder,
    unmatched: UnmatchedNodes,
}

impl Controller<'_> {
    async fn check(&self, node: Arc<NodeInfo>, round: u32) -> anyhow::Result<Next> {
        let mut slowest = self.period.saturating_mul(SLOWEST_PERIODS);
        match self.action_for(&node).await {
            Ok(Action::Keep) => {}
            Ok(Action::Taint) => {
                SHUT_DOWN
                    .settle(&self.api, &node, |latest| is_still_suspect(&node, latest).then_some(true))
                    .await?;
            }
            Ok(Action::Untaint) => {
                let wanted =
                    |latest: &_| taints::without_shutdown(latest).filter(|_| is_still_suspect(&node, latest));
                taints::replace(&self.api, &node, wanted).await?;
            }
            Ok(Action::Delete) => self.delete(&node).await?,
            Ok(Action::Warn(tried)) => {
                self.unmatched.warn(&node, &tried);
                slowest = slowest.max(SLOWEST_SEARCH);
            }
            Err(error) => tracing::warn!(node = node.name, %error, "cannot read the VM; keeping its Node"),
        }
        let down = self.context.nodes.borrow().iter().flatten().filter(|(_, node)| !node.ready).count();
        let spread = TIME_PER_SUSPECT.saturating_mul(down.try_into().unwrap_or(u32::MAX));
        Ok(Next::After(doubling(self.period, round, slowest).max(spread)))
    }

    async fn action_for(&self, node: &NodeInfo) -> Result<Action, ArmError> {
        let machine = self.locator.machine_of(node).await?;
        let action = decide(node, machine.as_ref(), &self.context.config, Timestamp::now());
        // A kubelet may be registered under any name, so a VM with its address may well be its own.
        if let (Action::Delete, Err(Unmatched { tried, .. }), None) = (&action, machine, &node.provider_id)
            && let Some(vm) = self.locator.vm_with_address_of(node).await?
        {
            return Ok(Action::Warn(format!("{tried}, but {vm} has its address")));
        }
        Ok(action)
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
