//! Marks the changes that lose an address or drop traffic. When in doubt, a change is marked.
//!
//! | Change | At risk |
//! |---|---|
//! | A public IP that has an address is removed | Address |
//! | A frontend is removed, and its address is on no frontend afterwards | Address |
//! | An existing address or DNS label changes | Address |
//! | A frontend is removed, and its address moves to another | Traffic |
//! | A rule, route or Private Link service is removed | Traffic |
//! | A pool member is set to `Down`, or removed other than by a pool migration | Traffic |
//! | A rule sends traffic elsewhere, a probe tests something else, or a route changes | Traffic |
//! | A Private Link service's PROXY protocol, NAT addresses or connections change | Traffic |
//! | A deny rule is added or changed, unless its destination is a new address or its ports are not forwarded yet | Traffic |
//! | An allow rule changes or goes, and no rule allows all that it did | Traffic |
//! | Anything else | Nothing |

use std::collections::HashSet;

use azure_cloud::{
    arm::ResourceType,
    network::{LoadBalancer, SecurityGroup, SecurityRule},
};

use super::change::{Action, Change, Risk};
use crate::preview::{
    describe::address_of,
    forecast::Forecast,
    item::{Kind, NONE, value_of},
    nsg_matching,
    resources::{Resources, of_type},
};

pub struct RiskAssessor<'a> {
    forecast: &'a Forecast,
    /// The addresses that are on a frontend after the changes.
    addresses: HashSet<String>,
    /// The frontend and backend ports of the load balancing rules before the changes. HA ports are `0`.
    old_ports: HashSet<String>,
    old_rules: Vec<SecurityRule>,
    new_rules: Vec<SecurityRule>,
}

impl<'a> RiskAssessor<'a> {
    pub fn new(forecast: &'a Forecast) -> Self {
        let rules = |all: &Resources| {
            of_type(all, ResourceType::SecurityGroup).flat_map(|nsg| SecurityGroup::read(nsg).rules).collect()
        };
        let after = &forecast.after;
        let frontends = of_type(after, ResourceType::LoadBalancer)
            .flat_map(|resource| LoadBalancer::read(resource).frontends);
        let addresses =
            frontends.filter_map(|frontend| Some(address_of(&frontend, after)?.to_string())).collect();
        let old_ports = of_type(&forecast.before, ResourceType::LoadBalancer)
            .flat_map(|resource| LoadBalancer::read(resource).rules)
            .flat_map(|rule| [rule.frontend_port, rule.backend_port].map(|port| port.to_string()))
            .collect();
        Self { forecast, addresses, old_ports, old_rules: rules(&forecast.before), new_rules: rules(after) }
    }

    pub fn assess(&self, change: &Change) -> Option<Risk> {
        match (change.kind, change.action) {
            (Kind::SecurityRule, _) => self.security_rule(change),
            (_, Action::Add) => None,
            (_, Action::Remove) => self.removal(change),
            (kind, Action::Change) => {
                let mut risks = change
                    .differences()
                    .filter_map(|(field, old, new)| changed_setting(kind, field, old, new));
                risks.next()
            }
        }
    }

    fn removal(&self, change: &Change) -> Option<Risk> {
        let address = value_of(&change.before, "address");
        Some(match change.kind {
            Kind::PublicIp | Kind::Frontend if address == NONE => return None,
            Kind::PublicIp => Risk::address(format!("{address} is released for good")),
            Kind::Frontend if self.addresses.contains(address) => {
                Risk::traffic("the address is down while it moves")
            }
            Kind::Frontend => Risk::address(format!("{address} stops answering")),
            Kind::Rule => Risk::traffic("its connections end"),
            Kind::Member if !self.forecast.migrated.contains(&change.id) => {
                Risk::traffic("connections through it end")
            }
            Kind::PrivateLink => Risk::traffic("its consumers are disconnected"),
            Kind::Route => Risk::traffic("the prefix is no longer routed by it"),
            _ => return None,
        })
    }

    fn names_live_port(&self, rule_name: &str) -> bool {
        let is_live = |port: &String| port.parse::<u16>().is_err() || self.old_ports.contains(port);
        self.old_ports.contains("0")
            || self.new_rules.iter().any(|rule| rule.name == rule_name && rule.ports.iter().any(is_live))
    }

    fn security_rule(&self, change: &Change) -> Option<Risk> {
        let destination = value_of(change.fields(), "to");
        let is_new_denial = value_of(&change.after, "deny") != NONE
            && !self.forecast.placeholders.contains(destination)
            && self.names_live_port(&change.name);
        if is_new_denial {
            return Some(Risk::traffic("sources that no earlier rule allows are shut out"));
        }
        let old = self.old_rules.iter().find(|rule| rule.name == change.name && rule.allows && rule.inbound);
        let (old, protocol) =
            old.filter(|_| change.action != Action::Add).and_then(|old| Some((old, old.protocol?)))?;
        let stays_open = |source: &String, ports: &String| {
            self.new_rules.iter().any(|rule| {
                rule.allows
                    && rule.sources.iter().any(|allowed| nsg_matching::covers(allowed, source))
                    && nsg_matching::applies(rule, protocol, destination, ports)
            })
        };
        let is_kept =
            old.sources.iter().all(|source| old.ports.iter().all(|ports| stays_open(source, ports)));
        (!is_kept).then(|| Risk::traffic("some of what it let in is no longer allowed"))
    }
}

fn changed_setting(kind: Kind, field: &str, old: &str, new: &str) -> Option<Risk> {
    Some(match (kind, field) {
        (_, "address") if old != NONE => Risk::address(format!("{old} is given up")),
        (_, "DNS label") if old != NONE => Risk::address(format!("the name {old} stops resolving")),
        (Kind::Rule, "protocol" | "port" | "frontend" | "pool" | "backend port" | "floating IP") => {
            Risk::traffic("its connections are sent another way")
        }
        (Kind::Rule, "probe") | (Kind::Probe, "protocol" | "port" | "path") if new != NONE => {
            Risk::traffic("nodes that fail the new probe get no connections")
        }
        (Kind::Member, "admin state") if new == "Down" => Risk::traffic("it gets no new connections"),
        (Kind::PrivateLink, "PROXY protocol" | "NAT addresses" | "connections") => {
            Risk::traffic("its consumers' connections change")
        }
        (Kind::Route, _) => Risk::traffic("the prefix is sent another way"),
        _ => return None,
    })
}
