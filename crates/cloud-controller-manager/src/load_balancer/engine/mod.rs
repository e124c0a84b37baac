//! The reconcile loop without its I/O: it is told what happened, and says what to do next.

mod addresses;
mod drift;
mod gathering;
mod grace;
mod holds;
mod late_writes;
mod memory;
mod read_lag;
mod reads;
mod request;
mod retries;
mod schedule;
mod tags;
mod tracking;
mod writes;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

use azure_cloud::arm::{ArmError, ErrorKind, ResourceId};

pub use drift::Repair;
pub use reads::Read;
pub use request::{Request, WriteTask};
pub use writes::WriteResult;

use self::{
    drift::Drift, gathering::Gathering, holds::Holds, memory::Memory, reads::Reads, retries::Retries,
};
use super::{
    intent::Uid,
    notice::Notice,
    plan::{self, Action, Blocker, Cluster, Failure, Options, Orphan, Outcome, Plan, Settings, State},
    snapshot::{Query, QueryResult, Snapshot, Tick, is_gone_instance},
};

pub struct Engine {
    settings: Settings,
    options: Options,
    cluster: Cluster,
    snapshot: Snapshot,
    memory: Memory,
    clock: Tick,
    reads: Reads,
    read_lag: read_lag::ReadLag,
    retries: Retries,
    holds: Holds,
    refused_addresses: addresses::RefusedAddresses,
    drift: Drift,
    late_writes: late_writes::LateWrites,
    /// Since when each orphan that may be deleted has been seen without a break.
    orphans_seen: HashMap<ResourceId, Instant>,
    /// Departed Services of which nothing is left.
    finished: Vec<Uid>,
    nodes_deleted: HashMap<String, Instant>,
    migrations_started: HashMap<ResourceId, Instant>,
    /// Writes that have ended, and the tick after which a read shows what they did.
    unconfirmed: HashMap<ResourceId, Tick>,
    /// Resources and lists whose ETags have moved since this tick. They are read before they are written.
    outdated: HashMap<ResourceId, Tick>,
    /// What each write for newcomers is waiting for.
    gatherings: HashMap<ResourceId, Gathering>,
    /// How long the last public IP took to create.
    ip_creation: Duration,
    node_added_at: Option<Instant>,
    /// Load balancers that were written last, so that it is their pools' turn.
    yielding: HashSet<ResourceId>,
    /// When each pool that needs another write was last given one.
    pools_written: HashMap<ResourceId, Tick>,
}

/// Whether this process holds the lock that writes need.
#[derive(Clone, Debug, PartialEq)]
pub enum LockState {
    Held,
    Pending,
    Refused(String),
}

pub struct Step {
    pub reads: Vec<Read>,
    pub tasks: Vec<WriteTask>,
    /// Some write is running, or would start with permission.
    pub needs_lock: bool,
    pub outcomes: BTreeMap<Uid, Outcome>,
    pub orphans: Vec<Orphan>,
    /// Those that have ended since the last step.
    pub repairs: Vec<Repair>,
    /// The kind of each resource that another writer keeps undoing, so that its write is held back.
    pub contested: Vec<&'static str>,
    /// When to step again if nothing else happens.
    pub wake_at: Option<Instant>,
}

