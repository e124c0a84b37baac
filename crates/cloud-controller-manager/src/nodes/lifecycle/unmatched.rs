//! Warns with an Event about each Node that cannot be matched to a VM, and says what was tried.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use azure_cloud::{backoff::Backoff, node::UNINITIALISED_TAINT};

use crate::{
    cluster::{NodeInfo, Recorder, Severity},
    context::Context,
    nodes::{
        provider_id::{has_canonical_id, is_ours},
        vm_lookup::VmLookup,
        work_queue::{NodeWorkQueue, Requeue},
    },
};

const QUEUE: NodeWorkQueue = NodeWorkQueue {
    purpose: "find the Node's VM",
    concurrency: 16,
    min_interval: Duration::from_millis(100),
};
/// Each search lists a resource group, so those that keep failing become rare.
pub const MAX_SEARCH_INTERVAL: Duration = Duration::from_secs(5 * 60);
/// Events expire after an hour, so the warning is repeated while it applies.
const REPEAT_PERIOD: Duration = Duration::from_secs(20 * 60);

pub struct UnmatchedNodes {
    events: Recorder,
    /// The last message for each Node, by UID.
    warned: Mutex<HashMap<String, (String, Instant)>>,
}

impl UnmatchedNodes {
    pub fn new(events: Recorder) -> Self {
        Self { events, warned: Mutex::default() }
    }

    pub fn warn(&self, node: &NodeInfo, tried: &str) {
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        if warned.get(&node.uid).is_some_and(|(last, at)| last == tried && at.elapsed() < REPEAT_PERIOD) {
            return;
        }
        warned.retain(|_, (_, at)| at.elapsed() < REPEAT_PERIOD);
        warned.insert(node.uid.clone(), (tried.to_owned(), Instant::now()));
        let message = format!(
            "Keeping the Node, which cannot be matched to a VM: {tried}. Give it its VM's provider ID or, if it \
             has no Azure VM, the label kubernetes.azure.com/managed=false"
        );
        self.events.record(node.reference(), Severity::Warning, "VMNotFound", &message);
    }

    /// Looks for the VMs of the Nodes that the lifecycle checks leave out. `period` is `--node-monitor-period`.
    pub async fn search(&self, context: &Context, period: Duration) -> anyhow::Result<()> {
        let lookup = &VmLookup::new(context);
        let sync = |node: Arc<NodeInfo>, successes: u32| async move {
            // A node manager usually gives a new Node its provider ID within moments.
            if successes > 0 || !node.has_taint(UNINITIALISED_TAINT) {
                let Err(unmatched) = lookup.vm_of(&node).await? else { return Ok(Requeue::Never) };
                self.warn(&node, &unmatched.tried);
            }
            Ok(Requeue::After(Backoff::new(period, MAX_SEARCH_INTERVAL).delay(successes)))
        };
        let trigger = |node: &NodeInfo| needs_search(node).then(|| (node.provider_id.clone(), node.ready));
        QUEUE.run(context.nodes.clone(), &context.progress, trigger, sync).await
    }
}

fn needs_search(node: &NodeInfo) -> bool {
    !node.is_unmanaged() && !has_canonical_id(node) && (node.ready || !is_ours(node))
}
