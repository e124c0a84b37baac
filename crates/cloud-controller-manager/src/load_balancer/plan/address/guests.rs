//! Whether a status that shows the address of another's frontend makes a Service a user of that frontend.

use std::net::IpAddr;

use azure_cloud::{family::Family, network::Frontend};

use crate::load_balancer::{
    intent::{FamilyIntent, Goal, Service},
    names::is_a_services,
    plan::world::World,
};

/// A Service that shares a frontend has rules on it, unless it wants none. Any other Service has a stale
/// status: it lost its own frontend, and Azure has given the address away.
pub fn may_share(world: &World<'_>, service: &Service, frontend: &Frontend, address: IpAddr) -> bool {
    let (name, lenient) = (frontend.id.name(), &service.lenient);
    let is_abandoned =
        is_a_services(name) && world.owner_of(name).is_none() && world.rules_on(&frontend.id).is_empty();
    let is_named =
        |ip_name: &String| frontend.public_ip().is_some_and(|id| id.name().eq_ignore_ascii_case(ip_name));
    let has_no_rules = |family_intent: &FamilyIntent| {
        family_intent.names.family == Family::of(address) && family_intent.rules.is_empty()
    };
    is_abandoned
        || lenient.pinned_addresses.contains(&address)
        || lenient.ip_names.iter().any(is_named)
        || match &service.goal {
            Goal::Serve(intent) => intent.per_family.iter().any(has_no_rules),
            // What it wants is unknown, and it only keeps things as they are.
            Goal::Invalid(_) => true,
            Goal::Remove | Goal::Foreign => false,
        }
}
