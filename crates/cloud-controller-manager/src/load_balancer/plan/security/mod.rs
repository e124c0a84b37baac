//! The security group. Its managed rules are worked out from all Services at once.

mod difference;
mod edit;
mod kept;
pub(super) mod rules;
mod table;
mod wants;

use std::{collections::BTreeSet, net::IpAddr};

use azure_cloud::{arm::ProvisioningState, network::SecurityGroup};

use self::table::Table;
use super::{Action, Blocker, Write, case::Case, pool::Pools, world::World};
use crate::load_balancer::{
    intent::{Goal, Uid},
    snapshot::Query,
};

/// What the security group has yet to change. An address is released only after it has been closed.
#[derive(Default)]
pub struct Closing {
    is_read: bool,
    /// Its last write has not succeeded, so it may enforce rules that it does not show.
    is_in_doubt: bool,
    services: BTreeSet<Uid>,
    /// Those that its rules name, unless a Service wants them whatever becomes of their IP.
    addresses: BTreeSet<IpAddr>,
}

impl Closing {
    pub fn has_closed(&self, address: IpAddr) -> bool {
        self.is_read && !self.is_in_doubt && !self.addresses.contains(&address)
    }

    pub fn is_under_way_for(&self, world: &World<'_>, case: &Case<'_>) -> bool {
        let uid = &case.service.uid;
        let in_flight = world.engine.in_flight.get(&world.azure.security_group_id());
        !self.is_read
            || self.services.contains(uid)
            || in_flight.is_some_and(|write| write.services.contains(uid))
    }
}

pub fn plan<'a>(
    world: &World<'a>,
    cases: &mut [Case<'a>],
    pools: &Pools<'a>,
    writes: &mut Vec<Write>,
) -> Closing {
    let is_ours = |case: &&mut Case<'_>| case.service.goal != Goal::Foreign;
    if !cases.iter_mut().any(|case| is_ours(&case)) {
        return Closing::default();
    }
    let id = world.azure.security_group_id();
    match world.azure.security_group() {
        Ok(Some(group)) => plan_group(world, cases, pools, group, writes),
        // A missing group has nothing to close, so it holds up no deletion.
        Ok(None) => {
            for case in cases.iter_mut().filter(is_ours).filter(|case| !case.is_leaving()) {
                let message = format!(
                    "security group {:?} does not exist in resource group {}: see securityGroupName",
                    id.name(),
                    id.resource_group()
                );
                case.block(if id.name().is_empty() {
                    Blocker::failed(message)
                } else {
                    world.azure.lacks(Query::Get(id.clone()), case.known.seen, message)
                });
            }
            Closing { is_read: true, ..Default::default() }
        }
        Err(unread) => {
            cases.iter_mut().filter(is_ours).for_each(|case| case.block(unread.clone()));
            Closing::default()
        }
    }
}

fn plan_group<'a>(
    world: &World<'a>,
    cases: &mut [Case<'a>],
    pools: &Pools<'a>,
    group: &'a SecurityGroup,
    writes: &mut Vec<Write>,
) -> Closing {
    let (id, state) = (&group.resource.id, group.resource.state);
    let mut table = Table::new(world, cases, group);
    wants::fill(world, cases, pools, &mut table);
    let mut difference = difference::find(&table, cases);
    if state != ProvisioningState::Succeeded {
        // It may show rules that never applied, so nothing new rests on it.
        world.azure.recheck(Query::Get(id.clone()));
        let is_unproven = |case: &Case<'_>| case.is_leaving() || case.has_unpublished_address();
        difference.cases.extend((0..cases.len()).filter(|&at| is_unproven(&cases[at])));
    }
    let services: BTreeSet<_> = difference.cases.iter().map(|&at| cases[at].uid()).collect();
    difference
        .cases
        .iter()
        .for_each(|&at| cases[at].wait_for(format!("security group {} to be written", id.name())));

    let tags = (world.config.tags.for_shared(&group.tags))
        .and_then(|wanted| world.engine.tag_history(id).to_write(&group.tags, &wanted));
    // Two clusters on one group would otherwise drop each other's addresses in turn, for ever.
    let only_repairs = world
        .engine
        .nsg_intact_at
        .is_some_and(|intact_at| difference.cases.iter().all(|&at| cases[at].known.seen < intact_at));
    // While a Service is still being looked up, its addresses are unknown and would be pruned as strays.
    let is_for_rules = difference.exists || state == ProvisioningState::Failed;
    let may_prune = is_for_rules && !only_repairs && !cases.iter().any(|case| case.is_being_surveyed);
    if is_for_rules || tags.is_some() {
        let action =
            edit::build(&table, tags, may_prune).map_or_else(Action::Overflow, Action::EditSecurityGroup);
        writes.push(Write::new(id, action, services.iter().cloned()));
    }
    let is_wanted_anyway = |address: &IpAddr| {
        let mut holders = table.holders.get(address).into_iter().flatten().map(|&at| cases[at].service);
        holders.any(|service| {
            service.goal == Goal::Foreign
                || (service.goal != Goal::Remove && service.lenient.additional_ips.contains(address))
        })
    };
    let addresses = table.held.keys().copied().filter(|address| !is_wanted_anyway(address)).collect();
    Closing { is_read: true, is_in_doubt: state != ProvisioningState::Succeeded, services, addresses }
}
