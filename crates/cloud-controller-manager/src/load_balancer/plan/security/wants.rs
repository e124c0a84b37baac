//! What each Service wants of the security group, or keeps there.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use azure_cloud::{
    arm::{ProvisioningState, ResourceId},
    family::Family,
    network::{Protocol, Rule, SecurityRule},
};

use super::{rules, table::Table};
use crate::load_balancer::{
    intent::{Access, Uid},
    notice::Notice,
    plan::{
        Action,
        case::{Case, Serving},
        pool::{Pools, is_preconfigured},
        world::World,
    },
};

pub type Ports = BTreeMap<Protocol, BTreeSet<u16>>;

pub fn by_protocol(ports: impl IntoIterator<Item = (Protocol, u16)>) -> Ports {
    let mut grouped = Ports::new();
    ports.into_iter().for_each(|(protocol, port)| _ = grouped.entry(protocol).or_default().insert(port));
    grouped
}

pub fn spec_ports(case: &Case<'_>, on_nodes: bool) -> Ports {
    let ports = case.service.lenient.ports.iter();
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
pub fn node_ports(case: &Case<'_>) -> Ports {
    let listed = case.service.lenient.ports.iter().filter_map(|port| Some((port.protocol, port.node_port?)));
    by_protocol(
        listed.chain(
            case.rules().filter(|rule| !rule.floating_ip).map(|rule| (rule.protocol, rule.backend_port)),
        ),
    )
}

/// Whether a rule opens a node port of another Service.
pub fn is_anothers(rule: &SecurityRule, case: &Case<'_>, cases: &[Case<'_>]) -> bool {
    cases.iter().any(|other| other.service.uid != case.service.uid && opens_any(rule, &node_ports(other)))
}

pub fn is_unproven(case: &Case<'_>) -> bool {
    case.holdings.iter().any(|holding| holding.balancer.resource.state != ProvisioningState::Succeeded)
}

/// One Service at work on the table.
pub struct Asker<'t, 'a> {
    pub world: &'t World<'a>,
    pub pools: &'t Pools<'a>,
    pub table: &'t mut Table<'a>,
    pub position: usize,
    pub case: &'t Case<'a>,
    pub access: &'a Access,
    /// Its load balancing rules in writes whose result has not been read. They may be live already.
    pub arriving: &'t [&'a Rule],
}

pub fn fill<'a>(world: &World<'a>, cases: &mut [Case<'a>], pools: &Pools<'a>, table: &mut Table<'a>) {
    let destinations: Vec<_> = cases.iter().map(|case| destinations(case, case.serving()?, pools)).collect();
    let is_changing: Vec<_> =
        cases.iter().zip(&destinations).map(|(case, known)| known.is_some() || case.is_leaving()).collect();
    let arriving = arriving_rules(world);
    for (position, destinations) in destinations.iter().enumerate() {
        let case = &cases[position];
        let arriving = arriving.get(&case.service.uid).map_or(&[][..], Vec::as_slice);
        let mut asker =
            Asker { world, pools, table, position, case, arriving, access: &case.service.lenient.access };
        match case.serving().zip(destinations.as_ref()) {
            Some(_) if asker.access.rules_disabled => {}
            Some((serving, destinations)) => {
                asker.serve(serving, destinations);
                if is_unproven(case) {
                    asker.keep_unproven(serving, cases);
                }
            }
            None if case.is_leaving() => {}
            None => asker.keep(cases, &is_changing),
        }
        if destinations.is_none() && case.serving().is_some() {
            cases[position].wait_for("its addresses");
        }
    }
    warn_of_neighbours(cases, table, &destinations);
}

fn arriving_rules<'a>(world: &World<'a>) -> BTreeMap<&'a Uid, Vec<&'a Rule>> {
    let mut by_service = BTreeMap::<_, Vec<_>>::new();
    for write in world.balancer_writes() {
        let Action::EditLoadBalancer(edit) = &write.action else { continue };
        for rule in &edit.rules.put {
            if let Some(owner) = world.owner_of(&rule.name) {
                by_service.entry(&owner.uid).or_default().push(rule);
            }
        }
    }
    by_service
}

/// `None` until all are known.
fn destinations(case: &Case<'_>, serving: &Serving<'_>, pools: &Pools<'_>) -> Option<BTreeSet<IpAddr>> {
    let mut destinations = BTreeSet::from_iter(case.service.lenient.additional_ips.iter().copied());
    for binding in &serving.bindings {
        if case.service.lenient.access.on_nodes {
            destinations
                .extend(&pools.reports.get(&binding.pool).filter(|report| !report.is_being_read)?.addresses);
        } else {
            destinations.insert(binding.address()?);
        }
    }
    Some(destinations)
}

