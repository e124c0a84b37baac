//! The tags, IP tags and DNS label of a public IP that stays.

use azure_cloud::{
    arm::ProvisioningState,
    network::{PublicIp, PublicIpEdit},
    tags::{TagPolicy, Tags},
};

use super::{IpPlanner, Ownership, Users, labels::Availability};
use crate::load_balancer::{
    intent::Intent,
    notice::Notice,
    plan::{Action, Obstacle, Write},
};

impl IpPlanner<'_, '_> {
    pub(super) fn upkeep(
        &mut self,
        ip: &PublicIp,
        users: &Users,
        mut ownership: Option<Ownership>,
        leavers: &[usize],
    ) -> Option<Write> {
        if users.bound.is_empty() && leavers.is_empty() {
            return None;
        }
        let config = self.world.config;
        let intents: Vec<_> = users.bound.iter().filter_map(|&at| self.cases[at].intent()).collect();
        let mut edit = PublicIpEdit::default();
        if let Some((label, setter)) = self.label(ip, users) {
            edit.dns_label = Some(label.clone())
                .filter(|label| !label.eq_ignore_ascii_case(ip.dns_label.as_deref().unwrap_or_default()));
            match &mut ownership {
                Some(ownership) if !label.is_empty() => ownership.label_holder = Some(setter),
                // A tag that upstream left behind with an emptied label is not worth a write by itself.
                Some(ownership) if edit.dns_label.is_some() => ownership.label_holder = None,
                _ => {}
            }
        }
        if let Some(ownership) = ownership {
            let wanted: Vec<_> = intents
                .iter()
                .filter_map(|intent| intent.ip_tags.as_ref())
                .map(|wanted| &wanted.tags)
                .collect();
            if config.load_balancer.mutate_ip_tags && !wanted.contains(&&ip.ip_tags) {
                edit.ip_tags = wanted.first().copied().cloned();
            }
            // The annotation of a user that is not being served is unknown, and may override or want any tag.
            let policy = if users.kept.is_empty() && !intents.is_empty() {
                &config.tags
            } else {
                &TagPolicy::default()
            };
            edit.tags = Some(ownership.tags(policy, &ip.tags, &annotated_tags(&intents, &ip.tags)))
                .filter(|tags| *tags != ip.tags);
        }
        // It holds up every write of its load balancer, so it is healed before the change is tried again.
        if self.world.azure.snapshot.was_left_failed(ip.id()) {
            edit = PublicIpEdit::default();
        }
        if edit == PublicIpEdit::default() && ip.resource.state != ProvisioningState::Failed {
            return None;
        }
        let involved = users.bound.iter().chain(leavers);
        let obstacle = Obstacle::Waiting(format!("public IP {} to be updated", ip.id().name()));
        involved.clone().for_each(|&at| self.cases[at].block_unless_moving(obstacle.clone()));
        let balancer = self.world.frontend_of_ip(ip.id()).map(|frontend| frontend.id.top());
        Some(
            Write::new(ip.id(), Action::EditIp(edit), involved.map(|&at| self.cases[at].uid()))
                .depending_on(balancer),
        )
    }

    /// The label that the IP is to have, and the Service that says so.
    fn label(&mut self, ip: &PublicIp, users: &Users) -> Option<(String, String)> {
        let (at, label) =
            users.bound.iter().find_map(|&at| Some((at, self.cases[at].intent()?.dns_label.as_ref()?)))?;
        let case = &mut self.cases[at];
        if !label.is_empty() && !ip.dns_label.as_ref().is_some_and(|held| held.eq_ignore_ascii_case(label)) {
            match self.labels.claim(self.world, case, label, ip.family, ip.id()) {
                Ok(Availability::Free) => {}
                Ok(Availability::Soon(old)) => {
                    let message = format!(
                        "the DNS label {label} moves to the new address once public IP {} is gone or has lost it",
                        old.name()
                    );
                    case.notices.push(Notice::warning("CreateOrUpdatePublicIPAddress", message));
                    case.has_leftovers = true;
                    return None;
                }
                Err(obstacle) => {
                    case.block_unless_moving(obstacle);
                    return None;
                }
            }
        }
        Some((label.clone(), case.service.key()))
    }
}

/// Where the users of an IP disagree about a tag, the value that it has stays, else the oldest wins.
fn annotated_tags(intents: &[&Intent], current: &Tags) -> Tags {
    let pairs = || intents.iter().rev().flat_map(|intent| intent.tags.iter());
    let in_force =
        pairs().filter(|(key, value)| current.get(key).is_some_and(|held| held.eq_ignore_ascii_case(value)));
    pairs().chain(in_force).collect()
}
