//! Pools that machines join through their interfaces.

use std::collections::HashSet;

use azure_cloud::{
    arm::ProvisioningState,
    compute::PoolMember,
    config::{Sku, VmType},
    network::{Pool, PoolEdit},
};

use super::{Pools, Report, Wanted, hosts::Fleet, interface_members::Gate, no_nodes_notice};
use crate::load_balancer::{
    plan::{Action, Blocker, Write, azure::Unread, world::World},
    snapshot::{Item, Query},
};

impl<'a> Pools<'a> {
    pub(super) fn by_interface(
        &mut self,
        world: &World<'a>,
        wanted: &Wanted<'a>,
        fleet: &Fleet<'a>,
        is_managed: bool,
    ) -> Report {
        let balancer = wanted.id.top();
        let gate = Gate::new(world, wanted, fleet);
        let mut report = Report::default();
        if gate.sku == Sku::Basic && world.config.vm_type == VmType::VmssFlex {
            report.blocker = Some(Blocker::failed(
                "flexible scale sets cannot join a Basic load balancer: see loadBalancerSku",
            ));
            return report;
        }
        // A scale set that joined now would be left naming a pool that is gone, which fails all its writes.
        let is_managed = is_managed
            && world.balancer(&balancer).is_none_or(|it| it.resource.state != ProvisioningState::Deleting);
        let mut moves = gate.sort(is_managed, &mut report);
        report.is_being_read = matches!(moves.unread, Some(Unread::Pending));
        let Some(pool) = wanted.existing else { return report };
        report.doubtful.extend(pool.addresses.iter().map(|entry| entry.ip));
        moves.ailing.iter().for_each(|member| self.members.heal(world, member, &wanted.users));
        if !is_managed {
            return Report { is_in_step: true, ..report };
        }

        let has_members =
            moves.has_stayer || (!report.is_being_read && has_unknown_members(world, pool, &moves.leaving));
        if !has_members && pool.addresses.is_empty() {
            moves.unproven.into_iter().for_each(|id| world.azure.recheck(Query::Get(id.clone())));
            let filling = Blocker::waiting(format!("a node to join backend pool {}", pool.id.name()));
            report.blocker =
                if moves.joining.is_empty() && moves.ailing.is_empty() && moves.unproven.is_none() {
                    moves.unread.clone().map(Blocker::from)
                } else {
                    Some(filling)
                };
            report.notices.extend(
                (report.blocker.is_none() && moves.leaving.is_empty()).then(|| no_nodes_notice(&pool.id)),
            );
        }
        // An empty pool also cuts off the outbound traffic of nodes that were left out by mistake.
        moves.leaving.retain(|_| has_members);
        report.is_in_step = moves.joining.is_empty()
            && moves.leaving.is_empty()
            && moves.models.is_empty()
            && moves.unread.is_none();
        if pool.addresses.is_empty() {
            for member in moves.joining.into_iter().chain(moves.models.into_values()) {
                self.members.join(world, member, wanted.family, &pool.id, &wanted.users);
            }
            moves
                .leaving
                .into_iter()
                .for_each(|member| self.members.leave(world, member, &pool.id, &wanted.users));
        } else if !moves.joining.is_empty() || moves.has_stayer {
            let edit = PoolEdit { remove: pool.addresses.clone(), ..Default::default() };
            self.writes.push(Write::new(&pool.id, Action::EditPool(edit), wanted.users.iter().cloned()));
        }
        report
    }
}

/// Whether the pool names a member that is no node's, or has not been read. The list can lag behind our writes.
fn has_unknown_members(world: &World<'_>, pool: &Pool, leaving: &[&PoolMember]) -> bool {
    let leaving: HashSet<_> = leaving.iter().map(|member| member.id()).collect();
    pool.interface_members.iter().map(PoolMember::owner_of).any(|owner| {
        !leaving.contains(&owner)
            && world.azure.snapshot.item(&owner).and_then(Item::member).is_none_or(|member| {
                member.is_in(&pool.id)
                    && !member.resource.state.is_busy()
                    && !world.azure.snapshot.was_left_failed(member.id())
            })
    })
}
