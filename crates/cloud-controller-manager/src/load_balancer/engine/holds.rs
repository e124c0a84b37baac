//! Finds the Service that got a batch refused, so that the others can go through.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::{Duration, Instant},
};

use azure_cloud::{
    arm::{ArmError, ResourceId, ResourceType},
    backoff::Backoff,
};

use crate::load_balancer::{
    intent::Uid,
    plan::{Cluster, Failure, KnownService, Quarantine, Write},
};

const SENTENCES: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_secs(300));

struct Culprit {
    resource: ResourceId,
    problem: Failure,
    retry_at: Instant,
    /// It rides in the next batch, and is the first suspect if that is refused.
    is_on_trial: bool,
    /// It has a bad source range, so even while held it asks for its rules to be narrowed to the valid ones.
    may_narrow: bool,
}

impl Culprit {
    fn hold(&self) -> Quarantine {
        if self.may_narrow {
            Quarantine::Refused(self.problem.clone())
        } else {
            Quarantine::Shut(self.problem.clone())
        }
    }
}

#[derive(Default)]
pub struct Holds {
    culprits: BTreeMap<Uid, Culprit>,
    /// They outlast a trial that ends with no write, as one does that must first wait for a read.
    sentences: BTreeMap<Uid, (ResourceId, Backoff)>,
    /// For each resource, the halves that are waiting for their turn. The last goes next.
    deferred: BTreeMap<ResourceId, Vec<Vec<Uid>>>,
    last_halving: BTreeMap<ResourceId, Halving>,
}

struct Halving {
    batch: BTreeSet<Uid>,
    deferred: Vec<Uid>,
}

impl Holds {
    pub fn in_force(&mut self, now: Instant) -> BTreeMap<Uid, Quarantine> {
        // One at a time for each resource, or a refusal would not tell whose fault it is.
        let mut busy: HashSet<_> = self
            .culprits
            .values()
            .filter(|culprit| culprit.is_on_trial)
            .map(|culprit| culprit.resource.clone())
            .collect();
        let mut due: Vec<_> = self
            .culprits
            .values_mut()
            .filter(|culprit| !culprit.is_on_trial && culprit.retry_at <= now)
            .collect();
        due.sort_by_key(|culprit| culprit.retry_at);
        due.into_iter().for_each(|culprit| culprit.is_on_trial = busy.insert(culprit.resource.clone()));
        self.held()
    }

    fn held(&self) -> BTreeMap<Uid, Quarantine> {
        let deferred =
            self.deferred.values().flatten().flatten().map(|uid| (uid.clone(), Quarantine::Deferred));
        let culprits = self.culprits.iter().filter(|(_, culprit)| !culprit.is_on_trial);
        deferred.chain(culprits.map(|(uid, culprit)| (uid.clone(), culprit.hold()))).collect()
    }

    fn is_narrowing(&self, uid: &Uid, write: &Write) -> bool {
        write.id.resource_type() == Some(ResourceType::SecurityGroup)
            && self.culprits.get(uid).is_some_and(|culprit| culprit.may_narrow && !culprit.is_on_trial)
    }

