//! Keeps the members of backend pools right. The pools themselves are created with their load balancer.
//!
//! A pool either lists its nodes' addresses (`by_address/`), or is joined by their VMs' network interfaces
//! (`by_interface/`). This is the only step that reads proposals instead of decisions, because an empty pool
//! can hold its Service back. It uses `observed/` and `decide/`.

mod by_address;
mod by_interface;
mod desired;
mod member_edits;
mod member_list;
mod nsg_wait;
mod pool_type;
mod status;
mod writes;

use std::{cell::OnceCell, collections::BTreeSet};

use azure_cloud::{config::PoolType, network::Rule};

use self::{
    by_address::CandidateNodes, by_interface::NodeVms, desired::desired_pools, pool_type::pool_type_of,
};
pub use self::{status::PoolPlan, writes::PoolWrites};
use crate::load_balancer::plan::{
    blocker::WaitingOn,
    decide::{Binding, Proposals},
    findings::Findings,
    observed::{Observed, ObservedService, is_preconfigured},
};

pub fn plan<'a>(
    observed: &Observed<'a>,
    proposals: &Proposals<'a>,
    findings: &mut Findings,
) -> (PoolPlan, PoolWrites<'a>) {
    let (mut plan, mut writes) = (PoolPlan::default(), PoolWrites::default());
    // Looking up VMs asks for their reads, which a cluster with only pools of addresses never needs.
    let (node_vms, candidate_nodes) = (OnceCell::new(), OnceCell::new());
    let pools = desired_pools(observed, proposals);
    let existing = pools.values().filter_map(|desired| desired.existing);
    let with_interfaces: BTreeSet<_> =
        existing.filter(|pool| !pool.interface_members.is_empty()).map(|pool| pool.id.top()).collect();
    for desired in pools.into_values() {
        let load_balancer = desired.id.top();
        let (pool_type, type_notice) =
            pool_type_of(observed, &desired, with_interfaces.contains(&load_balancer));
        let is_managed =
            !is_preconfigured(observed, &load_balancer) || observed.engine.new_pools.contains(&desired.id);
        let mut status = match pool_type {
            PoolType::NodeIp => {
                let nodes = candidate_nodes.get_or_init(|| CandidateNodes::of(observed));
                by_address::plan(observed, &desired, nodes, is_managed, &mut writes)
            }
            PoolType::NodeIpConfiguration => {
                let nodes = node_vms.get_or_init(|| NodeVms::of(observed));
                by_interface::plan(observed, &desired, nodes, is_managed, &mut writes)
            }
        };
        status.notices.extend(type_notice.filter(|_| is_managed));
        if desired.existing.is_none() {
            status.blocker = Some(WaitingOn::PoolCreation(desired.id.clone()).into());
            status.is_in_sync = false;
        }
        plan.statuses.insert(desired.id, status);
    }
    for proposal in proposals.iter() {
        for binding in proposal.bindings() {
            report_to_service(proposal.service, binding, &mut plan, findings);
        }
    }
    (plan, writes)
}

fn report_to_service(
    service: &ObservedService<'_>,
    binding: &Binding<'_>,
    plan: &mut PoolPlan,
    findings: &mut Findings,
) {
    let Some(status) = plan.statuses.get(&binding.pool) else { return };
    if !status.is_in_sync {
        findings.note_pool_out_of_sync(service.index);
    }
    findings.notify_all(service.index, status.notices.iter().cloned());
    let Some(blocker) = status.blocker.clone() else { return };
    findings.block(service.index, blocker);

    // Pointing live rules at a pool that is still empty would drop their traffic.
    let is_repointed = |rule: &Rule| {
        rule.pool.as_ref().is_some_and(|old| *old != binding.pool && old.top() == binding.pool.top())
            && (binding.family_intent.rules.iter())
                .any(|desired| desired.rule.name.eq_ignore_ascii_case(&rule.name))
    };
    if service.rules().any(is_repointed) {
        plan.staged.push((binding.pool.clone(), service.index));
    }
}
