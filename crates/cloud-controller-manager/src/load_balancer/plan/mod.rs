//! The planner: a pure function from the cluster and the snapshot to the writes that are safe now.
//!
//! There is no state machine for a Service. Each step below writes only what its conditions allow,
//! and the order of writes falls out of those conditions over successive plans.

mod address;
mod azure;
mod balancer;
mod basic;
mod blocker;
mod case;
mod conflicts;
mod inputs;
mod known_node;
mod machine_names;
mod orphans;
mod outcome;
mod placement;
mod pool;
mod private_link;
mod public_ip;
mod security;
mod stance;
mod world;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use azure_cloud::arm::ResourceId;

pub use azure::{ReadRequest, ReadRequests};
pub use blocker::{Blocker, Failure, WaitingOn};
pub use inputs::{
    Cluster, EndpointNodes, EngineState, KnownService, Migration, Options, Quarantine, Settings,
    UsedResources,
};
pub use known_node::KnownNode;
pub use orphans::{Orphan, OrphanKind};
pub use outcome::{Outcome, State, is_published};
pub use write::{Action, Write};

use self::{azure::Azure, case::Case, world::World};
use super::{
    intent::{Goal, Uid},
    snapshot::Snapshot,
};

#[derive(Default)]
pub struct Plan {
    pub writes: Vec<Write>,
    pub outcomes: BTreeMap<Uid, Outcome>,
    /// The reads that it rests on or is waiting for.
    pub read_requests: ReadRequests,
    pub pools_in_sync: BTreeSet<ResourceId>,
    pub orphans: Vec<Orphan>,
    /// The orphans whose grace period may run.
    pub deletable: Vec<ResourceId>,
}

pub fn plan(
    settings: &Settings,
    options: &Options,
    cluster: &Cluster,
    snapshot: &Snapshot,
    engine: &EngineState<'_>,
) -> Plan {
    let azure = Azure::new(&settings.config, snapshot);
    // Nearly every Service needs these, so they are kept at hand for the first one.
    let _ = (azure.list(&azure.ip_list(None)), azure.security_group(), azure.zones());
    let mut plan = Plan::default();
    let cases = match azure.balancers() {
        Ok(balancers) => plan.decide(&World::new(settings, options, cluster, engine, &azure, balancers)),
        Err(unread) => {
            let mut cases: Vec<_> = cluster.services.values().map(Case::new).collect();
            cases.iter_mut().for_each(|case| case.block(unread.clone()));
            cases
        }
    };
    let ours = cases.into_iter().filter(|case| case.service.goal != Goal::Foreign);
    plan.outcomes = ours.map(|case| (case.uid(), outcome(case, engine))).collect();
    plan.read_requests = azure.into_demands();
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
        self.pools_in_sync = pools.finish(writes);
        private_link::plan(world, &mut cases, writes);
        public_ip::plan(world, &mut cases, &ips, &closing, &changes.stranded, writes);
        cases
    }
}

fn outcome(mut case: Case<'_>, engine: &EngineState<'_>) -> Outcome {
    let uid = case.uid();
    let is_being_written =
        || engine.in_flight.values().any(|write| !write.changes_members() && write.services.contains(&uid));
    if case.blocker.is_none() && case.is_leaving() && is_being_written() {
        case.wait_for("a write that is under way");
    }
    if case.bindings().iter().any(|binding| binding.address().is_none()) {
        case.wait_for("its addresses");
    }
    let state = match case.blocker.take() {
        Some(blocker) => State::Blocked(blocker),
        None if case.is_leaving() => State::Removed,
        None => {
            let mut addresses: Vec<_> = case.bindings().iter().filter_map(case::Binding::address).collect();
            for address in &case.service.lenient.additional_ips {
                if !addresses.contains(address) {
                    addresses.push(*address);
                }
            }
            State::Ready(addresses)
        }
    };
    let is_settled = matches!(&state, State::Ready(addresses) if !case.has_leftovers && is_published(addresses, &case.service.published));
    Outcome {
        state,
        notices: case.notices,
        used_resources: case.used_resources,
        is_settled,
        pools_in_sync: case.pools_in_sync,
    }
}
