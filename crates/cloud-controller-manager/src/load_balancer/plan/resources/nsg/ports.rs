//! A Service's ports, and whether a security rule names them.

use std::collections::{BTreeMap, BTreeSet};

use azure_cloud::network::{Protocol, SecurityRule};

use super::managed_rules::is_for_probes;
use crate::load_balancer::plan::observed::{Observed, ObservedService};

pub type Ports = BTreeMap<Protocol, BTreeSet<u16>>;

pub fn by_protocol(ports: impl IntoIterator<Item = (Protocol, u16)>) -> Ports {
    let mut grouped = Ports::new();
    ports.into_iter().for_each(|(protocol, port)| _ = grouped.entry(protocol).or_default().insert(port));
    grouped
}

pub fn spec_ports(service: &ObservedService<'_>, on_nodes: bool) -> Ports {
    let ports = service.lenient.ports.iter();
    by_protocol(
        ports.filter_map(|port| Some((port.protocol, if on_nodes { port.node_port? } else { port.number }))),
    )
}

/// Its frontends' ports, as it lists them and as its load balancing rules have them.
pub fn listed_and_live_ports(service: &ObservedService<'_>) -> Ports {
    let listed = service.lenient.ports.iter().map(|port| (port.protocol, port.number));
    by_protocol(listed.chain(service.rules().map(|rule| (rule.protocol, rule.frontend_port))))
}

pub fn each_port(ports: &Ports) -> impl Iterator<Item = (Protocol, u16)> {
    ports.iter().flat_map(|(protocol, ports)| ports.iter().map(|port| (*protocol, *port)))
}

/// The ports that a rule names one by one. Deny-all names none.
pub fn ports_of(rule: &SecurityRule) -> Ports {
    by_protocol(rule.ports.iter().filter_map(|port| Some((rule.protocol?, port.parse().ok()?))))
}

/// Whether a rule allows or denies one of these ports by its number.
pub fn names_any(rule: &SecurityRule, ports: &Ports) -> bool {
    // The probes of an SCTP port are let in over TCP.
    let protocols = rule.protocol.into_iter().chain(is_for_probes(rule).then_some(Protocol::All));
    let mut ports = protocols.filter_map(|protocol| ports.get(&protocol)).flatten();
    ports.any(|port| rule.ports.contains(&port.to_string()))
}

pub fn names_only(rule: &SecurityRule, ports: &Ports) -> bool {
    each_port(&ports_of(rule))
        .all(|(protocol, port)| ports.get(&protocol).is_some_and(|own| own.contains(&port)))
}

pub fn opens_any(rule: &SecurityRule, ports: &Ports) -> bool {
    rule.allows && names_any(rule, ports)
}

/// The ports on the nodes that are, or were until lately, this Service's.
pub fn node_ports(service: &ObservedService<'_>) -> Ports {
    let listed = service.lenient.ports.iter().filter_map(|port| Some((port.protocol, port.node_port?)));
    by_protocol(listed.chain(
        service.rules().filter(|rule| !rule.floating_ip).map(|rule| (rule.protocol, rule.backend_port)),
    ))
}

/// Whether a rule names a node port of another Service.
pub fn names_anothers_node_port(
    rule: &SecurityRule,
    service: &ObservedService<'_>,
    observed: &Observed<'_>,
) -> bool {
    observed.services.iter().any(|other| other.index != service.index && names_any(rule, &node_ports(other)))
}
