//! DNS labels that go from one public IP to another. Azure refuses a label that another IP still has.
//!
//! A Service that moves takes its label along: its rules move, then the old IP loses the label, then its
//! status moves and the new IP gets the label. A user's IP has no tag of ours, so after a restart only the
//! status can show that the label there is this Service's. That is why the status waits.

use std::collections::{HashMap, HashSet};

use azure_cloud::{
    arm::{ProvisioningState, ResourceId},
    family::Family,
    network::{PublicIp, PublicIpEdit},
};

use super::{Inventory, IpPlanner, Ownership, Users, ownership::label_holder};
use crate::load_balancer::plan::{Write, case::Case, world::World};

/// A label in lower case. Each family has its own.
type Label = (String, Family);

fn label_of(ip: &PublicIp) -> Option<Label> {
    Some((ip.dns_label.as_ref()?.to_lowercase(), ip.family))
}

#[derive(Default)]
pub struct LabelMoves<'a> {
    /// Each IP whose label follows a Service elsewhere, with the position of that Service's case.
    leaving: HashMap<&'a ResourceId, usize>,
    /// Labels that a Service asks for on an IP that lacks them.
    wanted: HashSet<Label>,
    /// Labels on an IP whose Service asks for another.
    unwanted: HashSet<Label>,
}

impl<'a> LabelMoves<'a> {
    pub(super) fn find(
        world: &World<'a>,
        cases: &[Case<'a>],
        inventory: &Inventory<'a>,
        users: &HashMap<&'a ResourceId, Users>,
    ) -> Self {
        let by_label: HashMap<_, _> =
            inventory.ips.values().filter_map(|ip| Some((label_of(ip)?, *ip))).collect();
        let mut moves = Self::default();
        for (position, case) in cases.iter().enumerate() {
            let Some(asked) = case.intent().and_then(|intent| intent.dns_label.as_ref()) else { continue };
            for ip in case.bindings().iter().filter_map(|binding| binding.ip) {
                let label = (asked.to_lowercase(), ip.family);
                if label_of(ip).as_ref() == Some(&label) {
                    continue;
                }
                if let Some(old) = by_label.get(&label)
                    && was_used_by(world, case, old)
                    && !users.get(old.id()).is_some_and(|users| others_have_a_say(cases, users, case, old))
                {
                    moves.leaving.insert(old.id(), position);
                }
                moves.unwanted.extend(label_of(ip));
                moves.wanted.insert(label);
            }
        }
        moves
    }

    pub fn takes_label_from(&self, ip: &ResourceId) -> bool {
        self.leaving.contains_key(ip)
    }

    /// Whether Services are exchanging labels, so that each would wait for the other for ever.
    pub fn is_exchange(&self, ip: &PublicIp, asked: &str) -> bool {
        self.unwanted.contains(&(asked.to_lowercase(), ip.family))
            && label_of(ip).is_some_and(|label| self.wanted.contains(&label))
    }
}

/// Whether the Service had this IP, and nothing outside the cluster has it now.
fn was_used_by(world: &World<'_>, case: &Case<'_>, ip: &PublicIp) -> bool {
    let balancer = world.frontend_of_ip(ip.id()).and_then(|frontend| world.balancer(&frontend.id.top()));
    let is_its = |address| {
        case.addresses().contains(&address) && !case.service.lenient.additional_ips.contains(&address)
    };
    ip.address.is_some_and(is_its)
        && world.outside_holder(ip).is_none()
        && balancer.is_none_or(|balancer| world.is_ours(balancer))
}

/// Whether the label may be that of a Service which stays on the IP.
fn others_have_a_say(cases: &[Case<'_>], users: &Users, mover: &Case<'_>, ip: &PublicIp) -> bool {
    let is_holder =
        |case: &Case<'_>| label_holder(ip).is_some_and(|key| key.eq_ignore_ascii_case(&case.service.key()));
    let decides =
        |case: &Case<'_>| is_holder(case) || case.intent().is_some_and(|intent| intent.dns_label.is_some());
    // What a Service that is not being served asks for may be unknown.
    users.bound.iter().any(|&at| decides(&cases[at])) || (!users.kept.is_empty() && !is_holder(mover))
}

impl IpPlanner<'_, '_> {
    /// Takes the label off an IP once its Service is served on another.
    pub(super) fn give_up_label(&mut self, ip: &PublicIp) -> Option<Write> {
        let (world, at) = (self.world, *self.label_moves.leaving.get(ip.id())?);
        let case = &mut self.cases[at];
        let new = case.bindings().iter().find(|binding| binding.family() == ip.family)?.frontend()?;
        let old = world.frontend_of_ip(ip.id()).map(|frontend| &frontend.id);
        if world.balancer(&new.id.top())?.resource.state != ProvisioningState::Succeeded
            || case.rules().any(|rule| Some(&rule.frontend) == old)
        {
            return None;
        }
        let ownership = self.inventory.claims(ip).map(|claims| &claims.ownership);
        let is_tagged = ownership.is_some_and(|ownership| ownership.lists(case.service));
        // The old address is dead by now, so a removal that fails must not keep it in the status.
        if !is_tagged && !world.engine.stuck_dns_labels.contains(ip.id()) {
            case.wait_for(format!("public IP {} to give up the DNS label", ip.id().name()));
        }
        let tags = ownership.and_then(|ownership| {
            let wanted = Ownership { label_holder: None, ..ownership.clone() }.only_own_tags(&ip.tags);
            world.engine.tag_history(ip.id()).to_write(&ip.tags, &wanted)
        });
        Some(self.edit(
            ip,
            PublicIpEdit { dns_label: Some(String::new()), tags, ..Default::default() },
            &[at],
        ))
    }
}
