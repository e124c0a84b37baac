//! Tells repairs from other writes, and puts off those that another writer keeps undoing.
//!
//! The planner repairs drift without knowing it. A write is a repair where it touches a part that changed
//! between two reads with no write of ours in between, so neither an edit nor a restart can look like one.

mod account;
mod members;
mod parts;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

pub use account::Repair;
use azure_cloud::{
    arm::{ArmError, ErrorKind, ProvisioningState, ResourceId, ResourceType},
    repair_backoff::RepairBackoff,
};

use self::{
    account::Account,
    members::Absentees,
    parts::{Part, Place},
};
use super::Engine;
use crate::load_balancer::{
    intent::Uid,
    notice::Notice,
    plan::{Action, Blocker, Failure, Outcome, Plan, State, Write},
    snapshot::{Item, Query, QueryResult, Snapshot, Tick, is_missing},
};

/// While some Service waits, the write that undoes a change may be yet to come. It is not awaited for longer.
const CHANGE_MEMORY: Duration = Duration::from_secs(1800);

struct Change {
    what: String,
    /// When it was noticed, and when its resource was last read without it.
    tick: Tick,
    intact_at: Tick,
    noticed_at: Instant,
}

/// A resource as it was before a read that may have changed it.
enum Before {
    Item(Box<Item>),
    Pools(Vec<ResourceId>),
}

pub struct Drift {
    before: HashMap<ResourceId, (Before, Tick)>,
    has_read_balancers: bool,
    absentees: Absentees,
    /// What others have changed, by the id of the write that would undo it.
    changes: HashMap<ResourceId, HashMap<Part, Change>>,
    running: HashMap<ResourceId, Account>,
    repair_backoff: RepairBackoff<Place>,
    /// For each place whose next repair must wait, the tick up to which its last one had every edit.
    repaired_as_of: HashMap<Place, Tick>,
    pub repairs: Vec<Repair>,
    /// The kind of each write that the last step put off.
    pub contested: Vec<&'static str>,
    pub wake_at: Option<Instant>,
}

impl Drift {
    pub fn new(refresh_period: Duration) -> Self {
        Self {
            before: HashMap::new(),
            has_read_balancers: false,
            absentees: Absentees::default(),
            changes: HashMap::new(),
            running: HashMap::new(),
            repair_backoff: RepairBackoff::new(refresh_period),
            repaired_as_of: HashMap::new(),
            repairs: Vec::new(),
            contested: Vec::new(),
            wake_at: None,
        }
    }

    fn keep(&mut self, item: &Item, snapshot: &Snapshot) {
        let before = match (item, item.member()) {
            (_, Some(member)) => Before::Pools(member.pools().cloned().collect()),
            (Item::LoadBalancer(_) | Item::SecurityGroup(_) | Item::PublicIp(_), _) => {
                Before::Item(Box::new(item.clone()))
            }
            _ => return,
        };
        let id = &item.resource().id;
        self.before.entry(id.clone()).or_insert((before, snapshot.tick_of(id)));
    }

    /// While the security group has changes to put back: when it was last read without them.
    pub fn nsg_intact_at(&self) -> Option<Tick> {
        let groups =
            self.changes.iter().filter(|(id, _)| id.resource_type() == Some(ResourceType::SecurityGroup));
        groups.flat_map(|(_, changes)| changes.values()).map(|change| change.intact_at).max()
    }
}

impl Engine {
    /// Call it before the snapshot takes the read in.
    pub(super) fn watch_read(&mut self, query: &Query, outcome: &Result<QueryResult, ArmError>) {
        let (Query::List(id) | Query::Get(id)) = query else { return };
        let found = match outcome {
            Ok(QueryResult::Resources(found)) => found.as_slice(),
            Err(error) if is_missing(error) => &[],
            _ => return,
        };
        self.drift.has_read_balancers |= id.resource_type() == Some(ResourceType::LoadBalancer);
        let moved = found.iter().filter_map(|new| {
            self.snapshot.item(&new.id).filter(|old| new.etag.is_none() || old.resource().etag != new.etag)
        });
        let deleted = self.snapshot.item(id).filter(|_| found.is_empty());
        let being_written: HashSet<_> = self.memory.in_flight.values().map(Write::subject).collect();
        for item in moved.chain(deleted).filter(|item| !being_written.contains(&item.resource().id)) {
            self.drift.keep(item, &self.snapshot);
        }
    }

    /// Call it before the snapshot takes in the read that followed the write.
    pub(super) fn watch_write(&mut self, write: &Write, outcome: &Result<(), ArmError>, now: Instant) {
        let drift = &mut self.drift;
        let account = drift.running.remove(&write.id);
        match (outcome, self.snapshot.item(&write.subject())) {
            (Err(error), Some(item)) if matches!(error.kind, ErrorKind::Conflict | ErrorKind::NotFound) => {
                drift.keep(item, &self.snapshot)
            }
            (Err(_), _) => {}
            (Ok(()), _) => {
                if let Action::EditMember(edit) = &write.action {
                    edit.join.iter().for_each(|(_, pool)| drift.absentees.written(&write.id, pool));
                }
                if let Some(Account { repair, places, as_of, .. }) = account {
                    for (place, _) in places {
                        drift.changes.get_mut(&place.0).and_then(|changes| changes.remove(&place.1));
                        drift.repaired_as_of.insert(place.clone(), as_of);
                        drift.repair_backoff.repaired(place, now);
                    }
                    drift.repairs.push(repair);
                }
            }
        }
    }

