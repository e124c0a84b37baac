//! The entries that the security group has and should have. An entry is one address in one rule.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    net::IpAddr,
};

use azure_cloud::{
    family::Family,
    network::{Protocol, SecurityGroup, SecurityRule},
};

use super::{
    managed_rules,
    ports::{by_protocol, names_any},
};
use crate::load_balancer::plan::{
    decide::Decisions, observed::Observed, per_service::ServiceIndex, resources::pools::PoolPlan,
};

pub struct DesiredRule {
    pub rule: SecurityRule,
    /// Each address, with the Services that ask for it.
    pub requesters: BTreeMap<IpAddr, Vec<ServiceIndex>>,
}

/// A rule of an old release that is to go, wholly or in part.
#[derive(Default)]
pub struct RetiredRule {
    /// The destinations that stay.
    pub destinations: BTreeSet<String>,
    pub services: BTreeSet<ServiceIndex>,
}

pub struct EntryTable<'a> {
    pub nsg: &'a SecurityGroup,
    /// The regular rules that name each address.
    pub existing: HashMap<IpAddr, Vec<&'a SecurityRule>>,
    /// In the order in which they take priorities.
    pub desired: Vec<DesiredRule>,
    /// Entries that stay as they are, by rule name.
    pub kept: HashMap<&'a str, BTreeSet<IpAddr>>,
    /// The Services that have or had each address.
    pub users: HashMap<IpAddr, Vec<ServiceIndex>>,
    /// The addresses of all Nodes, and the `departed` ones.
    pub nodes: BTreeSet<IpAddr>,
    /// The rules with our names that name a Node, and in which family.
    pub on_nodes: Vec<(Family, &'a SecurityRule)>,
    /// The addresses that a pool of ours is about to drop, because their Node has gone.
    pub departed: BTreeSet<IpAddr>,
    /// The pool members that lack a deny entry which cannot be written now.
    pub unguarded: BTreeSet<IpAddr>,
    /// The addresses that are known to be other clusters', whichever Service here lists them.
    pub of_other_clusters: HashSet<IpAddr>,
    /// By name.
    pub retired: HashMap<&'a str, RetiredRule>,
    /// Where each rule is in `desired`, by its name.
    positions: HashMap<String, usize>,
    /// Rules with our names that someone has moved out of our priorities. They only ever gain addresses.
    moved: Vec<&'a SecurityRule>,
}

impl<'a> EntryTable<'a> {
    pub fn new(
        observed: &Observed<'a>,
        decisions: &Decisions<'a>,
        pools: &PoolPlan,
        nsg: &'a SecurityGroup,
    ) -> Self {
        let (mut existing, mut users) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for rule in nsg.rules.iter().filter(|rule| managed_rules::is_regular(rule)) {
            managed_rules::addresses(rule)
                .for_each(|address| existing.entry(address).or_default().push(rule));
        }
        for (index, decision) in decisions.indexed() {
            decision
                .addresses()
                .into_iter()
                .for_each(|address| users.entry(address).or_default().push(index));
        }
        let mut nodes: BTreeSet<_> =
            observed.cluster.nodes.values().flat_map(|known| &known.internal_ips).copied().collect();
        let leaving = pools.statuses.values().flat_map(|status| &status.leaving);
        let departed: BTreeSet<_> = leaving.filter(|address| !nodes.contains(address)).copied().collect();
        nodes.extend(&departed);
        let on_nodes = (nsg.rules.iter().filter(|rule| rule.name.starts_with("k8s-")))
            .filter_map(|rule| {
                let node = managed_rules::addresses(rule).find(|address| nodes.contains(address))?;
                Some((Family::of(node), rule))
            })
            .collect();
        let moved = nsg
            .rules
            .iter()
            .filter(|rule| !managed_rules::is_managed(rule) && rule.name.starts_with("k8s-"))
            .collect();
        Self {
            nsg,
            existing,
            desired: Vec::new(),
            kept: HashMap::new(),
            users,
            nodes,
            on_nodes,
            departed,
            unguarded: BTreeSet::new(),
            of_other_clusters: HashSet::new(),
            retired: HashMap::new(),
            positions: HashMap::new(),
            moved,
        }
    }

    pub fn leave_to_other_clusters(&mut self, addresses: HashSet<IpAddr>) {
        self.users.retain(|address, _| !addresses.contains(address));
        self.of_other_clusters = addresses;
    }

    pub fn existing_for(&self, address: IpAddr) -> Vec<&'a SecurityRule> {
        self.existing.get(&address).cloned().unwrap_or_default()
    }

    pub fn moved_for(&self, address: IpAddr) -> impl Iterator<Item = &'a SecurityRule> {
        self.moved
            .iter()
            .copied()
            .filter(move |rule| managed_rules::addresses(rule).any(|own| own == address))
    }

    /// Whether no other Service, and no Node, has or had this address.
    pub fn is_alone_on(&self, service: ServiceIndex, address: IpAddr) -> bool {
        !self.nodes.contains(&address) && self.users.get(&address).is_none_or(|users| users == &[service])
    }

    pub fn require(
        &mut self,
        requester: ServiceIndex,
        rule: SecurityRule,
        addresses: impl IntoIterator<Item = IpAddr>,
    ) {
        let moved = self.moved.iter().find(|moved| moved.name.eq_ignore_ascii_case(&rule.name));
        let present: BTreeSet<_> =
            moved.into_iter().flat_map(|moved| managed_rules::addresses(moved)).collect();
        for address in addresses
            .into_iter()
            .filter(|address| !present.contains(address) && !self.departed.contains(address))
        {
            let position = *self.positions.entry(rule.name.clone()).or_insert_with(|| {
                self.desired.push(DesiredRule { rule: rule.clone(), requesters: BTreeMap::new() });
                self.desired.len() - 1
            });
            self.desired[position].requesters.entry(address).or_default().push(requester);
        }
    }

    pub fn keep(&mut self, rule: &'a SecurityRule, address: IpAddr) {
        if !self.departed.contains(&address) {
            self.kept.entry(&rule.name).or_default().insert(address);
        }
    }

    pub fn keeps_denial(&self, address: IpAddr, protocol: Protocol, port: u16) -> bool {
        let ports = by_protocol([(protocol, port)]);
        self.existing.get(&address).into_iter().flatten().any(|rule| {
            !rule.allows
                && self.is_kept(rule, address)
                && (managed_rules::is_deny_all(rule) || names_any(rule, &ports))
        })
    }

    /// Takes one address out of a rule of an old release, or with `None` all of them.
    pub fn retire(&mut self, service: ServiceIndex, rule: &'a SecurityRule, address: Option<IpAddr>) {
        let whole = || RetiredRule { destinations: rule.destinations.clone(), ..Default::default() };
        let retired = self.retired.entry(&rule.name).or_insert_with(whole);
        retired.destinations.retain(|text| address.is_some_and(|address| text.parse() != Ok(address)));
        retired.services.insert(service);
    }

    pub fn is_kept(&self, rule: &SecurityRule, address: IpAddr) -> bool {
        self.kept.get(rule.name.as_str()).is_some_and(|kept| kept.contains(&address))
    }

    pub fn desired_named(&self, name: &str) -> Option<&DesiredRule> {
        self.positions.get(name).map(|&position| &self.desired[position])
    }

    /// Whether there is evidence that an address is this cluster's. Any other may be another cluster's.
    pub fn accounts_for(&self, address: IpAddr) -> bool {
        self.users.contains_key(&address) || self.nodes.contains(&address)
    }
}
