//! Finds the Service that got a shared write refused, and leaves it out so that the others go through.
//!
//! One write of a load balancer or security group, a *batch*, carries the changes of many Services, and
//! Azure refuses it as a whole. The search halves the batch and keeps the older Services in. With A, B, C
//! and D, oldest first, and a mistake in C:
//!
//! | Batch | Azure | Then |
//! |---|---|---|
//! | A B C D | Refuses | C and D are deferred |
//! | A B | Accepts | It is the deferred half's turn |
//! | C D | Refuses | D is deferred |
//! | C | Refuses | C is the culprit, and is quarantined for 5 s |
//! | D | Accepts | Only C is left out |
//! | C E, after 5 s | Refuses | C was being retried, so it is blamed without a search, now for 10 s |
//!
//! An error that names something of one Service skips the halving, and an edit of the culprit releases it.
//!
//! A culprit with a bad source range must still fail closed. Its security rules are *narrowed* to its valid
//! ranges even in quarantine, and it is shut out altogether only if Azure refuses that too.

mod error_match;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::{Duration, Instant},
};

use azure_cloud::{
    arm::{ArmError, ResourceId, ResourceType},
    backoff::Backoff,
};

use self::error_match::mentions;
use crate::load_balancer::{
    intent::Uid,
    plan::{Cluster, Failure, KnownService, Quarantine, Write},
};

const BACKOFF: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_secs(300));

struct Culprit {
    resource: ResourceId,
    failure: Failure,
    retry_at: Instant,
    /// It is in the next batch again, and is the first suspect if that is refused.
    is_retrying: bool,
    /// It limits its sources, and Azure has not refused to narrow its security rules.
    may_narrow: bool,
}

impl Culprit {
    fn quarantine(&self) -> Quarantine {
        if self.may_narrow {
            Quarantine::Refused(self.failure.clone())
        } else {
            Quarantine::NarrowingRefused(self.failure.clone())
        }
    }

    fn is_due(&self, now: Instant) -> bool {
        !self.is_retrying && self.retry_at <= now
    }

    fn is_retrying_on(&self, resource: &ResourceId) -> bool {
        self.is_retrying && self.resource == *resource
    }
}

struct Halving {
    batch: BTreeSet<Uid>,
    deferred: Vec<Uid>,
}

#[derive(Default)]
pub struct BatchQuarantine {
    culprits: BTreeMap<Uid, Culprit>,
    /// Kept apart from the culprits, so that they outlast a retry which ends with no write, as one does
    /// that must first wait for a read.
    backoffs: BTreeMap<Uid, (ResourceId, Backoff)>,
    /// For each resource, the halves that are waiting for their turn. The last goes next.
    deferred: BTreeMap<ResourceId, Vec<Vec<Uid>>>,
    last_halving: BTreeMap<ResourceId, Halving>,
}

impl BatchQuarantine {
    /// The Services that the next plan leaves out.
    pub fn quarantined(&self) -> BTreeMap<Uid, Quarantine> {
        let deferred =
            self.deferred.values().flatten().flatten().map(|uid| (uid.clone(), Quarantine::Deferred));
        let culprits = self.culprits.iter().filter(|(_, culprit)| !culprit.is_retrying);
        deferred.chain(culprits.map(|(uid, culprit)| (uid.clone(), culprit.quarantine()))).collect()
    }

    /// Lets one culprit at a time into each resource's batch, or a refusal would not tell whose fault it is.
    pub fn start_due_retries(&mut self, now: Instant) {
        let retrying = self.culprits.values().filter(|culprit| culprit.is_retrying);
        let mut taken: HashSet<_> = retrying.map(|culprit| culprit.resource.clone()).collect();
        let mut due: Vec<_> = self.culprits.values_mut().filter(|culprit| culprit.is_due(now)).collect();
        due.sort_by_key(|culprit| culprit.retry_at);
        for culprit in due {
            culprit.is_retrying = taken.insert(culprit.resource.clone());
        }
    }

