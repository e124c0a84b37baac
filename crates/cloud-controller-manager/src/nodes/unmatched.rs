//! Tells a Node that no VM could be matched to it, and what was tried.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use azure_cloud::node::UNINITIALISED_TAINT;

use super::{
    locate::{Locator, has_canonical_id, is_ours},
    visits::{Next, Visits, doubling},
};
use crate::{
    cluster::{NodeInfo, Recorder, Severity},
    context::Context,
};

const VISITS: Visits = Visits { purpose: "find the Node's VM", at_once: 16, gap: Duration::from_millis(100) };
/// Each search lists a resource group, so those that keep failing become rare.
pub const SLOWEST_SEARCH: Duration = Duration::from_secs(5 * 60);
/// Events expire after an hour, so a state that lasts is told again.
const REMINDER: Duration = Duration::from_secs(20 * 60);

pub struct UnmatchedNodes {
    events: Recorder,
    /// The last message for each Node, by UID.
    told: Mutex<HashMap<String, (String, Instant)>>,
}

impl UnmatchedNodes {
    pub fn new(events: Recorder) -> Self {
        Self { events, told: Mutex::default() }
    }

    pub fn warn(&self, node: &NodeInfo, tried: &str) {
        let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        if told.get(&node.uid).is_some_and(|(last, at)| last == tried && at.elapsed() < REMINDER) {
            return;
        }
        told.retain(|_, (_, at)| at.elapsed() < REMINDER);
        told.insert(node.uid.clone(), (tried.to_owned(), Instant::now()));
        let message = format!(
            "Keeping the Node, which cannot be matched to a VM: {tried}. Give it its VM's provider ID or, if it \
             has no Azure VM, the label kubernetes.azure.com/managed=false"
        );
        self.events.record(node.reference(), Severity::Warning, "VMNotFound", &message);
    }

    /// Looks for the VMs of the Nodes that the lifecycle checks leave out. `period` is `--node-monitor-period`.
    pub async fn search(&self, context: &Context, period: Duration) -> anyhow::Result<()> {
        let locator = &Locator::new(context);
        let visit = |node: Arc<NodeInfo>, round: u32| async move {
            // A node manager usually gives a new Node its provider ID within moments.
            if round > 0 || !node.has_taint(UNINITIALISED_TAINT) {
                let Err(unmatched) = locator.machine_of(&node).await? else { return Ok(Next::Never) };
                self.warn(&node, &unmatched.tried);
            }
            Ok(Next::After(doubling(period, round, SLOWEST_SEARCH)))
        };
        let concern = |node: &NodeInfo| needs_search(node).then(|| (node.provider_id.clone(), node.ready));
        VISITS.run(context.nodes.clone(), &context.progress, concern, visit).await
    }
}

fn needs_search(node: &NodeInfo) -> bool {
    !node.is_unmanaged() && !has_canonical_id(node) && (node.ready || !is_ours(node))
}
