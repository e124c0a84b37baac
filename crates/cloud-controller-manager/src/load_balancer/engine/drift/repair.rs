//! Which parts of a write undo someone else's change, and what each Service is told of that.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use azure_cloud::arm::ResourceType;

use super::{
    change_log::ChangeLog,
    part::{Part, PartId, written_by},
};
use crate::load_balancer::{
    engine::cluster_tracker::ClusterTracker,
    intent::{Goal, Uid},
    names,
    plan::{KnownService, Write},
    snapshot::{Snapshot, Tick},
};

const MAX_LISTED_CHANGES: usize = 5;

/// A write that puts back what someone else changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Repair {
    /// One of [`Self::KINDS`].
    pub kind: &'static str,
    /// What had changed, for each Service that it concerns.
    pub changes: BTreeMap<Uid, String>,
}

impl Repair {
    const LOAD_BALANCER: &str = "load_balancer";
    pub const POOL: &str = "pool";
    const SECURITY_GROUP: &str = "security_group";
    const PUBLIC_IP: &str = "public_ip";
    const OTHER: &str = "other";
    /// As the metrics' labels have them.
    pub const KINDS: [&str; 5] =
        [Self::LOAD_BALANCER, Self::POOL, Self::SECURITY_GROUP, Self::PUBLIC_IP, Self::OTHER];

    pub(super) fn kind_of(write: &Write) -> &'static str {
        match write.id.resource_type() {
            _ if write.changes_members() => Self::POOL,
            Some(ResourceType::LoadBalancer) => Self::LOAD_BALANCER,
            Some(ResourceType::SecurityGroup) => Self::SECURITY_GROUP,
            Some(ResourceType::PublicIp) => Self::PUBLIC_IP,
            _ => Self::OTHER,
        }
    }
}

pub struct PlannedRepair {
    pub repair: Repair,
    /// The parts that it repairs, each with the tick of the last edit of a Service that it belongs to.
    pub parts: Vec<(PartId, Option<Tick>)>,
    /// The write has every edit up to this tick in it.
    pub planned_at: Tick,
    pub does_nothing_else: bool,
}

impl PlannedRepair {
    /// `None` for a write that repairs nothing.
    pub fn of(
        write: &Write,
        log: &ChangeLog,
        tracker: &ClusterTracker,
        snapshot: &Snapshot,
        tick: Tick,
    ) -> Option<Self> {
        let changes = log.of(&write.id)?;
        let services: Vec<_> =
            write.services.iter().filter_map(|uid| tracker.cluster().services.get(uid)).collect();
        let (owners, last_edit_of_any) = (PartOwners::new(&services), last_edit(&services, tracker));

        let (mut parts, mut does_nothing_else) = (Vec::new(), true);
        let (mut for_all, mut by_service) = (BTreeSet::new(), HashMap::<_, BTreeSet<_>>::new());
        for part in written_by(write, snapshot) {
            let owners = owners.of(&part);
            let edited = owners.map_or(last_edit_of_any, |owners| last_edit(owners, tracker));
            let Some(change) = changes.get(&part).filter(|change| edited < Some(change.noticed)) else {
                does_nothing_else = false;
                continue;
            };
            match owners {
                Some(owners) => {
                    for owner in owners {
                        by_service.entry(&owner.service.uid).or_default().insert(change.description.as_str());
                    }
                }
                None => _ = for_all.insert(change.description.as_str()),
            }
            parts.push(((write.id.clone(), part), edited));
        }
        let summaries = write.services.iter().filter_map(|uid| {
            Some((uid.clone(), summary(&by_service.remove(uid).unwrap_or_default(), &for_all)?))
        });
        let repair = Repair { kind: Repair::kind_of(write), changes: summaries.collect() };
        (!parts.is_empty()).then_some(Self { repair, parts, planned_at: tick, does_nothing_else })
    }
}

/// Services by their name prefix and by each of their addresses.
struct PartOwners<'a>(HashMap<String, Vec<&'a KnownService>>);

impl<'a> PartOwners<'a> {
    fn new(services: &[&'a KnownService]) -> Self {
        let mut owners = HashMap::<_, Vec<_>>::new();
        for known in services {
            let addresses = known.service.published.iter().map(ToString::to_string);
            for key in addresses.chain([known.service.prefix.clone()]) {
                owners.entry(key).or_default().push(*known);
            }
        }
        Self(owners)
    }

    /// `None` for a part that all the Services share.
    fn of(&self, part: &Part) -> Option<&[&'a KnownService]> {
        let key = match part {
            Part::Child(_, name) => names::cut(name, names::PREFIX_BYTES),
            Part::Destination(address) => address,
            _ => return None,
        };
        self.0.get(key).map(Vec::as_slice)
    }
}

/// A Service that is being removed, or has just been resumed, counts as edited after any change: what
/// was done by hand during a pause is no drift.
fn last_edit(services: &[&KnownService], tracker: &ClusterTracker) -> Option<Tick> {
    let edited = |known: &&KnownService| {
        let is_changing =
            known.service.goal == Goal::Remove || tracker.resumed().contains_key(&known.service.uid);
        if is_changing { Tick::MAX } else { known.seen }
    };
    services.iter().map(edited).max()
}

fn summary(own: &BTreeSet<&str>, shared: &BTreeSet<&str>) -> Option<String> {
    let listed = Vec::from_iter(own.iter().chain(shared).copied().take(MAX_LISTED_CHANGES)).join("; ");
    match own.len() + shared.len() {
        0 => None,
        1..=MAX_LISTED_CHANGES => Some(listed),
        count => Some(format!("{listed}; and {} more", count - MAX_LISTED_CHANGES)),
    }
}
