//! `--drain-nodes`: stops new connections to the nodes that Azure is about to take away.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
};

use azure_cloud::{
    network::{AdminState, Pool, PoolEdit},
    node::SCHEDULED_EVENT,
};

use super::{
    Wanted, is_preconfigured,
    roster::{Member, Roster},
};
use crate::{
    cluster::NodeInfo,
    load_balancer::{
        intent::Goal,
        plan::{KnownService, world::World},
    },
};

/// Adds to `edit` the entries to drain and to restore. One that it adds is drained by the next write.
/// Without the flag it only restores, so that turning it off leaves no node down.
pub fn follow_taints(
    world: &World<'_>,
    wanted: &Wanted<'_>,
    roster: &Roster<'_>,
    pool: &Pool,
    edit: &mut PoolEdit,
) {
    let removed: HashSet<_> = edit.remove.iter().map(|entry| entry.ip).collect();
    let kept = || pool.addresses.iter().filter(|entry| !removed.contains(&entry.ip));
    let leaving = to_drain(world, wanted, roster, pool, kept().map(|entry| entry.ip));
    for entry in kept() {
        // A state on an entry without our mark is somebody else's decision.
        let has_state = pool.admin_states.contains_key(&entry.ip);
        match leaving.contains(&entry.ip) {
            true if !has_state => edit.drain.push(entry.clone()),
            false if entry.is_drained() => edit.restore.push(entry.clone()),
            _ => {}
        }
    }
}

/// Notice comes minutes ahead, so a node stays in use for as long as no other can take its traffic.
fn to_drain(
    world: &World<'_>,
    wanted: &Wanted<'_>,
    roster: &Roster<'_>,
    pool: &Pool,
    entries: impl Iterator<Item = IpAddr>,
) -> HashSet<IpAddr> {
    let is_marked = |node: &NodeInfo| node.has_taint(SCHEDULED_EVENT);
    // Azure has no admin state on Azure Stack Hub, or beside inbound NAT rules.
    let has_states = !world.config.azure_stack && !pool.has_nat_rules;
    // A preconfigured pool is written only while it is new, so nothing would restore the entry.
    let may_drain = world.options.drain_nodes && has_states && !is_preconfigured(world, &pool.id.top());
    if !may_drain || !roster.0.iter().any(|member| is_marked(member.node)) {
        return HashSet::new();
    }
    let entries: HashSet<_> = entries.collect();
    let (mut marked, mut staying) = (HashMap::new(), HashSet::new());
    for member @ &Member { node, .. } in &roster.0 {
        let Some(ip) = member.address(wanted.family).filter(|ip| entries.contains(ip)) else { continue };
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
        |known: &&KnownService| wanted.users.contains(&known.service.uid) || known.service.is_paused();
    let users = world.cluster.services.values().filter(may_use);
    // Only the nodes of its endpoints answer for a Local Service, which an invalid one may be.
    let local = users.filter(|known| !matches!(&known.service.goal, Goal::Serve(intent) if !intent.local));
    for key in local.map(|known| known.service.key()) {
        let Some(hosts) = world.cluster.endpoints.get(&key) else { continue };
        let unready = world.cluster.unready_endpoint_nodes.get(&key);
        let answers = |host: &&String| unready.is_none_or(|unready| !unready.contains(*host));
        if !hosts.iter().filter(answers).any(|host| staying.contains(host.as_str())) {
            hosts.iter().for_each(|host| _ = marked.remove(host.as_str()));
        }
    }
    marked.into_values().collect()
}