    /// Ends the retries and turns that led to no write. Returns whether that lets another Service in.
    pub fn advance<'w>(&mut self, pending: impl Iterator<Item = &'w Write>, now: Instant) -> bool {
        let (quarantined, mut members) = (self.quarantined(), BTreeMap::<_, BTreeSet<_>>::new());
        for write in pending.filter(|write| write.is_batch()) {
            let is_member = |uid: &&Uid| !quarantined.contains_key(*uid) || self.is_narrowing(uid, write);
            members.entry(&write.id).or_default().extend(write.services.iter().filter(is_member));
        }
        let count_before = self.culprits.len();
        self.culprits.retain(|uid, culprit| {
            !culprit.is_retrying
                || members.get(&culprit.resource).is_some_and(|members| members.contains(uid))
        });
        let mut is_changed =
            self.culprits.len() < count_before && self.culprits.values().any(|culprit| culprit.is_due(now));
        for (resource, halves) in &mut self.deferred {
            if members.get(resource).is_none_or(BTreeSet::is_empty) {
                is_changed |= halves.pop().is_some();
            }
        }
        self.deferred.retain(|_, halves| !halves.is_empty());
        is_changed
    }

    pub fn accepted(&mut self, write: &Write) {
        self.culprits
            .retain(|uid, culprit| !(culprit.is_retrying_on(&write.id) && write.services.contains(uid)));
        self.backoffs.retain(|uid, (resource, _)| {
            *resource != write.id || !write.services.contains(uid) || self.culprits.contains_key(uid)
        });
        self.last_halving.remove(&write.id);
        self.deferred.get_mut(&write.id).and_then(Vec::pop);
    }

    /// Takes the next step of the search. Returns false when no Service can be at fault.
    pub fn refused(&mut self, write: &Write, error: &ArmError, cluster: &Cluster, now: Instant) -> bool {
        let quarantined = self.quarantined();
        let members = write.services.iter().filter(|uid| !quarantined.contains_key(*uid));
        if write.services.iter().any(|uid| self.is_narrowing(uid, write)) {
            self.narrowing_refused(write, members.cloned().collect());
            return true;
        }
        let mut suspects: Vec<_> = members.filter_map(|uid| cluster.services.get(uid)).collect();
        suspects.sort_by_key(|known| (known.service.created, known.seen));
        let message = error.message.to_lowercase();
        prefer(&mut suspects, |known| mentions(&message, &known.service));
        prefer(&mut suspects, |known| {
            self.culprits.get(&known.service.uid).is_some_and(|culprit| culprit.resource == write.id)
        });
        // The same batch is back, so its first half made no write by itself, as when it only empties a load
        // balancer. Halving it the same way would go on for ever.
        if let Some(last) = self.last_halving.remove(&write.id).filter(|last| last.batch == write.services) {
            prefer(&mut suspects, |known| last.deferred.contains(&known.service.uid));
        }
        match suspects.as_slice() {
            [] => return false,
            [only] => self.add_culprit(only, write, error, now),
            several => self.defer_younger_half(several, write),
        }
        true
    }

    /// A load balancer that was found `Failed` still has the changes of an earlier batch, so the Service at
    /// fault need not be in this one. Returns whether the error names one that is not left out yet.
    pub fn blame_named(&mut self, write: &Write, error: &ArmError, cluster: &Cluster, now: Instant) -> bool {
        let (message, quarantined) = (error.message.to_lowercase(), self.quarantined());
        let is_named = |known: &&KnownService| {
            message.contains(&known.service.prefix) && !quarantined.contains_key(&known.service.uid)
        };
        let named = cluster.services.values().find(is_named);
        named.inspect(|known| self.add_culprit(known, write, error, now)).is_some()
    }

    fn add_culprit(&mut self, known: &KnownService, write: &Write, error: &ArmError, now: Instant) {
        let service = &known.service;
        let (resource, backoff) =
            self.backoffs.entry(service.uid.clone()).or_insert((write.id.clone(), BACKOFF));
        resource.clone_from(&write.id);
        let culprit = Culprit {
            resource: write.id.clone(),
            failure: Failure::of_write(write, error),
            retry_at: now + backoff.fail(),
            is_retrying: false,
            may_narrow: service.lenient.access.restricts(),
        };
        self.culprits.insert(service.uid.clone(), culprit);
    }

    fn defer_younger_half(&mut self, suspects: &[&KnownService], write: &Write) {
        let younger: Vec<_> =
            suspects[suspects.len() / 2..].iter().map(|known| known.service.uid.clone()).collect();
        self.deferred.entry(write.id.clone()).or_default().push(younger.clone());
        self.last_halving
            .insert(write.id.clone(), Halving { batch: write.services.clone(), deferred: younger });
    }

    fn is_narrowing(&self, uid: &Uid, write: &Write) -> bool {
        write.id.resource_type() == Some(ResourceType::SecurityGroup)
            && self.culprits.get(uid).is_some_and(|culprit| culprit.may_narrow && !culprit.is_retrying)
    }

    /// Giving up on narrowing drops the traffic of valid ranges, so it is first tried without the `others`.
    fn narrowing_refused(&mut self, write: &Write, others: Vec<Uid>) {
        if others.is_empty() {
            let culprits = self.culprits.iter_mut().filter(|(uid, _)| write.services.contains(*uid));
            culprits.for_each(|(_, culprit)| culprit.may_narrow = false);
        } else {
            self.deferred.entry(write.id.clone()).or_default().push(others);
        }
    }

    /// Whether the next write of this resource is to tell who is at fault.
    pub fn is_searching(&self, resource: &ResourceId) -> bool {
        self.deferred.contains_key(resource)
            || self.culprits.values().any(|culprit| culprit.is_retrying_on(resource))
    }

    /// For a Service that now asks for something else.
    pub fn release(&mut self, uid: &Uid) {
        self.culprits.remove(uid);
        self.backoffs.remove(uid);
        self.deferred.values_mut().flatten().for_each(|half| half.retain(|deferred| deferred != uid));
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.culprits.values().map(|culprit| culprit.retry_at).filter(|at| *at > now).min()
    }
}

/// Keeps only the likely suspects, if there are any.
fn prefer(suspects: &mut Vec<&KnownService>, is_likely: impl Fn(&KnownService) -> bool) {
    if suspects.iter().any(|known| is_likely(known)) {
        suspects.retain(|known| is_likely(known));
    }
}