/// Deny-all has no ports, so on a shared address it also closes the others to the virtual network.
fn warn_of_neighbours(cases: &mut [Case<'_>], table: &Table<'_>, destinations: &[Option<BTreeSet<IpAddr>>]) {
    let denials: Vec<_> = table.wanted.iter().filter(|wanted| !wanted.rule.allows).collect();
    for (position, destinations) in destinations.iter().enumerate() {
        let denier =
            |address: &IpAddr| denials.iter().find_map(|denial| denial.askers.get(address)?.first().copied());
        if let Some(denier) = destinations
            .iter()
            .flatten()
            .find_map(denier)
            .filter(|_| !cases[position].service.lenient.access.deny_all)
        {
            let message = format!(
                "Service {} denies all other sources on an address that this Service shares, so only listed sources reach this one too",
                cases[denier].service.key()
            );
            cases[position].notices.push(Notice::warning("ConflictConfiguration", message));
        }
    }
}

impl<'a> Asker<'_, 'a> {
    fn rules_for(&self, ports: &Ports, is_open: bool) -> Vec<(Family, SecurityRule)> {
        let mut all = Vec::new();
        for (protocol, ports) in ports {
            for family in Family::BOTH {
                let sources = self.access.sources(family, is_open).into_iter();
                all.extend(sources.map(|sources| {
                    (family, rules::allow(family, *protocol, sources, ports.iter().copied()))
                }));
            }
        }
        all.extend(
            Family::BOTH
                .into_iter()
                .filter(|_| self.access.deny_all)
                .map(|family| (family, rules::deny_all(family))),
        );
        all
    }

    pub fn open(&mut self, ports: &Ports, destinations: &BTreeSet<IpAddr>, is_open: bool) {
        for (family, rule) in self.rules_for(ports, is_open) {
            self.table.want(
                self.position,
                rule,
                destinations.iter().copied().filter(|address| Family::of(*address) == family),
            );
        }
    }

    fn serve(&mut self, serving: &Serving<'a>, destinations: &BTreeSet<IpAddr>) {
        let (ports, is_open) = (spec_ports(self.case, self.access.on_nodes), serving.intent.open_by_default);
        self.open(&ports, destinations, is_open);
        if self.access.on_nodes {
            self.tolerate_nodes(serving, &ports, destinations);
        }
        // A pre-configured load balancer may never drop the rules of a Service that has left it.
        let has_left = |balancer: ResourceId| {
            balancer != serving.balancer
                && serving.is_published(self.case.service)
                && is_preconfigured(self.world, &balancer)
        };
        for rule in self
            .case
            .rules()
            .chain(self.arriving.iter().copied())
            .filter(|rule| !has_left(rule.frontend.top()))
            .collect::<Vec<_>>()
        {
            let Some((addresses, port)) = self.live_flow(rule) else { continue };
            let is_public =
                self.world.frontend(&rule.frontend).is_some_and(|frontend| frontend.public_ip().is_some());
            let is_wanted = |address: &IpAddr| {
                destinations.contains(address)
                    && ports.get(&rule.protocol).is_some_and(|ports| ports.contains(&port))
            };
            for address in addresses.into_iter().filter(|address| !is_wanted(address)) {
                self.linger(address, rule.protocol, port, is_public && (is_open || serving.intent.internal));
            }
        }
    }

    /// Its load balancer has not succeeded, and may still run rules that it no longer shows.
    fn keep_unproven(&mut self, serving: &Serving<'a>, cases: &[Case<'a>]) {
        let mut verdicts = BTreeMap::new();
        for address in &self.case.addresses() | &self.table.nodes {
            let is_open = serving.intent.open_by_default
                || (serving.intent.internal && !self.table.nodes.contains(&address));
            let sources = self.access.sources(Family::of(address), is_open);
            for rule in
                self.table.held_for(address).into_iter().filter(|rule| sources.contains(&rule.sources))
            {
                if !self.table.nodes.contains(&address)
                    || !*verdicts.entry(&rule.name).or_insert_with(|| is_anothers(rule, self.case, cases))
                {
                    self.table.keep(rule, address);
                }
            }
        }
    }

    /// Keeps the entries of nodes that could not be looked up, and those that upstream makes for the other family.
    fn tolerate_nodes(&mut self, serving: &Serving<'a>, ports: &Ports, destinations: &BTreeSet<IpAddr>) {
        let reports = serving.bindings.iter().filter_map(|binding| self.pools.reports.get(&binding.pool));
        let is_other_family =
            |address: &&IpAddr| destinations.iter().all(|own| Family::of(*own) != Family::of(**address));
        let other_family =
            self.table.nodes.iter().filter(is_other_family).filter(|_| serving.bindings.len() == 1);
        let doubtful: Vec<_> =
            reports.flat_map(|report| &report.doubtful).chain(other_family).copied().collect();
        let own = self.rules_for(ports, serving.intent.open_by_default);
        for address in doubtful {
            let held = self
                .table
                .held_for(address)
                .into_iter()
                .filter(|held| own.iter().any(|(_, rule)| rule.name == held.name));
            held.for_each(|rule| self.table.keep(rule, address));
        }
    }

    /// Where the packets of a rule that the load balancer runs now are addressed.
    pub fn live_flow(&self, rule: &Rule) -> Option<(Vec<IpAddr>, u16)> {
        let frontend = self.world.frontend(&rule.frontend).filter(|_| rule.frontend_port != 0)?;
        let never_floats = frontend.private_address().is_some_and(|address| address.is_ipv6());
        if rule.floating_ip || (never_floats && !self.access.on_nodes) {
            return Some((vec![self.world.azure.address_of(frontend).ok()??], rule.frontend_port));
        }
        let report = self.pools.reports.get(rule.pool.as_ref()?)?;
        Some((report.addresses.union(&report.doubtful).copied().collect(), rule.backend_port))
    }

    /// A port that is given up stays open until the load balancer drops it, but only to today's sources.
    fn linger(&mut self, address: IpAddr, protocol: Protocol, port: u16, is_open: bool) {
        let (family, ports) = (Family::of(address), by_protocol([(protocol, port)]));
        let (open, others): (Vec<_>, Vec<_>) =
            self.table.held_for(address).into_iter().partition(|rule| opens_any(rule, &ports));
        for sources in self.access.sources(family, is_open).into_iter().filter(|_| !open.is_empty()) {
            match open.iter().find(|rule| rule.sources == sources) {
                Some(rule) => self.table.keep(rule, address),
                None => {
                    self.table.want(self.position, rules::allow(family, protocol, sources, [port]), [address])
                }
            }
        }
        others
            .into_iter()
            .filter(|rule| !rule.allows && self.access.deny_all)
            .for_each(|rule| self.table.keep(rule, address));
    }
}
