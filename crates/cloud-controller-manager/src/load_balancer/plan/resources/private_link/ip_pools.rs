//! Azure documents that a load balancer with pools of IP addresses cannot have a Private Link service.

use azure_cloud::{
    config::PoolType,
    network::{Frontend, Pool},
};

use crate::load_balancer::{
    intent::annotations::PLS_CREATE,
    notice::Notice,
    plan::{
        blocker::IP_POOL_REMEDY,
        decide::{Decision, Serving},
        observed::Observed,
    },
};

/// The Private Link service is tried all the same, since only Azure knows whether the limit holds in this
/// cloud.
pub fn warning(observed: &Observed<'_>, serving: &Serving<'_>) -> Option<Notice> {
    let mut pools = observed
        .load_balancer(&serving.load_balancer)
        .into_iter()
        .flat_map(|load_balancer| &load_balancer.pools);
    let has_ip_pools = observed.config.load_balancer.pool_type == PoolType::NodeIp
        || pools.any(|pool| !pool.addresses.is_empty());
    has_ip_pools.then(|| {
        let complaint = format!(
            "load balancer {} has IP-based backend pools, \
             and Azure documents that it refuses a link there. {IP_POOL_REMEDY}",
            serving.load_balancer.name()
        );
        Notice::warning("PrivateLinkOnIPBasedPool", PLS_CREATE.complaint("true", &complaint))
    })
}

/// Whether a Private Link service made now could come before the first address in the load balancer's pools.
/// Azure would take the Private Link service and then refuse the addresses, which leaves every Service there
/// without a backend.
pub fn are_unfilled(observed: &Observed<'_>, decision: &Decision<'_>, frontend: &Frontend) -> bool {
    let is_own = |pool: &Pool| decision.bindings().iter().any(|binding| binding.pool == pool.id);
    let is_filled =
        |pool: &Pool| !pool.addresses.is_empty() || (!pool.interface_members.is_empty() && is_own(pool));
    observed.config.load_balancer.pool_type == PoolType::NodeIp
        && observed
            .load_balancer(&frontend.id.top())
            .is_some_and(|load_balancer| !load_balancer.pools.iter().any(is_filled))
}