impl Engine {
    pub fn new(settings: Settings, options: Options) -> Self {
        Self {
            settings,
            options,
            cluster: Cluster::default(),
            snapshot: Snapshot::default(),
            memory: Memory::default(),
            clock: 0,
            reads: Reads::new(options.refresh_period),
            read_lag: Default::default(),
            retries: Retries::default(),
            holds: Holds::default(),
            refused_addresses: HashMap::new(),
            drift: Drift::new(options.refresh_period),
            late_writes: Default::default(),
            orphans_seen: HashMap::new(),
            finished: Vec::new(),
            nodes_deleted: HashMap::new(),
            migrations_started: HashMap::new(),
            unconfirmed: HashMap::new(),
            outdated: HashMap::new(),
            gatherings: HashMap::new(),
            ip_creation: Duration::ZERO,
            node_added_at: None,
            yielding: HashSet::new(),
            pools_written: HashMap::new(),
        }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn tick(&mut self) -> Tick {
        self.clock += 1;
        self.clock
    }

    pub fn step(&mut self, now: Instant, lock_state: &LockState) -> Step {
        self.forget_finished();
        self.expire(now);
        self.reads.evict(now).iter().for_each(|query| self.snapshot.forget(query));
        self.end_grace_periods(now);
        self.note_changes(now);
        self.review_tags(now);
        self.memory.nsg_intact_at = self.drift.nsg_intact_at();
        let mut plan = self.plan(now);
        self.await_late_writes(&mut plan, now);
        self.remember(&plan);
        self.remember_addresses(&plan);
        self.explain_failures(&mut plan);
        self.retries.retain(
            now,
            plan.writes.iter().map(|write| &write.id).chain(self.memory.in_flight.keys()).collect(),
        );

        self.follow_drift(&mut plan, now);
        let gathering_ends_at = self.gather(&mut plan.writes, now);
        let startable = self.startable(std::mem::take(&mut plan.writes), &mut plan.read_requests, now);
        let needs_lock = !startable.is_empty() || self.memory.in_flight.len() > self.unconfirmed.len();
        let mut tasks = Vec::new();
        for write in startable {
            match lock_state {
                LockState::Held => {
                    self.watch_start(&write);
                    tasks.extend(self.start(write, now));
                }
                LockState::Pending => {}
                LockState::Refused(why) => {
                    blame(&mut plan.outcomes, &write.services, &Failure::LockUnavailable(why.clone()))
                }
            }
        }
        self.demand_confirmations(&mut plan.read_requests);
        let reads = self.reads.due(&plan.read_requests, now, &mut self.clock);
        let times = [
            self.reads.wake_at(),
            self.retries.wake_at(now),
            self.holds.wake_at(now),
            self.next_tag_retry(),
            self.drift.wake_at,
            self.time_orphans(plan.deletable, now),
            self.late_writes.wake_at(),
            gathering_ends_at,
        ];
        Step {
            reads,
            tasks,
            needs_lock,
            outcomes: plan.outcomes,
            orphans: plan.orphans,
            repairs: std::mem::take(&mut self.drift.repairs),
            contested: std::mem::take(&mut self.drift.contested),
            wake_at: times.into_iter().flatten().min(),
        }
    }

    /// Plans until the set of Services that are held back stops changing.
    fn plan(&mut self, now: Instant) -> Plan {
        loop {
            self.memory.quarantined = self.holds.in_force(now);
            let mut plan =
                plan::plan(&self.settings, &self.options, &self.cluster, &self.snapshot, &self.memory.view());
            let mut is_changed =
                self.holds.advance(plan.writes.iter().chain(self.memory.in_flight.values()), now);
            for write in plan.writes.iter().filter(|write| !self.memory.in_flight.contains_key(&write.id)) {
                if let Action::Overflow(limit) = &write.action {
                    let error = ArmError::new(ErrorKind::Refused, limit);
                    is_changed |= self.holds.refused(write, &error, &self.cluster, now);
                    blame(
                        &mut plan.outcomes,
                        &write.services,
                        &Failure::OverLimit { write: write.headline(), limit: limit.clone() },
                    );
                }
            }
            if !is_changed {
                plan.writes.retain(|write| !matches!(write.action, Action::Overflow(_)));
                return plan;
            }
        }
    }

    fn remember(&mut self, plan: &Plan) {
        self.memory.new_pools.retain(|pool| !plan.pools_in_sync.contains(pool));
        for (uid, outcome) in &plan.outcomes {
            self.follow(uid, outcome);
        }
    }

    /// A Service that is waiting for a write which keeps failing is told why.
    fn explain_failures(&self, plan: &mut Plan) {
        for write in &plan.writes {
            if let Some(problem) = self.retries.problem(write) {
                blame(&mut plan.outcomes, &write.services, problem);
            }
        }
    }

    pub fn read_finished(&mut self, read: &Read, outcome: Result<QueryResult, ArmError>, now: Instant) {
        let outcome = match (&read.query, outcome) {
            (Query::Get(id), Err(error)) if is_gone_instance(id, &error) => {
                Ok(QueryResult::Resources(Vec::new()))
            }
            (_, outcome) => outcome,
        };
        self.watch_read(&read.query, &outcome);
        let running = self.memory.in_flight.iter().filter(|(id, _)| !self.unconfirmed.contains_key(id));
        let mut ignored: HashSet<_> = running.map(|(_, write)| write.subject()).collect();
        self.read_lag.expire(now);
        if let Ok(QueryResult::Resources(found)) = &outcome {
            ignored.extend(self.read_lag.lagging_in(found).cloned());
        }
        let recorded = self.snapshot.record(&read.query, read.tick, outcome, |id| ignored.contains(id));
        if let Err(error) = &recorded {
            tracing::warn!(query = ?read.query, %error, "cannot read; trying again");
            self.late_writes.read_failed(&read.query, error);
        }
        let is_running = |id: &ResourceId| {
            self.snapshot.item(id).is_some_and(|item| item.resource().state.is_busy())
                && !ignored.contains(id)
        };
        self.read_lag.prolong(is_running, now);
        self.reads.finished(read, recorded.err().as_ref(), now);
        self.confirm_writes();
    }

    /// Someone else has had the lock, and may have changed anything.
    pub fn distrust_snapshot(&mut self, now: Instant) {
        let tick = self.tick();
        self.outdated.extend(self.reads.ids().map(|id| (id.clone(), tick)));
        self.reads.refresh_early(now);
    }
}

fn blame<'u>(
    outcomes: &mut BTreeMap<Uid, Outcome>,
    services: impl IntoIterator<Item = &'u Uid>,
    problem: &Failure,
) {
    const REASON: &str = "UpdateLoadBalancerFailed";
    for uid in services {
        let Some(outcome) = outcomes.get_mut(uid) else { continue };
        match &mut outcome.state {
            State::Blocked(blocker @ Blocker::Waiting(_)) => *blocker = Blocker::Failed(problem.clone()),
            State::Ready(_) if outcome.notices.iter().all(|notice| notice.reason != REASON) => {
                outcome.notices.push(Notice::warning(REASON, problem.to_string()))
            }
            _ => {}
        }
    }
}
