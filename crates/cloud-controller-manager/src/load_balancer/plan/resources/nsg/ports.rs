//! A Service's ports, and whether a security rule opens them.

use std::collections::{BTreeMap, BTreeSet};

use azure_cloud::network::{Protocol, SecurityRule};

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

pub fn opens_any(rule: &SecurityRule, ports: &Ports) -> bool {
    let of_protocol = rule.protocol.and_then(|protocol| ports.get(&protocol));
    rule.allows
        && of_protocol.is_some_and(|ports| ports.iter().any(|port| rule.ports.contains(&port.to_string())))
}

/// The ports on the nodes that are, or were until lately, this Service's.
pub fn node_ports(service: &ObservedService<'_>) -> Ports {
    let listed = service.lenient.ports.iter().filter_map(|port| Some((port.protocol, port.node_port?)));
    by_protocol(listed.chain(
        service.rules().filter(|rule| !rule.floating_ip).map(|rule| (rule.protocol, rule.backend_port)),
    ))
}

/// Whether a rule opens a node port of another Service.
pub fn opens_anothers_node_port(
    rule: &SecurityRule,
    service: &ObservedService<'_>,
    observed: &Observed<'_>,
) -> bool {
    observed.services.iter().any(|other| other.index != service.index && opens_any(rule, &node_ports(other)))
}
