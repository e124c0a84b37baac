//! The retired Basic SKU: one load balancer for each VM set, and the way from there to Standard.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::ResourceId,
    config::{Sku, VmType},
    network::{Frontend, LoadBalancer},
};

use super::{Blocker, case::Case, placement::Placer, pool, world::World};
use crate::load_balancer::intent::{Goal, Intent, annotations::MODE};

const ANY_SET: &str = "__auto__";

fn primary_set<'a>(world: &World<'a>) -> (&'static str, &'a str) {
    match world.config.vm_type {
        VmType::Standard => ("primaryAvailabilitySetName", &world.config.primary_availability_set_name),
        _ => ("primaryScaleSetName", &world.config.primary_scale_set_name),
    }
}

/// The VM set, in lower case, whose machines alone may join a Basic load balancer.
pub fn vm_set_of(world: &World<'_>, balancer: &ResourceId) -> Option<String> {
    let stem = world.stem_of(balancer);
    if stem.eq_ignore_ascii_case(world.default_stem()) {
        return Some(primary_set(world).1.to_lowercase()).filter(|set| !set.is_empty());
    }
    // A name that was cut to fit does not spell out its set's.
    let gives_the_name = |set: &String| {
        [true, false].into_iter().any(|internal| world.balancer_id(set, internal) == *balancer)
    };
    Some(sets_with_workers(world).into_iter().flatten().find(gives_the_name).unwrap_or(stem))
}

pub fn place(
    placer: &Placer<'_, '_>,
    intent: &Intent,
    current: Option<ResourceId>,
) -> Result<ResourceId, Blocker> {
    let world = placer.world;
    let (primary_key, primary) = primary_set(world);
    let id_of = |set: &str| {
        world.balancer_id(
            if set.eq_ignore_ascii_case(primary) { world.default_stem() } else { set },
            intent.internal,
        )
    };
    let is_auto = intent.vm_set.as_ref().is_some_and(|mode| mode.eq_ignore_ascii_case(ANY_SET));
    let named = intent.vm_set.as_deref().filter(|_| !is_auto);
    if let Some(current) = current.filter(|current| named.is_none_or(|set| id_of(set) == *current)) {
        return Ok(current);
    }
    let sets = sets_with_workers(world)?;
    let known = sets.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let candidates = match named {
        Some(set) if sets.contains(&set.to_lowercase()) => vec![id_of(&set.to_lowercase())],
        Some(set) => {
            return Err(Blocker::failed(
                MODE.complaint(set, &format!("expected {ANY_SET} or a VM set with worker nodes: {known}")),
            ));
        }
        None if is_auto => sets.iter().map(|set| id_of(set)).collect(),
        None if primary.is_empty() || pool::vm_set_exists(world, primary)? => vec![id_of(primary)],
        None => {
            return Err(Blocker::failed(format!(
                "{primary_key} is {primary:?}, which does not exist; the nodes are in: {known}"
            )));
        }
    };
    let emptiest = candidates.into_iter().min_by_key(|id| placer.rule_count(id));
    let chosen = emptiest.ok_or_else(|| Blocker::failed("no VM set has a worker node"))?;
    let limit = world.config.load_balancer.maximum_rule_count;
    if placer.rule_count(&chosen).is_some_and(|count| count >= limit) {
        return Err(Blocker::failed(format!(
            "load balancer {} has reached maximumLoadBalancerRuleCount, {limit}",
            chosen.name()
        )));
    }
    Ok(chosen)
}

fn sets_with_workers(world: &World<'_>) -> Result<BTreeSet<String>, Blocker> {
    let workers = world.cluster.nodes.values().filter(|known| !known.is_deleted && !known.is_control_plane());
    Ok(workers
        .filter_map(|known| pool::vm_set_of_node(world, known).transpose())
        .collect::<Result<_, _>>()?)
}

#[derive(Default)]
pub struct Upgrade<'a> {
    pub retired: Vec<&'a LoadBalancer>,
    /// No machine can be in pools of both SKUs, so every Service waits until the last Basic one is gone.
    pub blocker: Option<Blocker>,
}

pub fn upgrade<'a>(world: &World<'a>, cases: &[Case<'a>]) -> Upgrade<'a> {
    let is_outdated = |balancer: &&LoadBalancer| balancer.sku == Sku::Basic && world.is_ours(balancer);
    let retired: Vec<_> = world.balancers.iter().copied().filter(is_outdated).collect();
    if world.config.load_balancer.sku == Sku::Basic
        || retired.is_empty()
        || cases.iter().all(|case| case.intent().is_none())
    {
        return Upgrade::default();
    }
    let mut frontends = retired.iter().flat_map(|balancer| &balancer.frontends);
    match frontends.try_for_each(|frontend| survives_rebuild(world, cases, frontend)) {
        Ok(()) => {
            Upgrade { retired, blocker: Some(Blocker::waiting("the Basic load balancers to be deleted")) }
        }
        Err(blocker) => Upgrade { retired: Vec::new(), blocker: Some(blocker) },
    }
}

/// Whether each Service on a frontend would come back with its address.
fn survives_rebuild(world: &World<'_>, cases: &[Case<'_>], frontend: &Frontend) -> Result<(), Blocker> {
    for case in cases.iter().filter(|case| case.frontends().any(|held| held.id == frontend.id)) {
        let blocked = |why: &str| {
            Err(Blocker::failed(format!(
                "the upgrade to the Standard SKU waits for Service {}: {why}",
                case.service.key()
            )))
        };
        let ip = frontend.public_ip().map(|id| world.azure.public_ip(id)).transpose()?.flatten();
        match &case.service.goal {
            _ if case.service.is_paused() => return blocked("it is paused"),
            Goal::Remove => return Err(Blocker::waiting(format!("the deletion of {}", case.service.key()))),
            Goal::Invalid(_) | Goal::Foreign => return blocked("it is invalid, and could not be put back"),
            Goal::Serve(_) if ip.is_some_and(|ip| !ip.is_static) => {
                return blocked(
                    "its public IP is dynamic, and would lose its address. Make the IP static, or delete the Service",
                );
            }
            Goal::Serve(_) => {}
        }
    }
    Ok(())
}
