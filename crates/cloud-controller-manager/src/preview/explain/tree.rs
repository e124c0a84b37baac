//! Follows a Service's packets through Azure's resources.

use std::{collections::HashMap, net::IpAddr};

use azure_cloud::{
    arm::{ResourceId, ResourceType},
    compute::Machine,
    family::Family,
    network::{Frontend, LoadBalancer, Pool, PrivateLink, Protocol, PublicIp, Rule, SecurityGroup},
};
use serde::Serialize;

use super::{origins::Origins, traps};
use crate::{
    cluster::{Listing, NodeInfo},
    load_balancer::{
        intent::{Goal, Port, Service},
        names,
    },
    nodes::locate::vm_id,
    preview::{
        Action, Kind, Report, Resources, StandIns,
        firewall::{INTERNET, VIRTUAL_NETWORK},
        part::{NONE, Part},
        parts,
        replica::{member_of, of_type},
    },
};

/// One step on the path.
#[derive(Debug, Serialize)]
pub struct Stop {
    pub kind: Kind,
    pub name: String,
    pub id: ResourceId,
    pub settings: Vec<Setting>,
    /// Such as that it is someone else's, or is about to change.
    pub note: Option<&'static str>,
    pub next: Vec<Stop>,
}

#[derive(Debug, Serialize)]
pub struct Setting {
    pub name: &'static str,
    pub value: String,
    /// The annotation, field or config key that decides it, or `default`.
    pub origin: Option<String>,
    #[serde(skip)]
    pub is_notable: bool,
}

impl Stop {
    pub(super) fn label(&mut self, stand_ins: &StandIns) {
        self.settings.iter_mut().for_each(|setting| setting.value = stand_ins.label(&setting.value));
        self.next.iter_mut().for_each(|stop| stop.label(stand_ins));
    }
}

pub struct Path {
    pub stops: Vec<Stop>,
    pub traps: Vec<String>,
}

pub struct Tracer<'a> {
    service: &'a Service,
    all: &'a Resources,
    origins: &'a Origins<'a>,
    report: &'a Report,
    group: Option<SecurityGroup>,
    /// By the interface or instance through which each joins a pool.
    nodes: HashMap<ResourceId, &'a NodeInfo>,
    traps: Vec<String>,
}

impl<'a> Tracer<'a> {
    pub fn new(
        service: &'a Service,
        all: &'a Resources,
        nodes: &'a Listing<NodeInfo>,
        origins: &'a Origins<'a>,
        report: &'a Report,
    ) -> Self {
        let member = |vm: ResourceId| match vm.is_top_level() {
            true => Machine::read(all.get(&vm)?).ok()?.primary_interface,
            false => Some(vm),
        };
        let nodes = nodes.values().filter_map(|node| Some((member(vm_id(node)?)?, &**node))).collect();
        let group = of_type(all, ResourceType::SecurityGroup).next().map(SecurityGroup::read);
        Self { service, all, origins, report, group, nodes, traps: Vec::new() }
    }

    pub fn trace(mut self) -> Path {
        let mut stops = Vec::new();
        for balancer in of_type(self.all, ResourceType::LoadBalancer).map(LoadBalancer::read) {
            let is_its = |name: &str| names::prefix_of(name) == self.service.prefix;
            let rules: Vec<_> = balancer.rules.iter().filter(|rule| is_its(&rule.name)).collect();
            let is_used = |frontend: &&Frontend| match rules.is_empty() {
                true => is_its(frontend.id.name()),
                false => rules.iter().any(|rule| rule.frontend == frontend.id),
            };
            for frontend in balancer.frontends.iter().filter(is_used).collect::<Vec<_>>() {
                stops.push(self.frontend(&balancer, frontend, &rules));
            }
        }
        Path { stops, traps: self.traps }
    }

    fn frontend(&mut self, balancer: &LoadBalancer, frontend: &Frontend, rules: &[&Rule]) -> Stop {
        let mut stop = self.stop(parts::frontend(frontend, self.all), None);
        let address = parts::address_of(frontend, self.all);
        for rule in rules.iter().filter(|rule| rule.frontend == frontend.id) {
            stop.next.push(self.rule(balancer, rule, address));
        }
        let links = of_type(self.all, ResourceType::PrivateLinkService).map(PrivateLink::read);
        let links = links.filter(|link| link.is_on(&frontend.id));
        stop.next.extend(links.map(|link| self.stop(parts::private_link(&link), None)));
        match frontend.public_ip().and_then(|id| self.all.get(id)) {
            Some(ip) => {
                stop.settings.retain(|setting| setting.name != "address");
                Stop { next: vec![stop], ..self.stop(parts::public_ip(&PublicIp::read(ip.clone())), None) }
            }
            None => stop,
        }
    }

