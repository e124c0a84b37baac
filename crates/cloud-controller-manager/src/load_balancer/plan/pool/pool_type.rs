//! Whether a pool takes addresses or interfaces.

use azure_cloud::config::PoolType;

use super::Wanted;
use crate::load_balancer::{
    notice::Notice,
    plan::{azure::Unread, private_link::links_on, world::World},
};

/// The configured type, unless a change to it would break a Private Link service. Then also the reason.
pub fn pool_type_of<'a>(
    world: &World<'a>,
    wanted: &Wanted<'a>,
    has_interfaces: bool,
) -> (PoolType, Option<Notice>) {
    let configured = world.config.load_balancer.pool_type;
    // Changing a pool back would empty it first.
    let has_changed = wanted.existing.is_some_and(|pool| !pool.addresses.is_empty());
    if configured != PoolType::NodeIp || !has_interfaces || has_changed {
        return (configured, None);
    }
    let balancer = wanted.id.top();
    let reason = match links_on(world, &balancer) {
        Ok(links) => match links.first() {
            Some(link) => format!(
                "Azure has no Private Link on pools of addresses, and {} would break. Set \
                 loadBalancerBackendPoolConfigurationType back to nodeIPConfiguration, or delete that link",
                link.id().name()
            ),
            None => return (configured, None),
        },
        Err(Unread::Pending) => return (PoolType::NodeIpConfiguration, None),
        Err(Unread::Failed(..)) => {
            "its Private Link services, which the change would break, cannot be listed".into()
        }
    };
    let message = format!("load balancer {} keeps its pools of interfaces: {reason}", balancer.name());
    (PoolType::NodeIpConfiguration, Some(Notice::warning("PoolTypeChangeHeld", message)))
}