    /// Ends the trials and turns that no pending write is about. Returns whether that lets anyone go.
    pub fn advance<'w>(&mut self, pending: impl Iterator<Item = &'w Write>, now: Instant) -> bool {
        let (held, mut riders) = (self.held(), BTreeMap::<_, BTreeSet<_>>::new());
        for write in pending.filter(|write| write.is_batch()) {
            riders.entry(&write.id).or_default().extend(
                write.services.iter().filter(|uid| !held.contains_key(*uid) || self.is_narrowing(uid, write)),
            );
        }
        let is_riding = |uid: &Uid, resource| riders.get(resource).is_some_and(|riders| riders.contains(uid));
        let ended: Vec<_> = self
            .culprits
            .iter()
            .filter(|(uid, culprit)| culprit.is_on_trial && !is_riding(uid, &culprit.resource))
            .map(|(uid, _)| uid.clone())
            .collect();
        ended.iter().for_each(|uid| _ = self.culprits.remove(uid));
        let mut is_changed = !ended.is_empty()
            && self.culprits.values().any(|culprit| !culprit.is_on_trial && culprit.retry_at <= now);
        for (resource, halves) in &mut self.deferred {
            is_changed |= riders.get(resource).is_none_or(BTreeSet::is_empty) && halves.pop().is_some();
        }
        self.deferred.retain(|_, halves| !halves.is_empty());
        is_changed
    }

    pub fn accepted(&mut self, write: &Write) {
        self.culprits.retain(|uid, culprit| {
            !(culprit.is_on_trial && culprit.resource == write.id && write.services.contains(uid))
        });
        self.sentences.retain(|uid, (resource, _)| {
            *resource != write.id || !write.services.contains(uid) || self.culprits.contains_key(uid)
        });
        self.last_halving.remove(&write.id);
        self.next_turn(&write.id);
    }

    /// Returns false when no Service can be at fault.
    pub fn refused(&mut self, write: &Write, error: &ArmError, cluster: &Cluster, now: Instant) -> bool {
        let held = self.held();
        let riders = write.services.iter().filter(|uid| !held.contains_key(*uid));
        if write.services.iter().any(|uid| self.is_narrowing(uid, write)) {
            self.narrowing_refused(write, riders.cloned().collect());
            return true;
        }
        let mut suspects: Vec<_> = riders.filter_map(|uid| cluster.services.get(uid)).collect();
        suspects.sort_by_key(|known| (known.service.created, known.seen));
        let message = error.message.to_lowercase();
        let named: Vec<_> = suspects.iter().copied().filter(|known| is_named(known, &message)).collect();
        let is_on_trial = |known: &&KnownService| {
            self.culprits.get(&known.service.uid).is_some_and(|culprit| culprit.resource == write.id)
        };
        let mut suspects = if named.is_empty() { suspects } else { named };
        if suspects.iter().any(is_on_trial) {
            suspects.retain(is_on_trial);
        }
        // The same batch is back, so its first half made no write by itself, as when it only empties a load
        // balancer. Halving it the same way would go on for ever.
        if let Some(last) = self.last_halving.remove(&write.id).filter(|last| last.batch == write.services) {
            let was_deferred = |known: &&KnownService| last.deferred.contains(&known.service.uid);
            if suspects.iter().any(was_deferred) {
                suspects.retain(was_deferred);
            }
        }
        match suspects.as_slice() {
            [] => return false,
            [only] => {
                let (resource, backoff) =
                    self.sentences.entry(only.service.uid.clone()).or_insert((write.id.clone(), SENTENCES));
                resource.clone_from(&write.id);
                let retry_at = now + backoff.fail();
                let culprit = Culprit {
                    resource: write.id.clone(),
                    problem: Failure::of_write(write, error),
                    retry_at,
                    is_on_trial: false,
                    may_narrow: only.service.lenient.access.has_bad_range,
                };
                self.culprits.insert(only.service.uid.clone(), culprit);
            }
            several => {
                let younger = several[several.len() / 2..].iter().map(|known| known.service.uid.clone());
                let halving = Halving { batch: write.services.clone(), deferred: younger.collect() };
                self.deferred.entry(write.id.clone()).or_default().push(halving.deferred.clone());
                self.last_halving.insert(write.id.clone(), halving);
            }
        }
        true
    }

    /// Giving up on it drops the traffic of valid ranges, so it is first tried with nobody else in the write.
    fn narrowing_refused(&mut self, write: &Write, others: Vec<Uid>) {
        if others.is_empty() {
            let narrowers = self.culprits.iter_mut().filter(|(uid, _)| write.services.contains(*uid));
            narrowers.for_each(|(_, culprit)| culprit.may_narrow = false);
        } else {
            self.deferred.entry(write.id.clone()).or_default().push(others);
        }
    }

    /// Whether the next write of this resource is to tell who is at fault.
    pub fn is_searching(&self, resource: &ResourceId) -> bool {
        self.deferred.contains_key(resource)
            || self.culprits.values().any(|culprit| culprit.is_on_trial && culprit.resource == *resource)
    }

    fn next_turn(&mut self, resource: &ResourceId) {
        self.deferred.get_mut(resource).and_then(Vec::pop);
    }

    /// The Service asks for something else now.
    pub fn release(&mut self, uid: &Uid) {
        self.culprits.remove(uid);
        self.sentences.remove(uid);
        self.deferred.values_mut().flatten().for_each(|half| half.retain(|deferred| deferred != uid));
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.culprits.values().map(|culprit| culprit.retry_at).filter(|at| *at > now).min()
    }
}

/// Whether an error, in lower case, mentions something of a Service's. This only shortens the search.
fn is_named(known: &KnownService, message: &str) -> bool {
    let service = &known.service;
    let words = message
        .split(|letter: char| !(letter.is_alphanumeric() || ".:-_".contains(letter)))
        .map(|word| word.trim_end_matches('.'));
    let is_its = |word: &str| {
        word.parse().is_ok_and(|address| service.lenient.pinned_addresses.contains(&address))
            || service
                .lenient
                .ip_names
                .iter()
                .chain(&service.lenient.access.service_tags)
                .any(|name| name.eq_ignore_ascii_case(word))
    };
    message.contains(&service.prefix) || words.into_iter().any(is_its)
}
