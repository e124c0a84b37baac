//! When a public IP is given up. A released address cannot be got back, so every doubt keeps it.

use azure_cloud::{arm::ResourceId, network::PublicIp};

use super::{IpPlanner, Ownership, Users, inventory::Claims};
use crate::load_balancer::{
    notice::Notice,
    plan::{Action, Write, case::Stance},
};

pub enum Verdict {
    /// The deletion, once it is safe.
    Delete(Option<Box<Write>>),
    Stay {
        ownership: Option<Ownership>,
        leavers: Vec<usize>,
    },
}

impl IpPlanner<'_, '_> {
    pub(super) fn release(&mut self, ip: &PublicIp, users: &Users) -> Verdict {
        let Some(Claims { ownership, claimants }) = self.inventory.claims(ip) else {
            return Verdict::Stay { ownership: None, leavers: Vec::new() };
        };
        let all = claimants.concat();
        // A name with no Service behind it may be one that a restore has yet to bring back.
        let is_given_up = claimants.iter().all(|cases| !cases.is_empty())
            && all.iter().all(|&at| !self.cases[at].is_kept());
        if is_given_up && users.bound.is_empty() && users.kept.is_empty() {
            return Verdict::Delete(self.delete(ip, &all).map(Box::new));
        }

        let is_user = |at: &usize| users.bound.contains(at) || users.kept.contains(at);
        let staying: Vec<_> =
            users.bound.iter().chain(&users.kept).map(|&at| self.cases[at].service.key()).collect();
        let (mut ownership, mut leavers) = (ownership.clone(), Vec::new());
        let mut claims = claimants.iter();
        ownership.users.retain(|user| {
            let cases = claims.next().map_or(&[][..], Vec::as_slice);
            let has_left = |at: &usize| {
                !is_user(at) && self.cases[*at].is_leaving() && self.cases[*at].blocker.is_none()
            };
            let leaves =
                !cases.is_empty() && cases.iter().all(has_left) && !staying.contains(&user.to_lowercase());
            leavers.extend(cases.iter().filter(|_| leaves));
            !leaves
        });
        // With no name left, the IP would look like the user's own and never be deleted.
        let heirs = users.kept.iter().filter(|_| ownership.users.is_empty()).take(1).collect::<Vec<_>>();
        for &at in users.bound.iter().chain(heirs) {
            if !ownership.lists(self.cases[at].service) {
                ownership.users.push(self.cases[at].service.key());
            }
        }
        ownership.label_holder.take_if(|holder| {
            leavers.iter().any(|&at: &usize| self.cases[at].service.key().eq_ignore_ascii_case(holder))
        });
        Verdict::Stay { ownership: Some(ownership), leavers }
    }

    fn delete(&mut self, ip: &PublicIp, claimants: &[usize]) -> Option<Write> {
        let world = self.world;
        let frontend = world.frontend_of_ip(ip.id());
        let will_go = |id: &ResourceId| !self.stranded.contains(id) && self.held_frontends.contains(id);
        let holder =
            frontend.map(|frontend| &frontend.id).filter(|id| !will_go(id)).or(world.outside_holder(ip));
        if let Some(holder) = holder {
            let message = format!(
                "public IP {} is not deleted, because {} still uses it",
                ip.id().name(),
                holder.short()
            );
            claimants.iter().for_each(|&at| {
                self.cases[at].notices.push(Notice::warning("DeletePublicIPAddress", &message))
            });
            return None;
        }
        let mut is_safe =
            frontend.is_none() && ip.address.is_none_or(|address| self.closing.has_closed(address));
        is_safe &= world.doubt().is_none();
        is_safe &= world.balancer_writes().all(|write| !write.depends_on.contains(ip.id()));
        for &at in claimants {
            let case = &mut self.cases[at];
            is_safe &= !self.closing.is_under_way_for(world, case);
            // Its status moves to the new address first, unless the old one must go to make room for it.
            if let Stance::Serve(serving) = &case.stance {
                let is_replacing = serving.bindings.len() < serving.intent.per_family.len();
                is_safe &= is_replacing
                    || ip.address.is_none_or(|address| !case.service.published.contains(&address));
                case.has_leftovers = true;
            } else {
                case.wait_for(format!("public IP {} to be deleted", ip.id().name()));
            }
        }
        is_safe.then(|| Write::new(ip.id(), Action::Delete, claimants.iter().map(|&at| self.cases[at].uid())))
    }
}
