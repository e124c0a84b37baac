//! Whether a pool takes addresses or interfaces.

use azure_cloud::config::PoolType;

use super::desired::DesiredPool;
use crate::load_balancer::{
    notice::Notice,
    plan::observed::{Observed, Unread, private_links_on},
};

/// The configured type, unless a change to it would break a Private Link service. Then also the reason.
pub fn pool_type_of<'a>(
    observed: &Observed<'a>,
    desired: &DesiredPool<'a>,
    has_interfaces: bool,
) -> (PoolType, Option<Notice>) {
    let configured = observed.config.load_balancer.pool_type;
    // Changing a pool back would empty it first.
    let has_changed = desired.existing.is_some_and(|pool| !pool.addresses.is_empty());
    if configured != PoolType::NodeIp || !has_interfaces || has_changed {
        return (configured, None);
    }
    let load_balancer = desired.id.top();
    let reason = match private_links_on(observed, &load_balancer) {
        Ok(private_links) => match private_links.first() {
            Some(private_link) => format!(
                "Azure has no Private Link on pools of addresses, and {} would break. Set \
                 loadBalancerBackendPoolConfigurationType back to nodeIPConfiguration, or delete that link",
                private_link.id().name()
            ),
            None => return (configured, None),
        },
        Err(Unread::Pending) => return (PoolType::NodeIpConfiguration, None),
        Err(Unread::Failed(..)) => {
            "its Private Link services, which the change would break, cannot be listed".into()
        }
    };
    let message = format!("load balancer {} keeps its pools of interfaces: {reason}", load_balancer.name());
    (PoolType::NodeIpConfiguration, Some(Notice::warning("PoolTypeChangeHeld", message)))
}
