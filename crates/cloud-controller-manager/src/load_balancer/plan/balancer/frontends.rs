//! Which frontends a load balancer loses and gains.

use std::collections::{BTreeSet, HashMap, HashSet};

use azure_cloud::{arm::ResourceId, family::Family, network::Frontend};

use super::{Composer, Role};
use crate::load_balancer::{
    notice::Notice,
    plan::{
        Blocker, Write,
        address::AddressKey,
        case::Target,
        private_link::{self, Attached},
    },
};

/// The frontend of each served case and family.
pub type Placed = HashMap<(usize, Family), ResourceId>;

impl<'a> Composer<'_, 'a> {
    fn frontends_of(&self, position: usize) -> Vec<&'a Frontend> {
        self.cases[position].holding(self.id).map(|holding| holding.frontends.clone()).unwrap_or_default()
    }

    fn frontends_that_stay(&self) -> Vec<&'a ResourceId> {
        let stayers = self.with_role(|role| role == Role::Stay).into_iter();
        stayers.flat_map(|at| self.frontends_of(at)).map(|frontend| &frontend.id).collect()
    }

    pub(super) fn release_frontends(&mut self, stranded: &mut BTreeSet<ResourceId>, writes: &mut Vec<Write>) {
        let Some(balancer) = self.existing else { return };
        let strangers = balancer.rules.iter().filter(|rule| self.world.owner_of(&rule.name).is_none());
        let mut not_ours: HashSet<_> =
            strangers.map(|rule| &rule.frontend).chain(&balancer.used_by_others).collect();
        let bindings = self.roles.keys().flat_map(|&at| self.cases[at].bindings());
        let mut needed: HashSet<_> = bindings.filter_map(|binding| Some(&binding.frontend()?.id)).collect();
        needed.extend(self.frontends_that_stay());

        for position in self.with_role(|role| role != Role::Stay) {
            let frontends = self.frontends_of(position);
            for frontend in frontends.iter().filter(|frontend| !needed.contains(&frontend.id)) {
                let case = &mut self.cases[position];
                if not_ours.contains(&frontend.id) {
                    continue;
                }
                let blocker = match private_link::attached_to(self.world, case, frontend) {
                    Ok(Attached::Nothing) => continue,
                    Ok(Attached::Foreign) => {
                        not_ours.insert(&frontend.id);
                        continue;
                    }
                    Ok(Attached::Ours(link)) => {
                        private_link::plan_deletion(link, case, writes);
                        Blocker::waiting(format!("Private Link service {} to be deleted", link.id().name()))
                    }
                    Err(unread) => unread.into(),
                };
                case.block(blocker);
                self.roles.insert(position, Role::Stay);
            }
        }
        needed.extend(self.frontends_that_stay());

        let mut removed = HashSet::new();
        for position in self.with_role(|role| role != Role::Stay) {
            for frontend in self.frontends_of(position) {
                let (name, case) = (frontend.id.name(), &mut self.cases[position]);
                let is_kept = needed.contains(&frontend.id) || not_ours.contains(&frontend.id);
                stranded.extend(not_ours.contains(&frontend.id).then(|| frontend.id.clone()));
                if is_kept && case.is_leaving() {
                    let message = format!(
                        "frontend {name} stays, because another Service, a rule or a Private Link service that is not ours uses it"
                    );
                    case.notices.push(Notice::warning("DeletingFrontendIPConfiguration", message));
                } else if !is_kept {
                    self.involved.insert(position);
                    if removed.insert(name) {
                        self.edit.frontends.remove.push(name.into());
                    }
                }
            }
        }
    }

    pub(super) fn place_frontends(&mut self) -> Placed {
        let held = self.existing.map_or(&[][..], |balancer| &balancer.frontends);
        let removed: HashSet<_> = self.edit.frontends.remove.iter().map(String::as_str).collect();
        let staying = || held.iter().filter(|frontend| !removed.contains(frontend.id.name()));
        let mut taken: HashSet<_> = staying().map(|frontend| frontend.id.clone()).collect();
        // The frontend that has each address, and whether this write adds it.
        let mut by_address: HashMap<_, _> = staying()
            .rev()
            .filter_map(|frontend| Some((AddressKey::of(&frontend.address)?, (frontend.id.clone(), false))))
            .collect();
        let (mut added, mut placed) = (Vec::new(), Placed::new());
        for position in self.with_role(|role| role == Role::Serve) {
            for binding in self.cases[position].bindings() {
                let id = match &binding.target {
                    Target::Existing(frontend) => Some(frontend.id.clone()),
                    Target::New { address, zones } => {
                        let key = AddressKey::of(address);
                        let shared = key.as_ref().and_then(|key| by_address.get(key)).cloned();
                        self.involved
                            .extend(shared.as_ref().is_none_or(|(_, is_new)| *is_new).then_some(position));
                        shared.map(|(id, _)| id).or_else(|| {
                            let names = binding.family_intent.names.frontends();
                            let mut ids = names.map(|name| self.id.child("frontendIPConfigurations", &name));
                            let id = ids.find(|id| taken.insert(id.clone()))?;
                            by_address.extend(key.map(|key| (key, (id.clone(), true))));
                            added.push(Frontend {
                                id: id.clone(),
                                address: address.clone(),
                                zones: zones.clone(),
                            });
                            Some(id)
                        })
                    }
                };
                placed.extend(id.map(|id| ((position, binding.family()), id)));
            }
        }
        // One of the same name is rewritten in place, which keeps the fields that we do not know.
        let names: HashSet<_> =
            added.iter().map(|frontend| frontend.id.name().to_ascii_lowercase()).collect();
        self.edit.frontends.remove.retain(|name| !names.contains(&name.to_ascii_lowercase()));
        self.edit.frontends.put = added;
        placed
    }
}
