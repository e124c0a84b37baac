//! Settings under which a Service has an address and still gets no traffic.

use azure_cloud::network::{Protocol, SecurityRule};

use crate::{
    load_balancer::intent::{
        Goal, Service,
        annotations::{PORT, PORT_PROBE_PATH, PORT_PROBE_PROTOCOL},
    },
    preview::firewall::{self, covers, overlap},
};

pub const PROBE_SOURCE: &str = "AzureLoadBalancer";

/// The rules that apply to a connection, in the order in which Azure tries them.
pub fn applying<'r>(
    rules: &'r [SecurityRule],
    protocol: Protocol,
    destination: &str,
    port: &str,
) -> Vec<&'r SecurityRule> {
    let mut rules: Vec<_> =
        rules.iter().filter(|rule| firewall::applies(rule, protocol, destination, port)).collect();
    rules.sort_by_key(|rule| rule.priority);
    rules
}

pub fn is_foreign(rule: &SecurityRule) -> bool {
    !rule.name.starts_with("k8s-azure-lb")
}

/// The first deny rule that stops some of a source before any rule has allowed that part of it.
pub fn denial<'r>(applying: &[&'r SecurityRule], source: &str) -> Option<&'r SecurityRule> {
    let mut allowed = Vec::new();
    for rule in applying {
        let is_allowed = |part: &str| allowed.iter().any(|earlier: &&String| covers(earlier, part));
        let is_hit = |denied: &String| overlap(denied, source) && !is_allowed(source) && !is_allowed(denied);
        if rule.allows {
            allowed.extend(&rule.sources);
        } else if rule.sources.iter().any(is_hit) {
            return Some(rule);
        }
    }
    None
}

pub fn is_allowed(applying: &[&SecurityRule], source: &str) -> bool {
    applying.iter().any(|rule| rule.allows && rule.sources.iter().any(|its| overlap(its, source)))
}

pub fn inferred_probes(service: &Service) -> impl Iterator<Item = String> {
    let per_family = if let Goal::Serve(intent) = &service.goal { &intent.per_family[..] } else { &[] };
    let ports = per_family
        .iter()
        .flat_map(|family_intent| &family_intent.rules)
        .filter_map(|rule| rule.probe.as_ref()?.inferred_for);
    ports.map(|port| {
        let [path, protocol] = [PORT_PROBE_PATH.key, PORT_PROBE_PROTOCOL.key].map(|key| key.replace(PORT, &port.to_string()));
        format!(
            "the appProtocol of port {port} makes its probe ask for /, and any answer but 200 takes every node out: \
             set {path}, or {protocol} to tcp"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(allows: bool, source: &str) -> SecurityRule {
        SecurityRule {
            name: String::new(),
            priority: 0,
            inbound: true,
            allows,
            protocol: None,
            sources: [source.to_owned()].into(),
            destinations: Default::default(),
            ports: Default::default(),
            has_destination_groups: false,
        }
    }

    #[test]
    fn a_deny_rule_wins_only_over_what_comes_after_it() {
        let (allow, deny, deny_some) =
            (rule(true, "Internet"), rule(false, "*"), rule(false, "203.0.113.0/24"));
        assert_eq!(denial(&[&deny, &allow], "Internet"), Some(&deny));
        assert_eq!(denial(&[&deny_some, &allow], "Internet"), Some(&deny_some));
        assert_eq!(denial(&[&allow, &deny], "Internet"), None);
        assert_eq!(denial(&[&deny_some, &allow], "198.51.100.0/24"), None);
        assert_eq!(denial(&[&allow, &deny], PROBE_SOURCE), Some(&deny));
    }
}
