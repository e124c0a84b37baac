//! The one write that a public IP which stays may need: its DNS label, its tags, or a cure for state `Failed`.

use azure_cloud::{
    arm::ProvisioningState,
    network::{PublicIp, PublicIpEdit},
};

use super::{IpPlanner, Ownership, Users, labels::Availability};
use crate::load_balancer::{
    notice::Notice,
    plan::{Action, Blocker, Write},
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
        // It holds up every write of its load balancer, so it is healed before the change is tried again.
        if self.world.azure.snapshot.was_left_failed(ip.id()) {
            return Some(self.awaited_edit(ip, PublicIpEdit::default(), &[&users.bound, leavers].concat()));
        }
        // A name that stays in the tag keeps the IP for good. It goes alone, so nothing else gets it refused.
        if let Some(ownership) = ownership.as_ref().filter(|_| !leavers.is_empty()) {
            let history = self.world.engine.tag_history(ip.id());
            if let tags @ Some(_) =
                history.to_write_unless_refused(&ip.tags, &ownership.only_own_tags(&ip.tags))
            {
                return Some(self.awaited_edit(ip, PublicIpEdit { tags, ..Default::default() }, leavers));
            }
        }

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
            edit.tags = self.new_tags(ip, users, &ownership);
            // One kind at a time, so that a refusal tells which is at fault.
            edit.ip_tags = self.new_ip_tags(ip, users).filter(|_| edit.tags.is_none());
        }
        if edit.dns_label.is_some() || ip.resource.state == ProvisioningState::Failed {
            Some(self.awaited_edit(ip, edit, &users.bound))
        } else {
            (edit != PublicIpEdit::default()).then(|| self.edit(ip, edit, &users.bound))
        }
    }

    pub(super) fn edit(&self, ip: &PublicIp, edit: PublicIpEdit, cases: &[usize]) -> Write {
        let balancer = self.world.frontend_of_ip(ip.id()).map(|frontend| frontend.id.top());
        Write::new(ip.id(), Action::EditIp(edit), cases.iter().map(|&at| self.cases[at].uid()))
            .depending_on(balancer)
    }

    /// A write without which these Services are neither ready nor removed.
    fn awaited_edit(&mut self, ip: &PublicIp, edit: PublicIpEdit, cases: &[usize]) -> Write {
        let blocker = Blocker::waiting(format!("public IP {} to be updated", ip.id().name()));
        cases.iter().for_each(|&at| self.cases[at].block_unless_moving(blocker.clone()));
        self.edit(ip, edit, cases)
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
                    if !self.label_moves.takes_label_from(&old) {
                        let message = format!(
                            "the DNS label {label} moves to the new address once public IP {} is gone or has lost it",
                            old.name()
                        );
                        case.notices.push(Notice::warning("CreateOrUpdatePublicIPAddress", message));
                    }
                    case.has_leftovers = true;
                    return None;
                }
                Err(_) if self.label_moves.is_exchange(ip, label) => {
                    return Some((String::new(), case.service.key()));
                }
                Err(blocker) => {
                    case.block_unless_moving(blocker);
                    return None;
                }
            }
        }
        Some((label.clone(), case.service.key()))
    }
}
