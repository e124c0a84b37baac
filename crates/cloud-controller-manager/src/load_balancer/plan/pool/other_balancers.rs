//! What another load balancer that a machine is in means for one of ours.

use azure_cloud::arm::ResourceId;

use crate::load_balancer::{
    plan::{azure::Unread, world::World},
    snapshot::{Item, Query},
};

pub enum OtherBalancer {
    /// The public or internal half of the same pair.
    Sibling,
    /// Public where ours is internal, or the reverse, such as an installer's for outbound traffic.
    OtherKind,
    SameKind,
    /// It has no frontend, or cannot be read.
    Unknown,
}

pub fn other_balancer<'a>(
    world: &World<'a>,
    ours: &ResourceId,
    other: &ResourceId,
) -> Result<OtherBalancer, Unread<'a>> {
    let is_in_our_group = other.collection() == world.azure.balancer_list();
    if is_in_our_group && world.stem_of(other) == world.stem_of(ours) {
        return Ok(OtherBalancer::Sibling);
    }
    if !is_in_our_group && let Err(Unread::Pending) = world.azure.require(Query::Get(other.clone()), 0) {
        return Err(Unread::Pending);
    }
    let Some(Item::LoadBalancer(balancer)) = world.azure.snapshot.item(other) else {
        return Ok(OtherBalancer::Unknown);
    };
    Ok(match balancer.frontends.first().map(|frontend| frontend.public_ip().is_none()) {
        Some(is_internal) if is_internal == world.is_internal(ours) => OtherBalancer::SameKind,
        Some(_) => OtherBalancer::OtherKind,
        None => OtherBalancer::Unknown,
    })
}
