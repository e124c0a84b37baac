//! What our writes showed about public IPs and private addresses.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::IpAddr,
    time::{Duration, Instant},
};

use azure_cloud::{
    arm::{ArmError, ErrorKind, ResourceId},
    family::Family,
    network::{Frontend, PublicIpEdit},
};

use crate::load_balancer::{
    intent::{Goal, Uid},
    plan::{Action, Cluster, Outcome, Write},
    snapshot::Snapshot,
};

const ADDRESS_IN_USE: [&str; 2] = ["PrivateIPAddressIsAllocated", "PrivateIPAddressInUse"];
/// An address that was just released may still count as allocated, so one refusal does not give it up.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct AddressHistory {
    /// IPs that we created for a Service's present spec.
    new_ips: BTreeMap<ResourceId, Uid>,
    /// Public IPs whose DNS label could not be removed at the last try.
    stuck_dns_labels: BTreeSet<ResourceId>,
    /// When Azure first refused a Service the private address in its status.
    first_refused_at: HashMap<(Uid, IpAddr), Instant>,
    /// The addresses that Azure went on refusing, and that their Services give up.
    taken: BTreeSet<(Uid, IpAddr)>,
    /// The public IP prefix that each Service asked for when it was first seen, or last settled.
    settled_prefixes: HashMap<(Uid, Family), Option<ResourceId>>,
}

impl AddressHistory {
    pub fn new_ips(&self) -> &BTreeMap<ResourceId, Uid> {
        &self.new_ips
    }

    pub fn stuck_dns_labels(&self) -> &BTreeSet<ResourceId> {
        &self.stuck_dns_labels
    }

    pub fn taken(&self) -> &BTreeSet<(Uid, IpAddr)> {
        &self.taken
    }

    pub fn settled_prefixes(&self) -> &HashMap<(Uid, Family), Option<ResourceId>> {
        &self.settled_prefixes
    }

    pub fn ip_created(&mut self, write: &Write) {
        if let Some(uid) = write.services.first() {
            self.new_ips.insert(write.id.clone(), uid.clone());
        }
    }

    pub fn forget_ips_created_for(&mut self, uid: &Uid) {
        self.new_ips.retain(|_, owner| owner != uid);
    }

    /// Returns the Services that now give up the private address in their status. A pinned one is never given up.
    pub fn record_refusal(
        &mut self,
        write: &Write,
        error: &ArmError,
        cluster: &Cluster,
        now: Instant,
    ) -> Vec<Uid> {
        let Action::EditLoadBalancer(edit) = &write.action else { return Vec::new() };
        let Some(address) = address_in_use(&edit.frontends.put, error) else { return Vec::new() };
        let mut giving_up = Vec::new();
        for known in write.services.iter().filter_map(|uid| cluster.services.get(uid)) {
            let service = &known.service;
            if !service.published.contains(&address) || service.lenient.pinned_addresses.contains(&address) {
                continue;
            }
            let key = (service.uid.clone(), address);
            let first_refused_at = *self.first_refused_at.entry(key.clone()).or_insert(now);
            if now >= first_refused_at + GIVE_UP_AFTER && self.taken.insert(key) {
                giving_up.push(service.uid.clone());
            }
        }
        giving_up
    }

    pub fn record_dns_label_write(&mut self, write: &Write, error: Option<&ArmError>) {
        let Action::EditIp(PublicIpEdit { dns_label: Some(label), .. }) = &write.action else { return };
        match error.map(|error| error.kind) {
            None => _ = self.stuck_dns_labels.remove(&write.id),
            Some(ErrorKind::Conflict | ErrorKind::Busy) => {}
            Some(_) if label.is_empty() => _ = self.stuck_dns_labels.insert(write.id.clone()),
            Some(_) => {}
        }
    }

    /// Forgets what no longer applies, and notes the prefixes of the Services that are new or settled.
    pub fn record_outcomes(
        &mut self,
        outcomes: &BTreeMap<Uid, Outcome>,
        cluster: &Cluster,
        snapshot: &Snapshot,
    ) {
        let is_unsettled = |uid: &Uid| {
            cluster.services.contains_key(uid) && !outcomes.get(uid).is_some_and(|outcome| outcome.is_settled)
        };
        self.first_refused_at.retain(|(uid, _), _| is_unsettled(uid));
        self.taken.retain(|(uid, _)| is_unsettled(uid));
        self.stuck_dns_labels.retain(|id| snapshot.resource(id).is_some());
        self.settled_prefixes.retain(|(uid, _), _| is_unsettled(uid));
        for (uid, known) in &cluster.services {
            let Goal::Serve(intent) = &known.service.goal else { continue };
            for family_intent in &intent.per_family {
                let settled = self.settled_prefixes.entry((uid.clone(), family_intent.names.family));
                settled.or_insert_with(|| family_intent.address.prefix().cloned());
            }
        }
    }
}

/// The address that Azure says is in use: the only one that the write asks for, or the only one that the error names.
fn address_in_use(frontends: &[Frontend], error: &ArmError) -> Option<IpAddr> {
    if !ADDRESS_IN_USE.iter().any(|code| error.has_code(code)) {
        return None;
    }
    let mut asked: Vec<_> = frontends.iter().filter_map(Frontend::private_address).collect();
    if asked.len() > 1 {
        let words =
            error.message.split(|letter: char| !(letter.is_ascii_hexdigit() || ".:".contains(letter)));
        let named: Vec<IpAddr> = words.filter_map(|word| word.trim_end_matches('.').parse().ok()).collect();
        asked.retain(|address| named.contains(address));
    }
    if let [only] = asked[..] { Some(only) } else { None }
}
