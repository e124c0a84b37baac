//! The planner: a pure function from the cluster and the snapshot to the writes that are safe now.
//!
//! There is no state machine for a Service. Each step below writes only what its conditions allow,
//! and the order of writes falls out of those conditions over successive plans.

mod address;
mod azure;
mod balancer;
mod basic;
mod case;
mod conflicts;
mod inputs;
mod known_node;
mod machine_names;
mod orphans;
mod placement;
mod pool;
mod private_link;
mod public_ip;
mod security;
mod stance;
#[cfg(test)]
mod tests;
mod world;
mod write;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use azure_cloud::arm::ResourceId;

pub use azure::{Demand, Demands};
pub use inputs::{Cluster, Hold, Hosts, KnownService, Memory, Migration, Options, Settings, Trail};
pub use known_node::KnownNode;
pub use orphans::{Orphan, OrphanKind};
pub use private_link::private_link_remedy;
pub use write::{Action, Write};

use self::{azure::Azure, case::Case, world::World};
use super::{
    intent::{Goal, Uid},
    notice::Notice,
    snapshot::Snapshot,
};

#[derive(Default)]
pub struct Plan {
    pub writes: Vec<Write>,
    pub outcomes: BTreeMap<Uid, Outcome>,
    /// The reads that it rests on or is waiting for.
    pub demands: Demands,
    pub pools_in_step: BTreeSet<ResourceId>,
    pub orphans: Vec<Orphan>,
    /// The orphans whose grace period may run.
    pub deletable: Vec<ResourceId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub state: State,
    /// Beside those that the Service has by itself.
    pub notices: Vec<Notice>,
    pub trail: Trail,
    /// Ready, and nothing that it gave up is left.
    pub is_settled: bool,
    pub pools_in_step: bool,
}

impl Outcome {
    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Blocked(Obstacle::Waiting(_)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Ready(Vec<IpAddr>),
    Removed,
    Blocked(Obstacle),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// What it is waiting for. This passes by itself.
    Waiting(String),
    Failed(String),
}

pub fn plan(settings: &Settings, cluster: &Cluster, snapshot: &Snapshot, memory: &Memory) -> Plan {
    plan_with(settings, &Options::default(), cluster, snapshot, memory)
}

pub fn plan_with(
    settings: &Settings,
    options: &Options,
    cluster: &Cluster,
    snapshot: &Snapshot,
    memory: &Memory,
) -> Plan {
    let azure = Azure::new(&settings.config, snapshot);
    // Nearly every Service needs these, so they are kept at hand for the first one.
    let _ = (azure.list(&azure.ip_list(None)), azure.security_group(), azure.zones());
    let mut plan = Plan::default();
    let cases = match azure.balancers() {
        Ok(balancers) => plan.decide(&World::new(settings, options, cluster, memory, &azure, balancers)),
        Err(unread) => {
            let mut cases: Vec<_> = cluster.services.values().map(Case::new).collect();
            cases.iter_mut().for_each(|case| case.block(unread.clone()));
            cases
        }
    };
    let ours = cases.into_iter().filter(|case| case.service.goal != Goal::Foreign);
    plan.outcomes = ours.map(|case| (case.uid(), outcome(case, memory))).collect();
    plan.demands = azure.into_demands();
    plan
}

impl Plan {
    fn decide<'a>(&mut self, world: &World<'a>) -> Vec<Case<'a>> {
        let (mut cases, writes) = (world.open_cases(), &mut self.writes);
        let retired = stance::take(world, &mut cases, writes);
        conflicts::resolve(world, &mut cases);
        let ips = public_ip::Inventory::take(world, &mut cases);
        let mut pools = pool::Pools::plan(world, &mut cases);
        let closing = security::plan(world, &mut cases, &pools, writes);
        let changes = balancer::plan(world, &mut cases, &pools, &closing, writes);
        for doomed in retired.into_iter().map(|balancer| (balancer, BTreeSet::new())).chain(changes.emptied) {
            pools.delete_balancer(world, &mut cases, doomed, writes);
        }
        self.see_to_orphans(world, &mut cases, &ips, &mut pools);
        let writes = &mut self.writes;
        self.pools_in_step = pools.finish(writes);
        private_link::plan(world, &mut cases, writes);
        public_ip::plan(world, &mut cases, &ips, &closing, &changes.stranded, writes);
        cases
    }
}

fn outcome(mut case: Case<'_>, memory: &Memory) -> Outcome {
    let uid = case.uid();
    let is_being_written =
        || memory.in_flight.values().any(|write| !write.changes_members() && write.services.contains(&uid));
    if case.obstacle.is_none() && case.is_leaving() && is_being_written() {
        case.wait_for("a write that is under way");
    }
    if case.bindings().iter().any(|binding| binding.address().is_none()) {
        case.wait_for("its addresses");
    }
    let state = match case.obstacle.take() {
        Some(obstacle) => State::Blocked(obstacle),
        None if case.is_leaving() => State::Removed,
        None => {
            let mut addresses: Vec<_> = case.bindings().iter().filter_map(case::Binding::address).collect();
            for address in &case.service.hints.additional_ips {
                if !addresses.contains(address) {
                    addresses.push(*address);
                }
            }
            State::Ready(addresses)
        }
    };
    let is_settled = matches!(&state, State::Ready(addresses) if !case.has_leftovers && is_published(addresses, &case.service.published));
    Outcome { state, notices: case.notices, trail: case.trail, is_settled, pools_in_step: case.pools_in_step }
}

/// Whether a status shows these addresses. Their order is no reason to write it.
pub fn is_published(addresses: &[IpAddr], published: &[IpAddr]) -> bool {
    BTreeSet::from_iter(addresses) == BTreeSet::from_iter(published)
}
