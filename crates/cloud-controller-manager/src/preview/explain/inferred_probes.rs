//! Warns about health probes that are likely to fail although the Service looks ready.

use super::path::PathStep;
use crate::load_balancer::intent::{
    Goal, Service,
    annotations::{PORT, PORT_PROBE_PATH, PORT_PROBE_PROTOCOL},
};

/// One warning for each port whose probe was inferred from its `appProtocol`. A live probe may have kept
/// another protocol, so only those count that `path` shows asking for `/`.
pub fn warnings(service: &Service, path: &[PathStep]) -> Vec<String> {
    let per_family = if let Goal::Serve(intent) = &service.goal { &intent.per_family[..] } else { &[] };
    let ports = per_family
        .iter()
        .flat_map(|family_intent| &family_intent.rules)
        .filter_map(|rule| rule.probe.as_ref())
        .filter(|intent| asks_for_root(path, &intent.probe.name))
        .filter_map(|intent| intent.inferred_for);
    ports.map(|port| {
        let [path, protocol] = [PORT_PROBE_PATH.key, PORT_PROBE_PROTOCOL.key].map(|key| key.replace(PORT, &port.to_string()));
        format!(
            "the appProtocol of port {port} makes its probe ask for /, and any answer but 200 takes every node out: \
             set {path}, or {protocol} to tcp"
        )
    })
    .collect()
}

fn asks_for_root(steps: &[PathStep], probe: &str) -> bool {
    steps.iter().any(|step| {
        let has_root = || step.settings.iter().any(|setting| setting.name == "path" && setting.value == "/");
        (step.id.name().eq_ignore_ascii_case(probe) && has_root()) || asks_for_root(&step.next, probe)
    })
}
