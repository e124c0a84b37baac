//! What the planner needs to know of addresses and cannot read: refusals, and edits of a prefix.

use std::{
    collections::HashMap,
    net::IpAddr,
    time::{Duration, Instant},
};

use azure_cloud::{
    arm::{ArmError, ErrorKind},
    network::{Frontend, PublicIpEdit},
};

use super::Engine;
use crate::load_balancer::{
    intent::{Goal, Uid},
    plan::{Action, Plan, Write},
};

const ADDRESS_IN_USE: [&str; 2] = ["PrivateIPAddressIsAllocated", "PrivateIPAddressInUse"];
/// An address that was just released may still count as allocated, so one refusal does not give it up.
const REFUSED_FOR: Duration = Duration::from_secs(5);

/// When Azure first refused a Service the private address in its status.
pub type RefusedAddresses = HashMap<(Uid, IpAddr), Instant>;

/// The address that a refusal is about: the only one that the write asks for, or the only one that it names.
fn refused_address(frontends: &[Frontend], error: &ArmError) -> Option<IpAddr> {
    let mut asked: Vec<_> = frontends.iter().filter_map(Frontend::private_address).collect();
    if asked.len() > 1 {
        let words =
            error.message.split(|letter: char| !(letter.is_ascii_hexdigit() || ".:".contains(letter)));
        let named: Vec<IpAddr> = words.filter_map(|word| word.trim_end_matches('.').parse().ok()).collect();
        asked.retain(|address| named.contains(address));
    }
    if let [only] = asked[..] { Some(only) } else { None }
}

impl Engine {
    /// Returns whether a Service now gives up the address in its status, so that the write can go again.
    pub(super) fn record_refused_address(&mut self, write: &Write, error: &ArmError, now: Instant) -> bool {
        let Action::EditLoadBalancer(edit) = &write.action else { return false };
        let is_in_use = ADDRESS_IN_USE.iter().any(|code| error.has_code(code));
        let Some(address) = refused_address(&edit.frontends.put, error).filter(|_| is_in_use) else {
            return false;
        };
        let mut is_given_up = false;
        for known in write.services.iter().filter_map(|uid| self.cluster.services.get(uid)) {
            let (service, key) = (&known.service, (known.service.uid.clone(), address));
            if service.published.contains(&address)
                && !service.lenient.pinned_addresses.contains(&address)
                && now >= *self.refused_addresses.entry(key.clone()).or_insert(now) + REFUSED_FOR
                && self.memory.taken_addresses.insert(key)
            {
                self.holds.release(&service.uid);
                is_given_up = true;
            }
        }
        is_given_up
    }

    pub(super) fn record_label_removal(&mut self, write: &Write, error: Option<&ArmError>) {
        let Action::EditIp(PublicIpEdit { dns_label: Some(label), .. }) = &write.action else { return };
        match error.map(|error| error.kind) {
            None => _ = self.memory.stuck_dns_labels.remove(&write.id),
            Some(ErrorKind::Conflict | ErrorKind::Busy) => {}
            Some(_) => self.memory.stuck_dns_labels.extend(label.is_empty().then(|| write.id.clone())),
        }
    }

    /// Notes the prefixes of Services that are new or settled, and forgets what no longer applies.
    pub(super) fn remember_addresses(&mut self, plan: &Plan) {
        let (memory, services) = (&mut self.memory, &self.cluster.services);
        let is_settled = |uid: &Uid| plan.outcomes.get(uid).is_some_and(|outcome| outcome.is_settled);
        let is_open = |uid: &Uid| services.contains_key(uid) && !is_settled(uid);
        self.refused_addresses.retain(|(uid, _), _| is_open(uid));
        memory.taken_addresses.retain(|(uid, _)| is_open(uid));
        memory.stuck_dns_labels.retain(|id| self.snapshot.item(id).is_some());
        memory.settled_prefixes.retain(|(uid, _), _| is_open(uid));
        for (uid, known) in services {
            let Goal::Serve(intent) = &known.service.goal else { continue };
            for family_intent in &intent.per_family {
                let settled = memory.settled_prefixes.entry((uid.clone(), family_intent.names.family));
                settled.or_insert_with(|| family_intent.address.prefix().cloned());
            }
        }
    }
}
