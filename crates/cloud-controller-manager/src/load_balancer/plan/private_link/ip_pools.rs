//! Azure documents that a load balancer with pools of IP addresses cannot have a Private Link service.

use azure_cloud::{
    arm::ArmError,
    config::PoolType,
    network::{Frontend, Pool},
};

use crate::load_balancer::{
    intent::annotations::LINK_CREATE,
    notice::Notice,
    plan::{
        case::{Case, Serving},
        world::World,
    },
};

const REFUSAL: &str = "PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer";
const REMEDY: &str = "Private Link needs a load balancer whose backend pools all hold network interfaces: set \
     loadBalancerBackendPoolConfigurationType to nodeIPConfiguration in the cloud config, in place of nodeIP, \
     or do without the link and its annotation azure-pls-create";

/// The link is tried all the same, since only Azure knows whether the limit holds in this cloud.
pub fn warning(world: &World<'_>, serving: &Serving<'_>) -> Option<Notice> {
    let mut pools = world.balancer(&serving.balancer).into_iter().flat_map(|balancer| &balancer.pools);
    let has_ip_pools = world.config.load_balancer.pool_type == PoolType::NodeIp
        || pools.any(|pool| !pool.addresses.is_empty());
    has_ip_pools.then(|| {
        let complaint = format!(
            "load balancer {} has IP-based backend pools, and Azure documents that it refuses a link there. {REMEDY}",
            serving.balancer.name()
        );
        Notice::warning("PrivateLinkOnIPBasedPool", LINK_CREATE.complaint("true", &complaint))
    })
}

/// Whether a link made now could come before the first address in the load balancer's pools. Azure would
/// take the link and then refuse the addresses, which leaves every Service there without a backend.
pub fn are_unfilled(world: &World<'_>, case: &Case<'_>, frontend: &Frontend) -> bool {
    let is_own = |pool: &Pool| case.bindings().iter().any(|binding| binding.pool == pool.id);
    let is_filled =
        |pool: &Pool| !pool.addresses.is_empty() || (!pool.interface_members.is_empty() && is_own(pool));
    world.config.load_balancer.pool_type == PoolType::NodeIp
        && world.balancer(&frontend.id.top()).is_some_and(|balancer| !balancer.pools.iter().any(is_filled))
}

/// What to do about a write that Azure refused for this reason.
pub fn private_link_remedy(error: &ArmError) -> Option<&'static str> {
    error.has_code(REFUSAL).then_some(REMEDY)
}
