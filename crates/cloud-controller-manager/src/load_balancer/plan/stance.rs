//! Decides for each Service whether it is served, kept as it is or removed, and where it is served.

use azure_cloud::{arm::ResourceId, network::LoadBalancer};

use super::{
    Blocker, Quarantine, Write,
    address::Binder,
    azure::Unread,
    basic,
    case::{Case, Serving, Stance},
    placement::Placer,
    private_link::{Attached, attached_to},
    world::World,
};
use crate::load_balancer::{
    intent::{Goal, Intent},
    snapshot::Query,
};

/// Returns the Basic load balancers that are to make way for Standard ones.
pub fn take<'a>(world: &World<'a>, cases: &mut [Case<'a>], writes: &mut Vec<Write>) -> Vec<&'a LoadBalancer> {
    let upgrade = basic::upgrade(world, cases);
    let (mut placer, mut binder) = (Placer::new(world), Binder::new(world, cases));
    for case in cases.iter_mut() {
        let survey = survey(world, case);
        case.is_being_surveyed = survey.is_err();
        let survey = survey.and(catch_up(world, case));
        let stance = match (&case.service.goal, world.engine.quarantined.get(&case.service.uid)) {
            (Goal::Foreign, _) => continue,
            _ if case.service.is_paused() => Err(Blocker::waiting("its pause to end")),
            (Goal::Invalid(problem), _) => Err(Blocker::failed(problem.clone())),
            (_, Some(Quarantine::Refused(problem) | Quarantine::Shut(problem))) => {
                Err(Blocker::Failed(problem.clone()))
            }
            (_, Some(Quarantine::Deferred)) => Err(Blocker::waiting("its turn, after Azure refused a batch")),
            (Goal::Remove, None) => survey.map(|()| Stance::Leave),
            (Goal::Serve(_), None) if !case.service.has_finalizer => Err(Blocker::waiting("its finalizer")),
            (Goal::Serve(intent), None) => survey
                .and_then(|()| upgrade.blocker.clone().map_or(Ok(()), Err))
                .and_then(|()| serve(world, case, intent, &mut placer, &mut binder, writes)),
        };
        match stance {
            Ok(stance) => case.stance = stance,
            Err(blocker) => case.keep(blocker),
        }
        let bound: Vec<_> = case.bindings().iter().filter_map(|binding| binding.address()).collect();
        case.used_resources.addresses.extend(bound);
    }
    upgrade.retired
}

/// Notes where a Service is now. Nothing of it may change until all of that is known.
fn survey(world: &World<'_>, case: &mut Case<'_>) -> Result<(), Blocker> {
    let (azure, service) = (world.azure, case.service);
    case.used_resources.addresses.extend(service.published.iter().chain(&service.lenient.additional_ips));
    if service.goal == Goal::Foreign {
        return Ok(());
    }
    case.used_resources
        .private_link_lists
        .insert(azure.link_list(service.lenient.private_link_resource_group.as_deref()));
    case.used_resources.ip_lists.insert(azure.ip_list(service.lenient.ip_resource_group.as_deref()));
    let mut outcome = Ok(());
    for frontend in case.frontends().collect::<Vec<_>>() {
        case.used_resources.ip_lists.extend(frontend.public_ip().map(|ip| ip.collection()));
        match azure.address_of(frontend) {
            Ok(address) => case.used_resources.addresses.extend(address),
            Err(unread) if unread.is_missing() => {}
            Err(unread) => outcome = Err(unread.into()),
        }
    }
    outcome
}

/// After a pause, nothing rests on reads from before its end.
fn catch_up(world: &World<'_>, case: &Case<'_>) -> Result<(), Blocker> {
    let (azure, Some(&since)) = (world.azure, world.engine.resumed.get(&case.service.uid)) else {
        return Ok(());
    };
    let lists = [azure.balancer_list()].into_iter().chain(case.used_resources.ip_lists.iter().cloned());
    let group = (!world.config.security_group_name.is_empty()).then(|| Query::Get(azure.security_group_id()));
    // Every read is asked for before the first that is pending is reported.
    let reads: Vec<_> =
        lists.map(Query::List).chain(group).map(|query| azure.require(query, since)).collect();
    reads
        .into_iter()
        .find(|read| matches!(read, Err(Unread::Pending)))
        .unwrap_or(Ok(()))
        .map_err(Blocker::from)
}

fn serve<'a>(
    world: &World<'a>,
    case: &mut Case<'a>,
    intent: &'a Intent,
    placer: &mut Placer<'_, 'a>,
    binder: &mut Binder<'_, 'a>,
    writes: &mut Vec<Write>,
) -> Result<Stance<'a>, Blocker> {
    let balancer = placer.place(case, intent, binder.pinned_frontend(case, intent))?;
    let bindings = binder.bind(case, intent, &balancer, writes)?;
    let is_rival = |other: &ResourceId| *other != balancer && world.is_internal(other) == intent.internal;

    // Azure lets neither an address nor a backend port be on two load balancers of one kind.
    let mut is_moving = false;
    for holding in case.holdings.iter().filter(|holding| is_rival(holding.balancer.id())) {
        is_moving |= !holding.rules.is_empty();
        for frontend in holding
            .frontends
            .iter()
            .filter(|frontend| bindings.iter().any(|binding| binding.takes_address_of(frontend)))
        {
            if world.is_shared(frontend, case)
                || matches!(attached_to(world, case, frontend)?, Attached::Foreign)
            {
                let (from, to) = (holding.balancer.id().name(), balancer.name());
                return Err(Blocker::failed(format!(
                    "cannot move from load balancer {from} to {to}: others use its frontend {}",
                    frontend.id.name()
                )));
            }
            is_moving = true;
        }
    }
    is_moving |= world
        .balancer_writes()
        .any(|write| write.is_batch() && write.services.contains(&case.service.uid) && is_rival(&write.id));
    if is_moving {
        case.wait_for("its old load balancer to let go of it");
    }
    Ok(Stance::Serve(Serving { intent, balancer, bindings, is_moving }))
}