    pub(super) fn watch_start(&mut self, write: &Write) {
        let account = self.account_for(write);
        self.drift.running.extend(account.map(|account| (write.id.clone(), account)));
    }

    /// Takes the writes that are put off out of the plan.
    pub(super) fn follow_drift(&mut self, plan: &mut Plan, now: Instant) {
        let drift = &mut self.drift;
        if std::mem::take(&mut drift.has_read_balancers) {
            drift.absentees.look_for(&self.snapshot, self.reads.ids(), self.clock);
        }
        drift.absentees.demand_reads(&self.snapshot, &mut plan.read_requests);
        drift.repair_backoff.expire(now);
        drift.repaired_as_of.retain(|place, _| drift.repair_backoff.put_off_until(place, now).is_some());
        self.forget_harmless_changes(plan, now);

        let (mut contested, mut wake_at) = (Vec::new(), None::<Instant>);
        plan.writes.retain(|write| {
            let put_off = self.put_off(write, now);
            if let Some((repair, until)) = &put_off {
                wake_at = Some(wake_at.map_or(*until, |at| at.min(*until)));
                repair.changes.iter().for_each(|(uid, what)| tell_of_contest(&mut plan.outcomes, uid, what));
            } else if self.retries.is_undone_at_once(write) {
                let what = format!("{} does not keep what is written to it", write.id.short());
                write.services.iter().for_each(|uid| tell_of_contest(&mut plan.outcomes, uid, &what));
            } else {
                return true;
            }
            contested.push(Repair::kind_of(write));
            put_off.is_none()
        });
        (self.drift.contested, self.drift.wake_at) = (contested, wake_at);
    }

    pub(super) fn note_changes(&mut self, now: Instant) {
        for (id, (before, intact_at)) in std::mem::take(&mut self.drift.before) {
            let after = self.snapshot.item(&id);
            let changes = match before {
                _ if self.snapshot.was_left_failed(&id) => continue,
                Before::Item(before) => parts::changed_between(&before, after),
                Before::Pools(pools) => {
                    let left = pools.into_iter().filter(|pool| {
                        after.and_then(Item::member).is_some_and(|member| !member.is_in(pool))
                    });
                    let tell = |pool: ResourceId| {
                        let what = format!("{} was removed from backend pool {}", id.short(), pool.name());
                        ((id.clone(), Part::Membership(pool)), what)
                    };
                    left.map(tell).collect()
                }
            };
            let tick = self.tick();
            for ((id, part), what) in changes {
                self.drift
                    .changes
                    .entry(id)
                    .or_default()
                    .insert(part, Change { what, tick, intact_at, noticed_at: now });
            }
        }
    }

    fn forget_harmless_changes(&mut self, plan: &Plan, now: Instant) {
        if self.drift.changes.is_empty() {
            return;
        }
        let wanted: HashSet<_> =
            plan.writes.iter().map(|write| &write.id).chain(self.memory.in_flight.keys()).collect();
        let is_paused = |uid| self.cluster.services.get(uid).is_some_and(|known| known.service.is_paused());
        let may_follow = plan.outcomes.iter().any(|(uid, outcome)| outcome.is_waiting() && !is_paused(uid));
        self.drift.changes.retain(|id, changes| {
            let is_wanted = wanted.contains(id);
            changes.retain(|_, change| is_wanted || (may_follow && now < change.noticed_at + CHANGE_MEMORY));
            !changes.is_empty()
        });
    }

    /// A write that anything else needs goes at once, and the contested repairs ride along.
    fn put_off(&self, write: &Write, now: Instant) -> Option<(Repair, Instant)> {
        let account = self.account_for(write).filter(|account| account.does_nothing_else)?;
        let needs_healing = self
            .snapshot
            .item(&write.subject())
            .is_some_and(|item| item.resource().state == ProvisioningState::Failed);
        // Those who are held back wait for this write's answer.
        let is_urgent = needs_healing || self.holds.is_searching(&write.id);
        let end = |(place, edited): &(Place, Option<Tick>)| {
            // The other writer's change may have come to light only when an edit's write met it.
            let is_edited = *edited > self.drift.repaired_as_of.get(place).copied();
            self.drift.repair_backoff.put_off_until(place, now).filter(|_| !is_edited)
        };
        let until = account.places.iter().map(end).min().flatten().filter(|_| !is_urgent)?;
        Some((account.repair, until))
    }
}

fn tell_of_contest(outcomes: &mut BTreeMap<Uid, Outcome>, uid: &Uid, what: &str) {
    const REASON: &str = "DriftContested";
    let failure = Failure::RepairsBackingOff { changes: what.into() };
    let Some(outcome) = outcomes.get_mut(uid) else { return };
    if outcome.is_waiting() {
        outcome.state = State::Blocked(Blocker::Failed(failure.clone()));
    }
    if outcome.notices.iter().all(|notice| notice.reason != REASON) {
        outcome.notices.push(Notice::warning(REASON, failure.to_string()));
    }
}
