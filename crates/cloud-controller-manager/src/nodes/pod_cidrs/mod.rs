//! The node-ipam controller: gives each Node one block of every cluster CIDR for its pods.
//!
//! `allocations.rs` knows which blocks are in use, `blocks.rs` finds a free one, and `mask_tags.rs` reads the
//! block size from Azure for the cloud allocator.

mod allocations;
mod blocks;
mod mask_tags;
mod settings;
mod usage;

use std::{sync::Arc, time::Duration};

use anyhow::bail;
use azure_cloud::backoff::Backoff;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api,
    api::{ListParams, Patch, PatchParams},
    core::SelectorExt,
};
use serde_json::json;
pub use settings::{Allocator, Masks, Settings};
use tokio::sync::{Mutex, OnceCell};

use self::allocations::Allocations;
use super::{
    vm_lookup::VmLookup,
    work_queue::{NodeWorkQueue, Requeue},
};
use crate::{
    cluster::{Listing, NodeInfo, Recorder, Severity, call},
    context::Context,
    metrics,
};

const QUEUE: NodeWorkQueue =
    NodeWorkQueue { purpose: "assign a pod CIDR", concurrency: 32, min_interval: Duration::ZERO };
/// While no block is free.
const EXHAUSTED_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));
const LIST_PAGE_SIZE: u32 = 250;

pub async fn run(context: Context, settings: Settings) -> anyhow::Result<()> {
    if settings.allocator == Allocator::Cloud {
        refuse_stray_blocks(&context.wait_for_nodes().await?, &settings)?;
    }
    let (events, delivery) = Recorder::new(context.kube.clone(), "cidrAllocator");
    let controller = &Controller {
        context: &context,
        settings: &settings,
        api: Api::all(context.kube.clone()),
        lookup: VmLookup::new(&context),
        allocations: OnceCell::new(),
        events,
    };
    let trigger = |node: &NodeInfo| {
        let can_be_sized = settings.allocator != Allocator::Cloud || node.provider_id.is_some();
        (node.pod_cidrs.is_empty() && !node.deleting && can_be_sized).then_some(())
    };
    let assignments = QUEUE.run(context.nodes.clone(), &context.progress, trigger, |node, successes| {
        controller.assign(node, successes)
    });
    tokio::select! {
        outcome = assignments => outcome,
        outcome = usage::export(context.nodes.clone(), &settings.cluster_cidrs) => outcome,
        () = delivery => Ok(()),
    }
}

/// A pod CIDR outside every cluster CIDR most likely means that `--cluster-cidr` is wrong.
fn refuse_stray_blocks(nodes: &Listing<NodeInfo>, settings: &Settings) -> anyhow::Result<()> {
    for node in nodes.values().filter(|node| settings.node_filter.matches(&node.labels)) {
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
    lookup: VmLookup<'a>,
    allocations: OnceCell<Mutex<Allocations>>,
    events: Recorder,
}

impl Controller<'_> {
    async fn assign(&self, node: Arc<NodeInfo>, successes: u32) -> anyhow::Result<Requeue> {
        let masks = match self.settings.allocator {
            Allocator::Range(masks) => masks,
            Allocator::Cloud => mask_tags::masks_for(&self.lookup, &node).await?,
        };
        let reserved = {
            let mut allocations =
                self.allocations.get_or_try_init(|| self.load_allocations()).await?.lock().await;
            let Some(nodes) = &*self.context.nodes.borrow() else { return Ok(Requeue::Never) };
            allocations.reserve(&node, masks, nodes, self.settings)
        };
        let blocks: Vec<_> = match reserved {
            Ok(blocks) => blocks.iter().map(ToString::to_string).collect(),
            Err(exhausted) => {
                self.events.record(
                    node.reference(),
                    Severity::Warning,
                    "CIDRNotAvailable",
                    &exhausted.to_string(),
                );
                return Ok(Requeue::After(EXHAUSTED_BACKOFF.delay(successes)));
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
        Ok(Requeue::Never)
    }

    /// The watch may not yet show the last blocks that the previous leader assigned, so the Nodes are listed
    /// once.
    async fn load_allocations(&self) -> kube::Result<Mutex<Allocations>> {
        let (mut allocations, mut params) =
            (Allocations::default(), ListParams::default().limit(LIST_PAGE_SIZE));
        let watched = self.context.nodes.borrow().clone().unwrap_or_default();
        loop {
            let page = call(self.api.list(&params)).await?;
            for node in page.items.iter().map(NodeInfo::from) {
                if watched.get(&node.name).is_none_or(|shown| shown.pod_cidrs != node.pod_cidrs) {
                    allocations.reserve_existing(&node);
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(Mutex::new(allocations));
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
            node_filter: Default::default(),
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
