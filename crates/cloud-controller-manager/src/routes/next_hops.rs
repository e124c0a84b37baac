//! Where each Node's routes lead. Azure is asked, because a kubelet can claim any address.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use azure_cloud::arm::{ArmError, ErrorKind};

use tokio::sync::watch;

use crate::{
    cluster::NodeInfo,
    context::Context,
    nodes::{
        locate::{Locator, vm_id},
        visits::{Next, Visits, doubling},
    },
};

const VISITS: Visits = Visits { purpose: "read the VM's addresses", at_once: 32, gap: Duration::ZERO };
/// An address change shows on the Node, which starts a new read. This is for one that never does.
const RECHECK_PERIOD: Duration = Duration::from_secs(10 * 60);

/// By Node name.
pub type NextHops = HashMap<String, NextHop>;

#[derive(Clone, Debug, PartialEq)]
pub struct NextHop {
    pub asked_of: Identity,
    /// The VM's addresses, those of its primary interface first, or why they are unknown.
    pub addresses: Result<Vec<IpAddr>, String>,
}

/// An answer is void once any of this has changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    uid: String,
    provider_id: Option<String>,
    internal_ips: Vec<IpAddr>,
}

impl Identity {
    pub fn of(node: &NodeInfo) -> Self {
        Self {
            uid: node.uid.clone(),
            provider_id: node.provider_id.clone(),
            internal_ips: node.internal_ips().collect(),
        }
    }
}

/// Keeps `hops` current for every Node that needs routes.
pub async fn follow(context: &Context, hops: &watch::Sender<NextHops>) -> anyhow::Result<()> {
    let locator = &Locator::new(context);
    let concern =
        |node: &NodeInfo| (!node.pod_cidrs.is_empty() && !node.is_unmanaged()).then(|| Identity::of(node));
    let visit = |node: Arc<NodeInfo>, round: u32| async move {
        let asked_of = Identity::of(&node);
        let outcome = read(locator, &node, &asked_of.internal_ips).await;
        let agrees = |found: &Vec<IpAddr>| {
            !asked_of.internal_ips.is_empty()
                && asked_of.internal_ips.iter().all(|address| found.contains(address))
        };
        // ARM can lag behind the Node, so a disagreement is looked at again soon, but only a few times.
        let first_wait =
            if outcome.as_ref().is_ok_and(agrees) { RECHECK_PERIOD } else { Duration::from_secs(2) };
        let hop = NextHop { asked_of, addresses: outcome.clone().map_err(|error| error.to_string()) };
        hops.send_if_modified(|hops| record(hops, &node.name, hop));
        match outcome {
            Err(error) if error.kind != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(Next::After(doubling(first_wait, round.saturating_mul(3), RECHECK_PERIOD))),
        }
    };
    VISITS.run(context.nodes.clone(), &context.progress, concern, visit).await
}

pub(super) async fn read(
    locator: &Locator<'_>,
    node: &NodeInfo,
    expected: &[IpAddr],
) -> Result<Vec<IpAddr>, ArmError> {
    if let Some(vm) = vm_id(node)
        && let Some(addresses) = locator.machines.listed_addresses(&vm, expected).await
    {
        return Ok(addresses);
    }
    let machine = locator.required_machine_of(node).await?;
    Ok(locator.machines.primary_interface(&machine, expected).await?.addresses)
}

/// A failure never replaces an answer to the same question. Returns whether anything changed.
fn record(hops: &mut NextHops, node: &str, hop: NextHop) -> bool {
    let stands = |held: &NextHop| *held == hop || held.asked_of == hop.asked_of && hop.addresses.is_err();
    let is_news = !hops.get(node).is_some_and(stands);
    if is_news {
        hops.insert(node.to_owned(), hop);
    }
    is_news
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_read_replaces_only_the_answer_for_an_earlier_node() {
        let hop = |uid: &str, addresses| NextHop {
            asked_of: Identity::of(&NodeInfo { uid: uid.into(), ..Default::default() }),
            addresses,
        };
        let mut hops = NextHops::new();
        assert!(record(&mut hops, "a", hop("1", Ok(vec!["10.0.0.4".parse().unwrap()]))));
        assert!(!record(&mut hops, "a", hop("1", Err("throttled".into()))));
        assert!(record(&mut hops, "a", hop("2", Err("throttled".into()))));
    }
}
