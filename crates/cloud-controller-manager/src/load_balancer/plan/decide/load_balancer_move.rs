//! A move to another load balancer of the same kind, which breaks before it makes.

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

/// Azure lets neither an address nor a backend port be on two load balancers of one kind.
pub fn must_move(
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
