//! One write for each load balancer, carrying the changes of all its Services.

mod children;
mod frontends;
mod identity;
mod pool_choice;

use std::collections::{BTreeMap, BTreeSet};

use azure_cloud::{
    arm::{ProvisioningState, ResourceId},
    network::{LoadBalancer, LoadBalancerEdit},
    tags::Tags,
};

pub use self::pool_choice::oldest_by_pool_name;
use super::{
    Action, Write,
    case::{Case, Stance},
    pool::{self, Pools},
    security::Closing,
    world::World,
};
use crate::load_balancer::{
    intent::{Goal, Uid},
    notice::Notice,
    snapshot::Query,
};

#[derive(Default)]
pub struct Changes<'a> {
    /// Left with no frontend, and so to be deleted, with the Services that are waiting for that.
    pub emptied: Vec<(&'a LoadBalancer, BTreeSet<Uid>)>,
    /// Frontends that their Services have given up, but that something else keeps.
    pub stranded: BTreeSet<ResourceId>,
}

/// What happens to one Service's children on one load balancer.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Serve,
    Vacate,
    Stay,
}

struct Composer<'c, 'a> {
    world: &'c World<'a>,
    cases: &'c mut [Case<'a>],
    id: &'c ResourceId,
    existing: Option<&'a LoadBalancer>,
    /// By position among the cases.
    roles: BTreeMap<usize, Role>,
    edit: LoadBalancerEdit,
    /// The cases that the edit changes something for.
    involved: BTreeSet<usize>,
}

pub fn plan<'a>(
    world: &World<'a>,
    cases: &mut [Case<'a>],
    pools: &Pools<'a>,
    closing: &Closing,
    writes: &mut Vec<Write>,
) -> Changes<'a> {
    let mut roles = BTreeMap::<ResourceId, BTreeMap<_, _>>::new();
    for (position, case) in cases.iter().enumerate() {
        let target = case.serving().map(|serving| &serving.balancer);
        for id in case.holdings.iter().map(|holding| holding.balancer.id()).chain(target) {
            roles.entry(id.clone()).or_default().insert(position, role(world, case, id, closing));
        }
    }
    if cases.iter().any(|case| case.service.goal != Goal::Foreign) {
        world.unproven_balancers().for_each(|balancer| _ = roles.entry(balancer.id().clone()).or_default());
    }
    let mut changes = Changes::default();
    for (id, roles) in roles {
        let mut composer = Composer {
            world,
            cases,
            id: &id,
            existing: world.balancer(&id),
            roles,
            edit: Default::default(),
            involved: BTreeSet::new(),
        };
        composer.release_frontends(&mut changes.stranded, writes);
        let frontends = composer.place_frontends();
        composer.compose_children(&frontends, &pools.staged);
        writes.extend(composer.finish(&mut changes));
    }
    for case in cases.iter_mut().filter(|case| case.is_leaving()) {
        world.doubt().into_iter().for_each(|blocker| case.block(blocker));
    }
    changes
}

fn role(world: &World<'_>, case: &Case<'_>, id: &ResourceId, closing: &Closing) -> Role {
    let vacate_if = |condition| if condition { Role::Vacate } else { Role::Stay };
    match &case.stance {
        Stance::Serve(serving) if serving.balancer == *id => {
            if serving.is_moving {
                Role::Stay
            } else {
                Role::Serve
            }
        }
        // Between public and internal, the old address serves until the status shows the new one.
        Stance::Serve(serving) => {
            vacate_if(world.is_internal(id) == serving.intent.internal || serving.is_published(case.service))
        }
        Stance::Leave => vacate_if(!closing.is_under_way_for(world, case)),
        // A write that failed halfway can leave the settings that made it fail.
        Stance::Keep => {
            let is_failed = world
                .balancer(id)
                .is_some_and(|balancer| balancer.resource.state == ProvisioningState::Failed);
            vacate_if(
                is_failed
                    && world.engine.quarantined.contains_key(&case.service.uid)
                    && case.intent().is_some()
                    && case.service.published.is_empty(),
            )
        }
    }
}

impl<'a> Composer<'_, 'a> {
    fn with_role(&self, wanted: impl Fn(Role) -> bool) -> Vec<usize> {
        self.roles.iter().filter(|(_, role)| wanted(**role)).map(|(position, _)| *position).collect()
    }

    fn finish(mut self, changes: &mut Changes<'a>) -> Option<Write> {
        let held = self.existing.map_or(&[][..], |balancer| &balancer.frontends);
        let frontends = &self.edit.frontends;
        let is_empty = frontends.put.is_empty() && frontends.remove.len() == held.len();
        if is_empty && !held.is_empty() && pool::is_preconfigured(self.world, self.id) {
            changes.stranded.extend(held.iter().map(|frontend| frontend.id.clone()));
            let message =
                format!("load balancer {} is pre-configured, so it keeps its last frontend", self.id.name());
            self.involved.iter().for_each(|&at| {
                self.cases[at].notices.push(Notice::warning("DeletingFrontendIPConfiguration", &message))
            });
            return None;
        }
        let state = self.existing.map_or(ProvisioningState::Succeeded, |balancer| balancer.resource.state);
        self.tell_cases(state);
        let services: BTreeSet<_> = self.involved.iter().map(|&at| self.cases[at].uid()).collect();
        if is_empty {
            changes
                .emptied
                .extend(self.existing.filter(|_| !held.is_empty()).map(|balancer| (balancer, services)));
            return None;
        }
        if self.roles.values().any(|role| *role != Role::Stay) {
            let none = Tags::default();
            let current = self.existing.map_or(&none, |balancer| &balancer.tags);
            let wanted = self.world.config.tags.for_shared(current);
            self.edit.tags =
                wanted.and_then(|wanted| self.world.engine.tag_history(self.id).to_write(current, &wanted));
        }
        let ips: Vec<_> = held
            .iter()
            .chain(&self.edit.frontends.put)
            .filter_map(|frontend| frontend.public_ip().cloned())
            .collect();
        let is_needed = !self.edit.is_empty() || state == ProvisioningState::Failed;
        is_needed
            .then(|| Write::new(self.id, Action::EditLoadBalancer(self.edit), services).depending_on(ips))
    }

    fn tell_cases(&mut self, state: ProvisioningState) {
        let azure = self.world.azure;
        for (&position, &role) in &self.roles {
            let case = &mut self.cases[position];
            // Until its last write has succeeded, what a load balancer shows may not be in force.
            if role == Role::Serve && state != ProvisioningState::Succeeded && case.has_unpublished_address()
            {
                azure.recheck(Query::Get(self.id.clone()));
                self.involved.insert(position);
            }
            // A dynamic IP gets its address when it is attached.
            for ip in case
                .bindings()
                .iter()
                .filter(|binding| binding.frontend().is_some())
                .filter_map(|binding| binding.ip)
            {
                if ip.address.is_none() || ip.resource.state.is_busy() {
                    azure.recheck(Query::Get(ip.id().clone()));
                }
            }
            let is_elsewhere = case.serving().is_some_and(|serving| serving.balancer != *self.id);
            let is_pending = self.involved.contains(&position) || role == Role::Stay;
            if is_pending && is_elsewhere {
                case.has_leftovers = true;
            } else if is_pending {
                case.wait_for(format!("load balancer {} to be written", self.id.name()));
            }
        }
    }
}
