//! Gives each Node a block of every cluster CIDR for its pods.

mod blocks;
mod ledger;
mod masks;
mod settings;
mod usage;

use std::{sync::Arc, time::Duration};

use anyhow::bail;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api,
    api::{ListParams, Patch, PatchParams},
    core::SelectorExt,
};
use serde_json::json;
pub use settings::{Allocator, Masks, Settings};
use tokio::sync::{Mutex, OnceCell};

use self::ledger::Ledger;
use super::{
    locate::Locator,
    visits::{Next, Visits, doubling, first_listing},
};
use crate::{
    cluster::{Listing, NodeInfo, Recorder, Severity, call},
    context::Context,
    metrics,
};

const VISITS: Visits = Visits { purpose: "assign a pod CIDR", at_once: 32, gap: Duration::ZERO };
const LIST_PAGE_SIZE: u32 = 250;

pub async fn run(context: Context, settings: Settings) -> anyhow::Result<()> {
    if settings.allocator == Allocator::Cloud {
        refuse_stray_blocks(&first_listing(&context).await?, &settings)?;
    }
    let (events, delivery) = Recorder::new(context.kube.clone(), "cidrAllocator");
    let controller = &Controller {
        context: &context,
        settings: &settings,
        api: Api::all(context.kube.clone()),
        locator: Locator::new(&context),
        ledger: OnceCell::new(),
        events,
    };
    let concern = |node: &NodeInfo| {
        let can_be_sized = settings.allocator != Allocator::Cloud || node.provider_id.is_some();
        (node.pod_cidrs.is_empty() && !node.deleting && can_be_sized).then_some(())
    };
    tokio::select! {
        outcome = VISITS.run(context.nodes.clone(), &context.progress, concern, |node, round| controller.assign(node, round)) => outcome,
        outcome = usage::follow(context.nodes.clone(), &settings.cluster_cidrs) => outcome,
        () = delivery => Ok(()),
    }
}

/// Such a block most likely means that `--cluster-cidr` is wrong.
fn refuse_stray_blocks(nodes: &Listing<NodeInfo>, settings: &Settings) -> anyhow::Result<()> {
    for node in nodes.values().filter(|node| settings.filter.matches(&node.labels)) {
        let is_inside = |block: &_| settings.cluster_cidrs.iter().any(|range| blocks::overlap(range, block));
        if let Some(stray) = node.pod_blocks().find(|block| !is_inside(block)) {
            bail!("Node {} has the pod CIDR {stray}, which is outside --cluster-cidr", node.name);
        }
    }
    Ok(())
}

struct Controller<'a> {
    context: &'a Context,
    settings: &'a Settings,
    api: Api<Node>,
    locator: Locator<'a>,
    ledger: OnceCell<Mutex<Ledger>>,
    events: Recorder,
}

impl Controller<'_> {
    async fn assign(&self, node: Arc<NodeInfo>, round: u32) -> anyhow::Result<Next> {
        let masks = match self.settings.allocator {
            Allocator::Range(masks) => masks,
            Allocator::Cloud => masks::from_tags(&self.locator, &node).await?,
        };
        let promised = {
            let mut ledger = self.ledger.get_or_try_init(|| self.open_ledger()).await?.lock().await;
            let Some(nodes) = &*self.context.nodes.borrow() else { return Ok(Next::Never) };
            ledger.promise(&node, masks, nodes, self.settings)
        };
        let blocks: Vec<_> = match promised {
            Ok(blocks) => blocks.iter().map(ToString::to_string).collect(),
            Err(exhausted) => {
                self.events.record(
                    node.reference(),
                    Severity::Warning,
                    "CIDRNotAvailable",
                    &exhausted.to_string(),
                );
                return Ok(Next::After(doubling(Duration::from_secs(1), round, Duration::from_secs(15))));
            }
        };
        // The API server refuses to change a pod CIDR, so this cannot overwrite another allocator's.
        let patch =
            json!({"metadata": {"uid": node.uid}, "spec": {"podCIDR": blocks.first(), "podCIDRs": blocks}});
        if let Err(error) =
            call(self.api.patch(&node.name, &PatchParams::default(), &Patch::Merge(patch))).await
        {
            let message = format!("Cannot assign {}: {error}", blocks.join(" and "));
            self.events.record(node.reference(), Severity::Warning, "CIDRAssignmentFailed", &message);
            return Err(error.into());
        }
        self.settings.cluster_cidrs.iter().copied().for_each(metrics::pod_cidr_allocated);
        tracing::info!(node = node.name, ?blocks, "assigned a pod CIDR");
        Ok(Next::Never)
    }

    /// The watch may not show the last blocks that an earlier leader gave, so the Nodes are read once.
    async fn open_ledger(&self) -> kube::Result<Mutex<Ledger>> {
        let (mut ledger, mut params) = (Ledger::default(), ListParams::default().limit(LIST_PAGE_SIZE));
        let watched = self.context.nodes.borrow().clone().unwrap_or_default();
        loop {
            let page = call(self.api.list(&params)).await?;
            for node in page.items.iter().map(NodeInfo::from) {
                if watched.get(&node.name).is_none_or(|shown| shown.pod_cidrs != node.pod_cidrs) {
                    ledger.note(&node);
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(Mutex::new(ledger));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_outside_the_cluster_cidr_is_named() {
        let settings = Settings {
            cluster_cidrs: vec!["10.244.0.0/16".parse().unwrap()],
            service_cidrs: Vec::new(),
            allocator: Allocator::Cloud,
            filter: Default::default(),
        };
        let check = |block: &str| {
            let node = NodeInfo { name: "a".into(), pod_cidrs: vec![block.into()], ..Default::default() };
            refuse_stray_blocks(&[("a".into(), Arc::new(node))].into(), &settings)
                .map_err(|error| error.to_string())
        };
        assert_eq!(check("10.244.3.0/24"), Ok(()));
        assert_eq!(
            check("10.9.0.0/24").unwrap_err(),
            "Node a has the pod CIDR 10.9.0.0/24, which is outside --cluster-cidr"
        );
    }
}
