//! Private Link services. One is found by the frontend that it is on, never by its name.

mod settings;

use std::collections::HashMap;

use azure_cloud::{
    arm::{ProvisioningState, ResourceId},
    config::Sku,
    family::Family,
    network::{Frontend, PrivateLink, Subnet},
};

use super::{Action, Obstacle, Write, azure::Unread, case::Case, public_ip::CLUSTER, world::World};
use crate::load_balancer::{
    intent::{
        PrivateLinkIntent,
        annotations::{LINK_CREATE, LINK_NAME},
    },
    snapshot::Source,
};

const OWNER_TAG: &str = "k8s-azure-owner-service";

pub enum Attached<'a> {
    Nothing,
    Ours(&'a PrivateLink),
    Foreign,
}

fn is_ours(world: &World<'_>, link: &PrivateLink) -> bool {
    link.settings
        .tags
        .get(CLUSTER[0])
        .is_some_and(|cluster| cluster.trim().eq_ignore_ascii_case(world.cluster_name))
}

fn owner(link: &PrivateLink) -> &str {
    link.settings.tags.get(OWNER_TAG).unwrap_or_default().trim()
}

/// Looks in every group where this Service may have put one. If one hides elsewhere, Azure keeps the frontend.
pub fn attached_to<'a>(
    world: &World<'a>,
    case: &Case<'_>,
    frontend: &Frontend,
) -> Result<Attached<'a>, Unread<'a>> {
    if world.balancer(&frontend.id.top()).is_some_and(|balancer| balancer.sku == Sku::Basic) {
        return Ok(Attached::Nothing);
    }
    let mut lists = &case.trail.link_lists | &case.known.trail.link_lists;
    lists.insert(world.azure.link_list(None));
    for list in lists {
        match world
            .azure
            .private_links(&list)
            .map(|mut links| links.find(|link| link.settings.frontends.contains(&frontend.id)))
        {
            Ok(Some(link)) => {
                return Ok(if is_ours(world, link) { Attached::Ours(link) } else { Attached::Foreign });
            }
            Err(unread) if !unread.is_out_of_reach() => return Err(unread),
            _ => {}
        }
    }
    Ok(Attached::Nothing)
}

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

/// The frontends and link ids that older Services in this plan are about to use, with their keys.
type Claims = HashMap<ResourceId, String>;

pub fn plan<'a>(world: &World<'a>, cases: &mut [Case<'a>], writes: &mut Vec<Write>) {
    let mut claims = Claims::new();
    for case in cases.iter_mut() {
        let Some(wanted) = case.serving().and_then(|serving| serving.intent.private_link.as_ref()) else {
            continue;
        };
        let frontend = case
            .bindings()
            .iter()
            .find(|binding| binding.family() == Family::V4)
            .and_then(|binding| binding.frontend());
        let outcome = match (wanted, frontend) {
            (Err(problem), _) => Err(Obstacle::Failed(problem.clone())),
            (Ok(wanted), None) => {
                // A subnet that an earlier write of its policy left failed can get the frontend refused.
                let subnet = world.azure.subnet(&wanted.subnet, case.known.seen).ok();
                subnet
                    .filter(|subnet| is_failed(subnet))
                    .inspect(|subnet| open_subnet(&subnet.resource.id, case, writes));
                Err(Obstacle::Waiting("its frontend".into()))
            }
            (Ok(wanted), Some(frontend)) => ensure(world, case, wanted, frontend, &mut claims, writes),
        };
        outcome.err().into_iter().for_each(|obstacle| case.block_unless_moving(obstacle));
    }
}

fn ensure(
    world: &World<'_>,
    case: &Case<'_>,
    wanted: &PrivateLinkIntent,
    frontend: &Frontend,
    claims: &mut Claims,
    writes: &mut Vec<Write>,
) -> Result<(), Obstacle> {
    let (azure, key) = (world.azure, case.service.key());
    let list = azure.link_list(case.service.hints.link_group.as_deref());
    let refuse = |message| Err(azure.lacks(Source::List(list.clone()), case.known.seen, message));
    let existing = match azure.private_links(&list) {
        Ok(mut links) => links.find(|link| link.settings.frontends.contains(&frontend.id)),
        Err(unread) => return if unread.is_missing() { refuse(String::new()) } else { Err(unread.into()) },
    };
    let id = match existing {
        Some(link) => {
            let name = link.id().name();
            if !is_ours(world, link) {
                return refuse(LINK_CREATE.complaint(
                    "true",
                    &format!(
                        "its frontend already has Private Link service {name}, which is not this cluster's"
                    ),
                ));
            }
            if !owner(link).eq_ignore_ascii_case(&key) {
                let problem = |setting| {
                    format!(
                        "annotation {setting} cannot be used: Private Link service {name} is held by Service {}",
                        owner(link)
                    )
                };
                return wanted.owner_setting.as_ref().map_or(Ok(()), |setting| refuse(problem(setting)));
            }
            if let Some(new_name) =
                wanted.name.as_ref().filter(|new_name| !new_name.eq_ignore_ascii_case(name))
            {
                return refuse(LINK_NAME.complaint(
                    new_name,
                    &format!("a Private Link service cannot be renamed; expected {name}"),
                ));
            }
            link.id().clone()
        }
        None => {
            let id = list.join(&wanted.name.clone().unwrap_or_else(|| format!("pls-{}", frontend.id.name())));
            let taken =
                |holder: &str| LINK_NAME.complaint(id.name(), &format!("the name is held by {holder}"));
            if let Some(other) = azure.private_links(&list)?.find(|link| *link.id() == id) {
                // Its link on the load balancer that it is leaving goes once its status has moved.
                if is_ours(world, other)
                    && case.frontends().any(|held| other.settings.frontends.contains(&held.id))
                {
                    return Ok(());
                }
                return refuse(taken(&if owner(other).is_empty() {
                    "another Private Link service".into()
                } else {
                    format!("Service {}", owner(other))
                }));
            }
            if claims.contains_key(&frontend.id) {
                return Err(Obstacle::Waiting("the Private Link service that it shares".into()));
            }
            if let Some(holder) = claims.get(&id) {
                return Err(Obstacle::Failed(taken(&format!("Service {holder}"))));
            }
            claims.extend([(frontend.id.clone(), key.clone()), (id.clone(), key)]);
            id
        }
    };

    let subnet_id = azure.virtual_network().child("subnets", &wanted.subnet);
    let settings = settings::settings(world, case.service, wanted, &id, &subnet_id, frontend, existing);
    let state = existing.map(|link| link.resource.state);
    if existing.is_some_and(|link| link.settings == settings) && state != Some(ProvisioningState::Failed) {
        if state == Some(ProvisioningState::Succeeded) {
            return Ok(());
        }
        azure.recheck(Source::One(id.clone()));
    } else if is_open(azure.subnet(&wanted.subnet, case.known.seen)?) {
        writes.push(
            Write::new(&id, Action::PutPrivateLink(settings), [case.uid()])
                .depending_on([frontend.id.top(), subnet_id]),
        );
    } else {
        open_subnet(&subnet_id, case, writes);
    }
    Err(Obstacle::Waiting(format!("Private Link service {} to be written", id.name())))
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
