//! When each query is read. Only what the last plan looked at is kept fresh.
//!
//! | The query | Is read |
//! |---|---|
//! | Failed last time | After a backoff, or the `Retry-After` if that is longer |
//! | Is new, or was last read before the tick that the plan needs | At once |
//! | Is expected to change soon | After 0.5 s, doubling up to 30 s |
//! | Any other | Every refresh period, and at most every ten minutes if it is slow |
//! | Is no longer asked for | Never. It is evicted when its refresh would be due |

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use azure_cloud::{arm::ArmError, backoff::Backoff};

use crate::load_balancer::{
    engine::clock::Clock,
    plan::{ReadRequest, ReadRequests},
    snapshot::{Query, Tick, is_instance, is_instance_list},
};

/// For [`Query::is_slow`]. A change of Nodes has VMs read anyway.
const SLOW_REFRESH: Duration = Duration::from_secs(600);
/// However often Azure refuses a write, a query is read again no more often than this.
const EARLY_REFRESH: Duration = Duration::from_secs(5);
/// For a resource that is expected to change soon.
const RECHECKS: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
const RETRIES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
/// A scale set allows ten pages of instance lists a minute, and the autoscaler needs them too.
const INSTANCE_LIST_RETRIES: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_secs(120));
/// More instances of one set than this are read by its list, but at most once in the period.
const MAX_INSTANCE_GETS: usize = 20;
const INSTANCE_LIST_PERIOD: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Read {
    pub query: Query,
    /// When it started.
    pub tick: Tick,
}

struct Entry {
    /// `None` if the last step did not ask for it.
    request: Option<ReadRequest>,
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
    may_replace_gets_at: Instant,
}

impl Entry {
    fn new(query: &Query, now: Instant) -> Self {
        Self {
            request: None,
            is_running: false,
            tick: 0,
            read_at: now,
            refresh_at: now,
            recheck_at: now,
            rechecks: RECHECKS,
            retry_at: None,
            retries: first_retries(query),
            may_replace_gets_at: now,
        }
    }

    fn is_due(&self, now: Instant) -> bool {
        self.due_at().is_some_and(|due_at| due_at <= now)
    }

    fn due_at(&self) -> Option<Instant> {
        let request = self.request.filter(|_| !self.is_running)?;
        Some(match self.retry_at {
            Some(retry_at) => retry_at,
            // The last read is too old for the request, so the next is due already.
            None if self.tick <= request.since => self.read_at,
            None if request.soon => self.recheck_at.min(self.refresh_at),
            None => self.refresh_at,
        })
    }
}

pub struct ReadSchedule {
    entries: BTreeMap<Query, Entry>,
    refresh_period: Duration,
}

impl ReadSchedule {
    pub fn new(refresh_period: Duration) -> Self {
        Self { entries: BTreeMap::new(), refresh_period }
    }

    pub fn start_due(&mut self, read_requests: &ReadRequests, clock: &mut Clock, now: Instant) -> Vec<Read> {
        for query in read_requests.keys() {
            self.entries.entry(query.clone()).or_insert_with(|| Entry::new(query, now));
        }
        for (query, entry) in &mut self.entries {
            entry.request = read_requests.get(query).copied();
            if entry.request.is_none_or(|request| !request.soon) {
                entry.rechecks = RECHECKS;
                entry.recheck_at = entry.read_at + entry.rechecks.fail();
            }
        }
        self.list_many_instances(now);
        let mut reads = Vec::new();
        for (query, entry) in self.entries.iter_mut().filter(|(_, entry)| entry.is_due(now)) {
            entry.is_running = true;
            reads.push(Read { query: query.clone(), tick: clock.tick() });
        }
        reads
    }

    /// Replaces the reads of many instances of one scale set with one list.
    fn list_many_instances(&mut self, now: Instant) {
        let mut by_list = BTreeMap::<_, Vec<_>>::new();
        for (query, _) in self.entries.iter().filter(|(_, entry)| entry.is_due(now)) {
            if let Query::Get(id) = query
                && is_instance(id)
            {
                by_list.entry(Query::List(id.collection())).or_default().push(query.clone());
            }
        }
        for (list, instances) in by_list.into_iter().filter(|(_, due)| due.len() > MAX_INSTANCE_GETS) {
            let is_healthy = |list: &&mut Entry| list.request.is_some() && list.retry_at.is_none();
            let Some(list) = self.entries.get_mut(&list).filter(is_healthy) else { continue };
            if !list.is_running {
                if now < list.may_replace_gets_at {
                    continue;
                }
                (list.refresh_at, list.may_replace_gets_at) = (now, now + INSTANCE_LIST_PERIOD);
            }
            for instance in &instances {
                self.entries.get_mut(instance).into_iter().for_each(|entry| entry.request = None);
            }
        }
    }

    pub fn finished(&mut self, read: &Read, error: Option<&ArmError>, now: Instant) {
        let Some(entry) = self.entries.get_mut(&read.query) else { return };
        entry.is_running = false;
        entry.retry_at =
            error.map(|error| now + entry.retries.fail().max(error.retry_after.unwrap_or_default()));
        if error.is_none() {
            (entry.tick, entry.read_at, entry.retries) = (read.tick, now, first_retries(&read.query));
            let period = if read.query.is_slow() {
                SLOW_REFRESH.max(self.refresh_period)
            } else {
                self.refresh_period
            };
            entry.refresh_at = now + period;
            entry.recheck_at = now + entry.rechecks.fail();
        }
    }

    pub fn refresh_early(&mut self, now: Instant) {
        // A refused instance is read after its own write.
        let is_exempt = |query: &Query| *query == Query::Zones || lists_instances(query);
        for (_, entry) in self.entries.iter_mut().filter(|(query, _)| !is_exempt(query)) {
            entry.refresh_at = entry.refresh_at.min(now.max(entry.read_at + EARLY_REFRESH));
        }
    }

    /// Removes and returns the queries that have aged and that nothing needs.
    pub fn evict(&mut self, now: Instant) -> Vec<Query> {
        let is_idle = |_: &Query, entry: &mut Entry| {
            entry.request.is_none() && !entry.is_running && entry.refresh_at <= now
        };
        self.entries.extract_if(.., is_idle).map(|(query, _)| query).collect()
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.entries.values().filter_map(Entry::due_at).min()
    }

    pub fn queries(&self) -> impl Iterator<Item = &Query> {
        self.entries.keys()
    }
}

fn lists_instances(query: &Query) -> bool {
    matches!(query, Query::List(id) if is_instance_list(id))
}

fn first_retries(query: &Query) -> Backoff {
    if lists_instances(query) { INSTANCE_LIST_RETRIES } else { RETRIES }
}
