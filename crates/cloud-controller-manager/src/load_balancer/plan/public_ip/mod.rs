//! Public IPs that exist: keeping their settings right, and releasing them.

mod inventory;
mod label_moves;
mod labels;
mod names;
mod ownership;
mod release;
mod tags;
mod upkeep;

use std::collections::{BTreeSet, HashMap, HashSet};

use azure_cloud::{
    arm::{ProvisioningState, ResourceId},
    network::PublicIpEdit,
};

pub use inventory::Inventory;
pub use labels::Labels;
pub use names::{IpNames, service_prefix_in};
pub use ownership::{CLUSTER, Ownership, USERS};

use self::label_moves::LabelMoves;
use super::{Action, Write, case::Case, security::Closing, world::World};
use crate::load_balancer::intent::Goal;

/// The Services that have to do with one IP, as positions among the cases.
#[derive(Default)]
struct Users {
    /// They are being served on it.
    bound: Vec<usize>,
    /// They are kept as they are, and have it or ask for it.
    kept: Vec<usize>,
}

struct IpPlanner<'p, 'a> {
    world: &'p World<'a>,
    cases: &'p mut [Case<'a>],
    inventory: &'p Inventory<'a>,
    closing: &'p Closing,
    /// Frontends that stay although the Services on them have gone.
    stranded: &'p BTreeSet<ResourceId>,
    /// Frontends that some Service has.
    held_frontends: HashSet<&'a ResourceId>,
    labels: Labels,
    label_moves: LabelMoves<'a>,
}

pub fn plan<'a>(
    world: &World<'a>,
    cases: &mut [Case<'a>],
    inventory: &Inventory<'a>,
    closing: &Closing,
    stranded: &BTreeSet<ResourceId>,
    writes: &mut Vec<Write>,
) {
    let ips = &inventory.ips;
    let mut users = users_by_ip(cases, inventory);
    let held_frontends = cases.iter().flat_map(Case::frontends).map(|frontend| &frontend.id).collect();
    let (labels, label_moves) = (Labels::default(), LabelMoves::find(world, cases, inventory, &users));
    let mut planner =
        IpPlanner { world, cases, inventory, closing, stranded, held_frontends, labels, label_moves };
    let (planned, in_the_way) =
        (writes.iter().map(|write| write.id.clone()).collect::<HashSet<_>>(), failed_in_the_way(world));
    for ip in ips.values().filter(|ip| !planned.contains(ip.id())) {
        let users = users.remove(ip.id()).unwrap_or_default();
        let write = match planner.release(ip, &users) {
            release::Verdict::Delete(write) => write.map(|write| *write),
            release::Verdict::Stay { ownership, leavers } => planner.upkeep(ip, &users, ownership, &leavers),
        };
        let write = write.or(planner.give_up_label(ip));
        writes.extend(write.filter(|write| !in_the_way.contains(&write.id)));
    }
    let heal = |id: &ResourceId| Write::new(id, Action::EditIp(PublicIpEdit::default()), []);
    writes.extend(in_the_way.iter().filter(|id| !planned.contains(id)).map(heal));
}

fn users_by_ip<'a>(cases: &[Case<'a>], inventory: &Inventory<'a>) -> HashMap<&'a ResourceId, Users> {
    let ips = &inventory.ips;
    let by_address: HashMap<_, _> = ips.values().filter_map(|ip| Some((ip.address?, ip.id()))).collect();
    let mut users = HashMap::<_, Users>::new();
    for (position, case) in cases.iter().enumerate() {
        case.bindings()
            .iter()
            .filter_map(|binding| binding.ip)
            .for_each(|ip| users.entry(ip.id()).or_default().bound.push(position));
        if case.is_kept() && !matches!(case.service.goal, Goal::Remove | Goal::Foreign) {
            let lenient = &case.service.lenient;
            let own = case
                .used_resources
                .addresses
                .iter()
                .filter(|address| !lenient.additional_ips.contains(address));
            let with_address = |address| by_address.get(address).copied();
            // A pin finds nothing outside the Service's own groups, so its deletion would not either.
            let pinned = lenient
                .pinned_addresses
                .iter()
                .filter_map(with_address)
                .filter(|id| case.used_resources.ip_lists.contains(&id.collection()));
            // A stale status can show an address that Azure has since given to another Service's IP.
            let is_its = |id: &&ResourceId| {
                case.frontends().any(|frontend| frontend.public_ip() == Some(id))
                    || inventory.claims(ips[id]).is_none_or(|claims| claims.ownership.lists(case.service))
            };
            let addressed = own.filter_map(with_address).filter(is_its).chain(pinned);
            let names = case
                .used_resources
                .ip_lists
                .iter()
                .flat_map(|list| lenient.ip_names.iter().map(|name| list.join(name)));
            let named = names.filter_map(|id| ips.get(&id).map(|ip| ip.id()));
            addressed.chain(named).for_each(|id| users.entry(id).or_default().kept.push(position));
        }
    }
    users
}

/// A failed IP gets every write of its load balancer refused, whoever it belongs to.
fn failed_in_the_way(world: &World<'_>) -> BTreeSet<ResourceId> {
    let frontends = world
        .engine
        .refused_for_failed_reference
        .iter()
        .filter_map(|id| world.balancer(id))
        .flat_map(|balancer| &balancer.frontends);
    let ips = frontends.filter_map(|frontend| world.azure.public_ip(frontend.public_ip()?).ok()?);
    ips.filter(|ip| ip.resource.state == ProvisioningState::Failed).map(|ip| ip.id().clone()).collect()
}
