//! What another load balancer that a VM is in means for one of ours.

use azure_cloud::arm::ResourceId;

use crate::load_balancer::{
    plan::observed::{Observed, Unread},
    snapshot::{Query, TypedResource},
};

pub enum OtherLoadBalancer {
    /// The public or internal half of the same pair.
    Sibling,
    /// Public where ours is internal, or the reverse, such as an installer's for outbound traffic.
    OtherKind,
    SameKind,
    /// It has no frontend, or cannot be read.
    Unknown,
}

pub fn other_load_balancer<'a>(
    observed: &Observed<'a>,
    ours: &ResourceId,
    other: &ResourceId,
) -> Result<OtherLoadBalancer, Unread<'a>> {
    let is_in_our_resource_group = other.collection() == observed.azure.load_balancer_list();
    if is_in_our_resource_group && observed.base_name_of(other) == observed.base_name_of(ours) {
        return Ok(OtherLoadBalancer::Sibling);
    }
    if !is_in_our_resource_group
        && let Err(Unread::Pending) = observed.azure.require(Query::Get(other.clone()), 0)
    {
        return Err(Unread::Pending);
    }
    let Some(TypedResource::LoadBalancer(load_balancer)) = observed.azure.cached(other) else {
        return Ok(OtherLoadBalancer::Unknown);
    };
    Ok(match load_balancer.frontends.first().map(|frontend| frontend.public_ip().is_none()) {
        Some(is_internal) if is_internal == observed.is_internal(ours) => OtherLoadBalancer::SameKind,
        Some(_) => OtherLoadBalancer::OtherKind,
        None => OtherLoadBalancer::Unknown,
    })
}
