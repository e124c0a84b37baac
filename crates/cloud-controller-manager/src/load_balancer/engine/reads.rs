//! When each source is read. Only what the last plan looked at is kept fresh.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use azure_cloud::{
    arm::{ArmError, ResourceId, ResourceType},
    backoff::Backoff,
};

use crate::load_balancer::{
    plan::{ReadRequest, ReadRequests},
    snapshot::{Query, Tick, is_instance, is_instance_list},
};

/// Machines are many and their quotas small, and a change of Nodes has them read anyway.
const SLOW_REFRESH: Duration = Duration::from_secs(600);
/// However often Azure refuses a write, sources are read again no more often than this.
const EARLY_REFRESH: Duration = Duration::from_secs(5);
const RECHECKS: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
const RETRIES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
/// A scale set allows ten pages of instance lists a minute, and the autoscaler needs them too.
const INSTANCE_LIST_RETRIES: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_secs(120));
/// More instances of one set than this are read by its list, but at most once in the period.
const INSTANCES_READ_ALONE: usize = 20;
const INSTANCE_LIST_PERIOD: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Read {
    pub query: Query,
    pub tick: Tick,
}

struct Schedule {
    /// From the last plan.
    demand: Option<ReadRequest>,
    is_running: bool,
    /// Of the last read that succeeded.
    tick: Tick,
    read_at: Instant,
    refresh_at: Instant,
    recheck_at: Instant,
    rechecks: Backoff,
    retry_at: Option<Instant>,
    retries: Backoff,
    /// For a list of instances: when it may next be read in place of many of them.
    may_stand_in_at: Instant,
}

impl Schedule {
    fn is_due(&self, now: Instant) -> bool {
        self.due_at().is_some_and(|due_at| due_at <= now)
    }

    fn due_at(&self) -> Option<Instant> {
        let demand = self.demand.filter(|_| !self.is_running)?;
        Some(match self.retry_at {
            Some(retry_at) => retry_at,
            None if self.tick <= demand.since => self.read_at,
            None if demand.soon => self.recheck_at.min(self.refresh_at),
            None => self.refresh_at,
        })
    }
}

pub struct Reads {
    schedules: BTreeMap<Query, Schedule>,
    refresh: Duration,
}

impl Reads {
    pub fn new(refresh: Duration) -> Self {
        Self { schedules: BTreeMap::new(), refresh }
    }

    pub fn due(&mut self, read_requests: &ReadRequests, now: Instant, clock: &mut Tick) -> Vec<Read> {
        for query in read_requests.keys() {
            self.schedules.entry(query.clone()).or_insert(Schedule {
                demand: None,
                is_running: false,
                tick: 0,
                read_at: now,
                refresh_at: now,
                recheck_at: now,
                rechecks: RECHECKS,
                retry_at: None,
                retries: first_retries(query),
                may_stand_in_at: now,
            });
        }
        for (query, schedule) in &mut self.schedules {
            schedule.demand = read_requests.get(query).copied();
            if schedule.demand.is_none_or(|demand| !demand.soon) {
                schedule.rechecks = RECHECKS;
                schedule.recheck_at = schedule.read_at + schedule.rechecks.fail();
            }
        }
        self.list_many_instances(now);
        let mut reads = Vec::new();
        for (query, schedule) in self.schedules.iter_mut().filter(|(_, schedule)| schedule.is_due(now)) {
            schedule.is_running = true;
            *clock += 1;
            reads.push(Read { query: query.clone(), tick: *clock });
        }
        reads
    }

    /// Puts off the reads of many instances of one set, in favour of its list.
    fn list_many_instances(&mut self, now: Instant) {
        let mut by_list = BTreeMap::<_, Vec<_>>::new();
        for (query, _) in self.schedules.iter().filter(|(_, schedule)| schedule.is_due(now)) {
            if let Query::Get(id) = query
                && is_instance(id)
            {
                by_list.entry(Query::List(id.collection())).or_default().push(query.clone());
            }
        }
        for (list, instances) in by_list.into_iter().filter(|(_, due)| due.len() > INSTANCES_READ_ALONE) {
            let is_healthy = |list: &&mut Schedule| list.demand.is_some() && list.retry_at.is_none();
            let Some(list) = self.schedules.get_mut(&list).filter(is_healthy) else { continue };
            if !list.is_running {
                if now < list.may_stand_in_at {
                    continue;
                }
                (list.refresh_at, list.may_stand_in_at) = (now, now + INSTANCE_LIST_PERIOD);
            }
            for instance in &instances {
                self.schedules.get_mut(instance).into_iter().for_each(|schedule| schedule.demand = None);
            }
        }
    }

    pub fn finished(&mut self, read: &Read, error: Option<&ArmError>, now: Instant) {
        let Some(schedule) = self.schedules.get_mut(&read.query) else { return };
        schedule.is_running = false;
        schedule.retry_at =
            error.map(|error| now + schedule.retries.fail().max(error.retry_after.unwrap_or_default()));
        if error.is_none() {
            (schedule.tick, schedule.read_at, schedule.retries) =
                (read.tick, now, first_retries(&read.query));
            schedule.refresh_at = now + period(&read.query, self.refresh);
            schedule.recheck_at = now + schedule.rechecks.fail();
        }
    }

    pub fn refresh_early(&mut self, now: Instant) {
        // A refused instance is read after its own write.
        let is_exempt = |query: &Query| *query == Query::Zones || lists_instances(query);
        for (_, schedule) in self.schedules.iter_mut().filter(|(query, _)| !is_exempt(query)) {
            schedule.refresh_at = schedule.refresh_at.min(now.max(schedule.read_at + EARLY_REFRESH));
        }
    }

    /// Removes and returns the sources that have aged and that nothing needs.
    pub fn evict(&mut self, now: Instant) -> Vec<Query> {
        let is_idle = |_: &Query, schedule: &mut Schedule| {
            schedule.demand.is_none() && !schedule.is_running && schedule.refresh_at <= now
        };
        self.schedules.extract_if(.., is_idle).map(|(query, _)| query).collect()
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.schedules.values().filter_map(Schedule::due_at).min()
    }

    pub fn ids(&self) -> impl Iterator<Item = &ResourceId> {
        self.schedules
            .keys()
            .filter_map(|query| if let Query::List(id) | Query::Get(id) = query { Some(id) } else { None })
    }
}

fn lists_instances(query: &Query) -> bool {
    matches!(query, Query::List(id) if is_instance_list(id))
}

fn first_retries(query: &Query) -> Backoff {
    if lists_instances(query) { INSTANCE_LIST_RETRIES } else { RETRIES }
}

fn period(query: &Query, refresh: Duration) -> Duration {
    use ResourceType::{NetworkInterface, ScaleSet, VirtualMachine};
    match query {
        Query::List(id)
            if matches!(id.resource_type(), Some(NetworkInterface | ScaleSet | VirtualMachine)) =>
        {
            SLOW_REFRESH.max(refresh)
        }
        Query::Zones => SLOW_REFRESH.max(refresh),
        _ => refresh,
    }
}
