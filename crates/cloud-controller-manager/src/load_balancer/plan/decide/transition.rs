//! Changes that break before they make: a move to another load balancer, and the replacement of a public IP.

use azure_cloud::arm::ResourceId;

use super::binding::Binding;
use crate::load_balancer::{
    intent::Intent,
    plan::{
        blocker::{Blocker, Failure},
        observed::{Observed, ObservedService, find_private_link},
        write::Write,
    },
};

/// What must be taken down before a Service can be served as it asks.
#[derive(Clone, Copy, PartialEq)]
pub enum Transition {
    None,
    /// It must leave another load balancer of the same kind before it can be written to this one.
    Move,
    /// The public IP of a family is deleted and created again. That family has no binding meanwhile.
    ReplaceIp,
    MoveAndReplaceIp,
}

impl Transition {
    pub(super) fn of(
        observed: &Observed<'_>,
        service: &ObservedService<'_>,
        intent: &Intent,
        load_balancer: &ResourceId,
        bindings: &[Binding<'_>],
    ) -> Result<Self, Blocker> {
        let moves = must_move(observed, service, intent, load_balancer, bindings)?;
        let replaces_ip = bindings.len() < intent.per_family.len();
        Ok(match (moves, replaces_ip) {
            (false, false) => Self::None,
            (true, false) => Self::Move,
            (false, true) => Self::ReplaceIp,
            (true, true) => Self::MoveAndReplaceIp,
        })
    }

    pub fn is_moving(self) -> bool {
        matches!(self, Self::Move | Self::MoveAndReplaceIp)
    }

    pub fn is_replacing_ip(self) -> bool {
        matches!(self, Self::ReplaceIp | Self::MoveAndReplaceIp)
    }
}

/// Azure lets neither an address nor a backend port be on two load balancers of one kind.
fn must_move(
    observed: &Observed<'_>,
    service: &ObservedService<'_>,
    intent: &Intent,
    load_balancer: &ResourceId,
    bindings: &[Binding<'_>],
) -> Result<bool, Blocker> {
    let is_another_of_its_kind =
        |other: &ResourceId| other != load_balancer && observed.is_internal(other) == intent.internal;
    let mut must_move = false;
    for old in service.children.iter().filter(|old| is_another_of_its_kind(old.load_balancer.id())) {
        must_move |= !old.rules.is_empty();
        for frontend in &old.frontends {
            if !bindings.iter().any(|binding| binding.takes_address_of(frontend)) {
                continue;
            }
            if observed.is_shared(frontend, service) {
                let (frontend, to) = (frontend.id.clone(), load_balancer.clone());
                return Err(Failure::SharedFrontendCannotMove { frontend, to }.into());
            }
            if let Some(private_link) = find_private_link(observed, service, frontend)? {
                let (id, to) = (private_link.id().clone(), load_balancer.clone());
                return Err(Failure::PrivateLinkCannotMove { id, to }.into());
            }
            must_move = true;
        }
    }
    let puts_it_elsewhere = |write: &Write| {
        write.is_batch() && write.services.contains(&service.uid) && is_another_of_its_kind(&write.id)
    };
    Ok(must_move || observed.load_balancer_writes().any(puts_it_elsewhere))
}
