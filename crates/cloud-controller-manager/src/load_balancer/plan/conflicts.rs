//! Services that want the same port of a shared address. Whoever holds it keeps it.

use std::{collections::HashMap, ops::RangeInclusive};

use azure_cloud::network::{Protocol, Rule};

use super::{
    Blocker,
    address::AddressKey,
    case::{Binding, Case, Target},
    world::World,
};
use crate::load_balancer::intent::{Goal, Service};

fn address_of(binding: &Binding<'_>) -> Option<AddressKey> {
    AddressKey::of(match &binding.target {
        Target::Existing(frontend) => &frontend.address,
        Target::New { address, .. } => address,
    })
}

/// What older Services in this plan are about to take.
type Claims<'a> = HashMap<AddressKey, Vec<(&'a Rule, &'a Service)>>;

pub fn resolve<'a>(world: &World<'a>, cases: &mut [Case<'a>]) {
    let mut claims = Claims::new();
    for case in cases {
        if let Some(blocker) =
            case.bindings().iter().find_map(|binding| conflict(world, case, binding, &claims))
        {
            case.keep(blocker);
        }
        for (binding, address) in
            case.bindings().iter().filter_map(|binding| Some((binding, address_of(binding)?)))
        {
            claims
                .entry(address)
                .or_default()
                .extend(binding.family_intent.rules.iter().map(|wanted| (&wanted.rule, case.service)));
        }
    }
}

fn ports_of(rule: &Rule) -> RangeInclusive<u16> {
    if rule.frontend_port == 0 { 0..=u16::MAX } else { rule.frontend_port..=rule.frontend_port }
}

fn overlaps(rule: &Rule, protocol: Protocol, ports: &RangeInclusive<u16>) -> bool {
    let own = ports_of(rule);
    (rule.protocol == protocol || rule.protocol == Protocol::All || protocol == Protocol::All)
        && own.start() <= ports.end()
        && ports.start() <= own.end()
}

fn conflict(
    world: &World<'_>,
    case: &Case<'_>,
    binding: &Binding<'_>,
    claims: &Claims<'_>,
) -> Option<Blocker> {
    let frontend = binding.frontend().map(|frontend| &frontend.id);
    let (own, others): (Vec<&Rule>, Vec<&Rule>) =
        frontend.iter().flat_map(|id| world.rules_on(id)).partition(|rule| case.owns(&rule.name));
    let nat = frontend
        .and_then(|id| world.balancer(&id.top()))
        .into_iter()
        .flat_map(|balancer| &balancer.nat_ports);
    let nat: Vec<_> = nat.filter(|nat| Some(&nat.frontend) == frontend).collect();
    let claimed = address_of(binding).and_then(|address| claims.get(&address)).map_or(&[][..], Vec::as_slice);

    let is_held = |rule: &Rule| {
        own.iter().any(|held| (held.protocol, held.frontend_port) == (rule.protocol, rule.frontend_port))
    };
    binding.family_intent.rules.iter().map(|wanted| &wanted.rule).filter(|rule| !is_held(rule)).find_map(
        |rule| {
            let clashes = |other: &Rule| overlaps(rule, other.protocol, &ports_of(other));
            let holder = if let Some(other) = others.iter().find(|other| clashes(other)) {
                match world.owner_of(&other.name) {
                    Some(service) if service.goal == Goal::Remove => {
                        return Some(Blocker::waiting(format!("the deletion of {}", service.key())));
                    }
                    Some(service) => format!("Service {}", service.key()),
                    None => format!("load balancing rule {}", other.name),
                }
            } else if let Some(nat) = nat.iter().find(|nat| overlaps(rule, nat.protocol, &nat.ports)) {
                format!("inbound NAT rule {}", nat.name)
            } else {
                format!("Service {}", claimed.iter().find(|(other, _)| clashes(other))?.1.key())
            };
            let address =
                binding.address().map_or("its pinned address".into(), |address| address.to_string());
            let port = if rule.frontend_port == 0 {
                "a port".into()
            } else {
                format!("port {}/{:?}", rule.frontend_port, rule.protocol)
            };
            Some(Blocker::failed(format!("{port} of {address} is held by {holder}")))
        },
    )
}
