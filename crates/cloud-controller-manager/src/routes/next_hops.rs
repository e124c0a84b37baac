//! Reads each Node's next hop from its VM. The Node's own addresses are not trusted, because a kubelet can
//! claim any address.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use azure_cloud::{
    arm::{ArmError, ErrorKind},
    backoff::Backoff,
};
use tokio::sync::watch;

use crate::{
    cluster::NodeInfo,
    context::Context,
    nodes::{
        provider_id::vm_id,
        vm_lookup::VmLookup,
        work_queue::{NodeWorkQueue, Requeue},
    },
};

const QUEUE: NodeWorkQueue =
    NodeWorkQueue { purpose: "read the VM's addresses", concurrency: 32, min_interval: Duration::ZERO };
/// An address change usually shows on the Node, which triggers a read. This period catches the rest.
const RECHECK_PERIOD: Duration = Duration::from_secs(10 * 60);

/// By Node name.
pub type NextHops = HashMap<String, NextHop>;

#[derive(Clone, Debug, PartialEq)]
pub struct NextHop {
    pub identity: NodeIdentity,
    /// The VM's addresses, those of its primary interface first, or why they are unknown.
    pub addresses: Result<Vec<IpAddr>, String>,
}

/// The fields of a Node whose change makes its next hop outdated.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeIdentity {
    uid: String,
    provider_id: Option<String>,
    internal_ips: Vec<IpAddr>,
}

impl NodeIdentity {
    pub fn of(node: &NodeInfo) -> Self {
        Self {
            uid: node.uid.clone(),
            provider_id: node.provider_id.clone(),
            internal_ips: node.internal_ips().collect(),
        }
    }
}

/// What Azure said of the Node as it is now.
pub fn known_addresses<'a>(hops: &'a NextHops, node: &NodeInfo) -> Option<&'a Result<Vec<IpAddr>, String>> {
    hops.get(&node.name).filter(|hop| hop.identity == NodeIdentity::of(node)).map(|hop| &hop.addresses)
}

/// Keeps `hops` current for every Node that needs routes.
pub async fn keep_current(context: &Context, hops: &watch::Sender<NextHops>) -> anyhow::Result<()> {
    let lookup = &VmLookup::new(context);
    let trigger = |node: &NodeInfo| {
        (!node.pod_cidrs.is_empty() && !node.is_unmanaged()).then(|| NodeIdentity::of(node))
    };
    let sync = |node: Arc<NodeInfo>, successes: u32| async move {
        let identity = NodeIdentity::of(&node);
        let outcome = read(lookup, &node, &identity.internal_ips).await;
        let agrees = |found: &Vec<IpAddr>| {
            !identity.internal_ips.is_empty()
                && identity.internal_ips.iter().all(|address| found.contains(address))
        };
        // ARM can lag behind the Node, so a mismatch is read again soon. That wait grows eightfold each time.
        let first_wait =
            if outcome.as_ref().is_ok_and(agrees) { RECHECK_PERIOD } else { Duration::from_secs(2) };
        let hop = NextHop {
            identity,
            addresses: outcome.clone().map_err(|error| error.without_request_id().to_string()),
        };
        hops.send_if_modified(|hops| record(hops, &node.name, hop));
        match outcome {
            Err(error) if error.kind != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(Requeue::After(
                Backoff::new(first_wait, RECHECK_PERIOD).delay(successes.saturating_mul(3)),
            )),
        }
    };
    QUEUE.run(context.nodes.clone(), &context.progress, trigger, sync).await
}

pub(super) async fn read(
    lookup: &VmLookup<'_>,
    node: &NodeInfo,
    expected: &[IpAddr],
) -> Result<Vec<IpAddr>, ArmError> {
    if let Some(id) = vm_id(node)
        && let Some(addresses) = lookup.vms.listed_addresses(&id, expected).await
    {
        return Ok(addresses);
    }
    let vm = lookup.require_vm_of(node).await?;
    Ok(lookup.vms.primary_interface(&vm, expected).await?.addresses)
}

/// Stores the result of a read, and returns whether anything changed. A failed read never replaces an earlier
/// result for the same Node identity.
fn record(hops: &mut NextHops, node: &str, hop: NextHop) -> bool {
    let is_still_valid =
        |known: &NextHop| *known == hop || known.identity == hop.identity && hop.addresses.is_err();
    let has_changed = !hops.get(node).is_some_and(is_still_valid);
    if has_changed {
        hops.insert(node.to_owned(), hop);
    }
    has_changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_read_replaces_only_the_answer_for_an_earlier_node() {
        let hop = |uid: &str, addresses| NextHop {
            identity: NodeIdentity::of(&NodeInfo { uid: uid.into(), ..Default::default() }),
            addresses,
        };
        let mut hops = NextHops::new();
        assert!(record(&mut hops, "a", hop("1", Ok(vec!["10.0.0.4".parse().unwrap()]))));
        assert!(!record(&mut hops, "a", hop("1", Err("throttled".into()))));
        assert!(record(&mut hops, "a", hop("2", Err("throttled".into()))));
    }
}
