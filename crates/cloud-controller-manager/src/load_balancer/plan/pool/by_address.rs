//! Pools that list the addresses of their nodes.

use std::collections::HashSet;

use azure_cloud::network::{Pool, PoolAddress, PoolEdit, fit_name};

use super::{
    Pools, Report, Wanted, address_members::Selection, admin_state, no_nodes_notice, roster::Roster,
};
use crate::load_balancer::{
    plan::{Action, Blocker, Migration, Write, known_node::NodeRole, world::World},
    snapshot::Query,
};

impl<'a> Pools<'a> {
    pub(super) fn by_address(
        &mut self,
        world: &World<'a>,
        wanted: &Wanted<'a>,
        roster: &Roster<'a>,
        is_managed: bool,
    ) -> Report {
        let held = wanted.existing.map_or(&[][..], |pool| &pool.addresses);
        let mut report = Report {
            is_in_step: true,
            addresses: held.iter().map(|entry| entry.ip).collect(),
            ..Default::default()
        };
        if !is_managed {
            return report;
        }
        let mut edit = edit_for(world, wanted, held, roster, &mut report);
        report.addresses.extend(edit.add.iter().map(|entry| entry.ip));
        if report.addresses.is_empty() && wanted.local_to.is_empty() {
            report.notices.push(no_nodes_notice(&wanted.id));
        }
        // Nodes are assigned only to load balancers that exist, so it is too early for a warning.
        let Some(pool) = wanted.existing else { return Report { notices: Vec::new(), ..report } };
        let is_changed = !edit.add.is_empty() || !edit.remove.is_empty();
        report.is_in_step &= !is_changed;
        if held.is_empty() && pool.interface_members.is_empty() && !report.is_in_step {
            report.blocker = Some(Blocker::waiting(format!("backend pool {} to be filled", pool.id.name())));
        }
        admin_state::follow_taints(world, wanted, roster, pool, &mut edit);
        let needs_write = is_changed || edit.changes_admin_states();
        if self.is_free_of_interfaces(world, wanted, pool, !edit.add.is_empty(), &mut report) && needs_write {
            self.writes.push(Write::new(&pool.id, Action::EditPool(edit), wanted.users.iter().cloned()));
        }
        report
    }

    /// A pool cannot hold both kinds of member. Plans the steps from interfaces to addresses.
    fn is_free_of_interfaces(
        &mut self,
        world: &World<'a>,
        wanted: &Wanted<'a>,
        pool: &Pool,
        has_newcomers: bool,
        report: &mut Report,
    ) -> bool {
        let has_interfaces = !pool.interface_members.is_empty();
        match world.engine.migrations.get(&pool.id) {
            Some(Migration::Running { .. }) => {
                world.azure.recheck(Query::Get(pool.id.top()));
                report.is_in_step = false;
                return false;
            }
            None if has_interfaces && world.config.load_balancer.use_migration_api => {
                let action = Action::MigratePool { members: pool.interface_members.len() };
                self.writes.push(Write::new(&pool.id, action, wanted.users.iter().cloned()));
                report.is_in_step = false;
                return false;
            }
            // With no address to take their place, the interfaces are all that carries traffic.
            _ if has_interfaces && !has_newcomers => return false,
            _ => {}
        }
        match self.drain(world, pool, &wanted.users) {
            Ok(is_drained) => is_drained || !pool.addresses.is_empty(),
            Err(_) => !has_interfaces,
        }
    }
}

fn edit_for<'a>(
    world: &World<'a>,
    wanted: &Wanted<'a>,
    held: &[PoolAddress],
    roster: &Roster<'a>,
    report: &mut Report,
) -> PoolEdit {
    let listed: HashSet<_> = held.iter().map(|entry| entry.ip).collect();
    let members = Selection { world, wanted, roster, listed: &listed }.members(report);
    // A Node may lose its addresses for a moment, and its entry then waits for them.
    let is_addressless = |name: &str| {
        let member = roster.named(name).filter(|member| member.role != NodeRole::Excluded);
        member.is_some_and(|member| member.address(wanted.family).is_none())
    };
    let newcomers = members.iter().filter(|(ip, _)| !listed.contains(ip));
    let new_names: HashSet<_> = newcomers.map(|(_, node)| entry_name(node)).collect();
    // Entries match by address, but one that has a newcomer's name is written again under its own.
    let stays = |entry: &&PoolAddress| {
        let name = entry.usual_name();
        (members.contains_key(&entry.ip) || is_addressless(name)) && !new_names.contains(name)
    };
    let (kept, remove): (Vec<_>, Vec<_>) = held.iter().partition(stays);
    let kept: HashSet<_> = kept.into_iter().map(|entry| entry.ip).collect();
    let add: Vec<_> = members
        .iter()
        .filter(|(ip, _)| !kept.contains(ip))
        .map(|(ip, node)| PoolAddress { name: entry_name(node), ip: *ip })
        .collect();
    // An empty cluster pool also cuts off the outbound traffic of nodes that were left out by mistake.
    let would_empty = kept.is_empty() && add.is_empty() && wanted.local_to.is_empty();
    let remove = if would_empty { Vec::new() } else { remove.into_iter().cloned().collect() };
    PoolEdit { add, remove, virtual_network: Some(world.azure.virtual_network()), ..Default::default() }
}

/// A Node's name may be three times as long as Azure allows.
fn entry_name(node: &str) -> String {
    fit_name(node, "")
}
