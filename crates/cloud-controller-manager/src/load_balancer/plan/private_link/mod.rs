//! Private Link services. One is found by the frontend that it is on, never by its name.

mod choice;
mod inheritance;
mod ip_pools;
mod lookup;
mod ownership;
mod settings;

use azure_cloud::{
    arm::{ProvisioningState, ResourceId},
    family::Family,
    network::{Frontend, PrivateLink, PrivateLinkSettings, Subnet},
};

use self::choice::{Choice, Chooser};
pub use self::{
    ip_pools::private_link_remedy,
    lookup::{Attached, all_lists, attached_to, links_in, links_on},
};
use super::{Action, Blocker, Write, case::Case, world::World};
use crate::load_balancer::{intent::PrivateLinkIntent, notice::Notice, snapshot::Query};

/// Azure deletes a link only once its consumers have been disconnected.
pub fn plan_deletion(link: &PrivateLink, case: &Case<'_>, writes: &mut Vec<Write>) {
    let id = link.connections.first().unwrap_or(link.id());
    match writes.iter_mut().find(|write| write.id == *id) {
        Some(write) => _ = write.services.insert(case.uid()),
        None => writes.push(
            Write::new(id, Action::Delete, [case.uid()])
                .depending_on(link.settings.frontends.iter().map(ResourceId::top)),
        ),
    }
}

pub fn plan<'a>(world: &World<'a>, cases: &mut [Case<'a>], writes: &mut Vec<Write>) {
    if !cases.iter().any(|case| case.service.lenient.wants_private_link) {
        return;
    }
    let mut chooser = Chooser::new(world, cases);
    for case in cases.iter_mut() {
        let Some(serving) = case.serving() else { continue };
        let Some(wanted) = &serving.intent.private_link else { continue };
        let warning = ip_pools::warning(world, serving);
        case.notices.extend(warning);
        let frontend = case
            .bindings()
            .iter()
            .find(|binding| binding.family() == Family::V4)
            .and_then(|binding| binding.frontend());
        let outcome = match (wanted, frontend) {
            (Err(problem), _) => Err(Blocker::failed(problem.clone())),
            (Ok(wanted), None) => {
                // A subnet that an earlier write of its policy left failed can get the frontend refused.
                let subnet = world.azure.subnet(&wanted.subnet, case.known.seen).ok();
                subnet
                    .filter(|subnet| is_failed(subnet))
                    .inspect(|subnet| open_subnet(&subnet.resource.id, case, writes));
                Err(Blocker::waiting("its frontend"))
            }
            (Ok(wanted), Some(frontend)) => chooser.choose(case, wanted, frontend).and_then(|choice| {
                choice.map_or(Ok(()), |choice| ensure(world, case, wanted, frontend, choice, writes))
            }),
        };
        outcome.err().into_iter().for_each(|blocker| case.block_unless_moving(blocker));
    }
}

fn ensure(
    world: &World<'_>,
    case: &mut Case<'_>,
    wanted: &PrivateLinkIntent,
    frontend: &Frontend,
    Choice { id, existing }: Choice<'_>,
    writes: &mut Vec<Write>,
) -> Result<(), Blocker> {
    if existing.is_none() && ip_pools::are_unfilled(world, case, frontend) {
        return Err(Blocker::waiting("a first node in its backend pool, before its Private Link service"));
    }
    let azure = world.azure;
    let (settings, tag_problem) = settings::settings(world, case.service, wanted, &id, frontend, existing);
    case.notices.extend(tag_problem.map(|why| {
        Notice::warning(
            "TagsNotApplied",
            format!("Private Link service {} lacks some of its tags: {why}", id.name()),
        )
    }));
    let subnet = settings.addresses.first().map_or(wanted.subnet.as_str(), |address| address.subnet.name());
    let subnet_id = azure.virtual_network().child("subnets", subnet);
    let put = Write::new(&id, Action::PutPrivateLink(settings.clone()), [case.uid()])
        .depending_on([frontend.id.top(), subnet_id.clone()]);
    let is_set_up = |link: &&PrivateLink| {
        link.resource.state != ProvisioningState::Failed
            && link.settings == PrivateLinkSettings { tags: link.settings.tags.clone(), ..settings.clone() }
    };
    match existing.filter(is_set_up) {
        Some(link) if link.resource.state == ProvisioningState::Succeeded => {
            // Tags hold up no address.
            writes.extend((link.settings.tags != settings.tags).then_some(put));
            return Ok(());
        }
        Some(_) => azure.recheck(Query::Get(id.clone())),
        None if is_open(azure.subnet(subnet_id.name(), case.known.seen)?) => writes.push(put),
        None => open_subnet(&subnet_id, case, writes),
    }
    Err(Blocker::waiting(format!("Private Link service {} to be written", id.name())))
}

fn is_failed(subnet: &Subnet) -> bool {
    subnet.resource.state == ProvisioningState::Failed
}

fn is_open(subnet: &Subnet) -> bool {
    subnet.allows_private_link && !is_failed(subnet)
}

fn open_subnet(id: &ResourceId, case: &Case<'_>, writes: &mut Vec<Write>) {
    if writes.iter().all(|write| write.id != *id) {
        writes.push(Write::new(id, Action::AllowPrivateLink, [case.uid()]));
    }
}
