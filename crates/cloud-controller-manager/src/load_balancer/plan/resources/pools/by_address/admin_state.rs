//! `--drain-nodes`: stops new connections to the nodes that Azure is about to take away.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
};

use azure_cloud::{
    network::{AdminState, Pool, PoolEdit},
    node::SCHEDULED_EVENT,
};

use crate::{
    cluster::NodeInfo,
    load_balancer::{
        intent::Goal,
        plan::{
            inputs::KnownService,
            known_node::KnownNode,
            observed::{Observed, is_preconfigured},
            resources::pools::desired::DesiredPool,
        },
    },
};

/// Adds to `edit` the entries to drain and to restore. One that it adds is drained by the next write.
/// Without the flag it only restores, so that turning it off leaves no node down.
pub fn follow_taints(observed: &Observed<'_>, desired: &DesiredPool<'_>, pool: &Pool, edit: &mut PoolEdit) {
    let removed: HashSet<_> = edit.remove.iter().map(|entry| entry.ip).collect();
    let remaining = || pool.addresses.iter().filter(|entry| !removed.contains(&entry.ip));
    let leaving = to_drain(observed, desired, pool, remaining().map(|entry| entry.ip));
    for entry in remaining() {
        // A state on an entry without our mark is somebody else's decision.
        let has_state = pool.admin_states.contains_key(&entry.ip);
        match leaving.contains(&entry.ip) {
            true if !has_state => edit.drain.push(entry.clone()),
            false if entry.is_drained() => edit.restore.push(entry.clone()),
            _ => {}
        }
    }
}

/// Azure gives notice minutes ahead, so a node stays in use for as long as no other can take its traffic.
fn to_drain(
    observed: &Observed<'_>,
    desired: &DesiredPool<'_>,
    pool: &Pool,
    entries: impl Iterator<Item = IpAddr>,
) -> HashSet<IpAddr> {
    let is_marked = |node: &NodeInfo| node.has_taint(SCHEDULED_EVENT);
    // Azure has no admin state on Azure Stack Hub, or beside inbound NAT rules.
    let has_states = !observed.config.azure_stack && !pool.has_nat_rules;
    // A preconfigured pool is written only while it is new, so nothing would restore the entry.
    let may_drain = observed.options.drain_nodes && has_states && !is_preconfigured(observed, &pool.id.top());
    let nodes = || observed.cluster.nodes.values().filter(|known| !known.is_deleted);
    if !may_drain || !nodes().any(|known| is_marked(&known.node)) {
        return HashSet::new();
    }
    let entries: HashSet<_> = entries.collect();
    let (mut marked, mut staying) = (HashMap::new(), HashSet::new());
    for known @ KnownNode { node, .. } in nodes() {
        let Some(ip) = known.internal_ip(desired.family).filter(|ip| entries.contains(ip)) else { continue };
        if is_marked(node) {
            marked.insert(node.name.as_str(), ip);
        } else if node.ready && pool.admin_states.get(&ip) != Some(&AdminState::Down) {
            staying.insert(node.name.as_str());
        }
    }
    if staying.is_empty() {
        return HashSet::new();
    }
    // A paused Service counts as no pool's user, but its rules still send traffic.
    let may_use =
        |known: &&KnownService| desired.users.contains(&known.service.uid) || known.service.is_paused();
    let users = observed.cluster.services.values().filter(may_use);
    // Only the nodes of its endpoints answer for a Local Service, which an invalid one may be.
    let local = users.filter(|known| !matches!(&known.service.goal, Goal::Serve(intent) if !intent.local));
    for key in local.map(|known| known.service.key()) {
        let Some(endpoint_nodes) = observed.cluster.endpoints.get(&key) else { continue };
        let unready = observed.cluster.unready_endpoint_nodes.get(&key);
        let answers = |name: &&String| unready.is_none_or(|unready| !unready.contains(*name));
        if !endpoint_nodes.iter().filter(answers).any(|name| staying.contains(name.as_str())) {
            endpoint_nodes.iter().for_each(|name| _ = marked.remove(name.as_str()));
        }
    }
    marked.into_values().collect()
}
