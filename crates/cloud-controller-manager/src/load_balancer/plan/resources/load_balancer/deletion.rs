//! Deletes a load balancer, which Azure allows only once no VM or scale set refers to its pools.

use std::collections::BTreeSet;

use azure_cloud::network::LoadBalancer;

use crate::load_balancer::{
    intent::Uid,
    plan::{
        findings::Findings,
        observed::Observed,
        resources::pools::PoolWrites,
        write::{Action, Write},
        write_set::WriteSet,
    },
};

/// Takes the members out of its pools, and deletes it once none is left. `services` are those that wait for
/// that.
pub fn delete<'a>(
    observed: &Observed<'a>,
    load_balancer: &LoadBalancer,
    services: BTreeSet<Uid>,
    pool_writes: &mut PoolWrites<'a>,
    findings: &mut Findings,
    writes: &mut WriteSet,
) {
    let id = load_balancer.id();
    writes.discard(id);
    pool_writes.discard(id);
    let mut are_pools_empty = true;
    for pool in &load_balancer.pools {
        let is_empty = pool_writes.detach_all(observed, pool, &services);
        are_pools_empty &= matches!(is_empty, Ok(true));
        if let Err(unread) = is_empty {
            for service in observed.services.iter().filter(|service| service.children_on(id).is_some()) {
                findings.block(service.index, unread.clone());
            }
        }
    }
    if are_pools_empty {
        let ips = load_balancer.frontends.iter().filter_map(|frontend| frontend.public_ip().cloned());
        writes.push(Write::new(id, Action::Delete, services).depending_on(ips));
    }
}