    fn rule(&mut self, balancer: &LoadBalancer, rule: &Rule, address: Option<IpAddr>) -> Stop {
        let is_its_port = |port: &&Port| (port.protocol, port.number) == (rule.protocol, rule.frontend_port);
        let port = self.service.lenient.ports.iter().find(is_its_port);
        let mut stop = self.stop(parts::rule(balancer.id(), rule), port);
        stop.settings
            .retain(|setting| setting.name != "pool" && (setting.name != "probe" || setting.value == NONE));
        let family = address.map_or(Family::V4, Family::of);
        let pool = rule.pool.as_ref().and_then(|id| balancer.pool(id));
        let (members, nodes): (Vec<_>, Vec<_>) =
            pool.map(|pool| self.members(pool, family)).into_iter().flatten().unzip();
        let node = nodes.into_iter().flatten().next();

        // With floating IP a packet keeps the frontend's address. Without, it is for a node.
        let destination = if rule.floating_ip { address } else { node };
        let flows: Vec<_> = match rule.backend_port {
            0 => self.service.lenient.ports.iter().map(|port| (port.protocol, port.number)).collect(),
            port => vec![(rule.protocol, port)],
        };
        for (flow, destination) in flows.into_iter().filter_map(|flow| Some((flow, destination?))) {
            stop.next.extend(self.security_rules(flow, destination));
        }
        let is_its_probe =
            |name: &str| rule.probe.as_ref().is_some_and(|id| id.name().eq_ignore_ascii_case(name));
        if let Some(probe) = balancer.probes.iter().find(|probe| is_its_probe(&probe.name)) {
            stop.next.push(self.stop(parts::probe(balancer.id(), probe), port));
            node.into_iter().for_each(|node| self.check_probe(probe.port, node));
        }
        if members.is_empty() {
            let name = pool.map_or(NONE, |pool| pool.id.name());
            self.traps.push(format!("backend pool {name} has no member, so no node gets this traffic"));
        }
        if let Some(pool) = pool {
            let kind = if pool.addresses.is_empty() { "interface" } else { "address" };
            let count = if members.is_empty() { NONE.into() } else { format!("{} by {kind}", members.len()) };
            let part = Part::new(Kind::Pool, pool.id.clone()).with("members", count);
            stop.next.push(Stop { next: members, ..self.stop(part, None) });
        }
        stop
    }

    fn members(&self, pool: &Pool, family: Family) -> Vec<(Stop, Option<IpAddr>)> {
        let by_address = parts::addresses(pool).zip(pool.addresses.iter().map(|entry| Some(entry.ip)));
        let by_interface = pool.interface_members.iter().map(member_of).map(|member| {
            let node = self.nodes.get(&member);
            let name = node.map_or(member.short(), |node| &node.name).to_owned();
            let address = node.and_then(|node| node.internal_ip(family));
            let part = Part { name, ..Part::new(Kind::Member, pool.id.clone()) };
            (address.into_iter().fold(part, |part, address| part.with("address", address)), address)
        });
        by_address.chain(by_interface).map(|(part, address)| (self.stop(part, None), address)).collect()
    }

    fn security_rules(&mut self, (protocol, port): (Protocol, u16), destination: IpAddr) -> Vec<Stop> {
        let Some(group) = &self.group else { return Vec::new() };
        let (text, access) = (destination.to_string(), &self.service.lenient.access);
        let applying = traps::applying(&group.rules, protocol, &text, &port.to_string());
        let is_public = matches!(&self.service.goal, Goal::Serve(intent) if intent.open_by_default);
        let mut sources: Vec<_> =
            access.sources(Family::of(destination), is_public).into_iter().flatten().collect();
        sources.extend(
            (sources.is_empty() && !access.has_bad_range && access.ranges.is_empty())
                .then(|| VIRTUAL_NETWORK.into()),
        );
        let flow = format!("{} {port}", parts::protocol(protocol));
        for source in sources {
            match traps::denial(&applying, &source) {
                Some(rule) if traps::is_foreign(rule) => self.traps.push(format!(
                    "security rule {} is not the provider's, and at priority {} it denies {flow} from {} first",
                    rule.name,
                    rule.priority,
                    parts::listed(&rule.sources),
                )),
                _ if source == INTERNET && !traps::is_allowed(&applying, &source) => {
                    self.traps.push(format!("no security rule lets {flow} in from the Internet, so Azure denies it"))
                }
                _ => {}
            }
        }
        let stop = |rule: &&_| {
            let mut stop = self.stop(parts::security_rule(&group.resource.id, rule, &text), None);
            stop.settings.retain(|setting| !["to", "direction"].contains(&setting.name));
            for setting in &mut stop.settings {
                setting.is_notable = true;
                setting.origin.take_if(|_| traps::is_foreign(rule));
            }
            Stop { note: traps::is_foreign(rule).then_some("not the provider's").or(stop.note), ..stop }
        };
        applying.iter().map(stop).collect()
    }

    fn check_probe(&mut self, port: u16, node: IpAddr) {
        let rules = self.group.as_ref().map_or(&[][..], |group| &group.rules);
        let applying = traps::applying(rules, Protocol::Tcp, &node.to_string(), &port.to_string());
        self.traps.extend(traps::denial(&applying, traps::PROBE_SOURCE).map(|rule| {
            format!(
                "security rule {} at priority {} denies the health probes to port {port}, so every node counts as down: \
                 allow {} before it",
                rule.name,
                rule.priority,
                traps::PROBE_SOURCE
            )
        }));
    }

    fn stop(&self, part: Part, port: Option<&Port>) -> Stop {
        let is_stale = part.detail.is_empty()
            && self.report.changes().any(|change| {
                change.action != Action::Add && change.kind == part.kind && change.id == part.id
            });
        let settings = part.fields.iter().map(|field| Setting {
            name: field.name,
            value: field.value.clone(),
            origin: self.origins.of(&part, field.name, port).filter(|_| !is_stale),
            is_notable: field.is_notable,
        });
        let (settings, note) = (settings.collect(), is_stale.then_some("not what the Service asks for"));
        Stop { kind: part.kind, name: part.name, id: part.id, settings, note, next: Vec::new() }
    }
}
