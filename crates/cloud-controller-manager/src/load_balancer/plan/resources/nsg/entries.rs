//! The entries that the security group has and should have. An entry is one address in one rule.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::IpAddr,
};

use azure_cloud::network::{SecurityGroup, SecurityRule};

use super::managed_rules;
use crate::load_balancer::plan::{decide::Decisions, observed::Observed, per_service::ServiceIndex};

pub struct DesiredRule {
    pub rule: SecurityRule,
    /// Each address, with the Services that ask for it.
    pub requesters: BTreeMap<IpAddr, Vec<ServiceIndex>>,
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
    /// The addresses of all Nodes.
    pub nodes: BTreeSet<IpAddr>,
    /// Where each rule is in `desired`, by its name.
    positions: HashMap<String, usize>,
    /// Rules with our names that someone has moved out of our priorities. They only ever gain addresses.
    moved: Vec<&'a SecurityRule>,
}

impl<'a> EntryTable<'a> {
    pub fn new(observed: &Observed<'a>, decisions: &Decisions<'a>, nsg: &'a SecurityGroup) -> Self {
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
        let nodes = observed.cluster.nodes.values().flat_map(|known| &known.internal_ips).copied().collect();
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
            positions: HashMap::new(),
            moved,
        }
    }

    pub fn existing_for(&self, address: IpAddr) -> Vec<&'a SecurityRule> {
        self.existing.get(&address).cloned().unwrap_or_default()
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
        for address in addresses.into_iter().filter(|address| !present.contains(address)) {
            let position = *self.positions.entry(rule.name.clone()).or_insert_with(|| {
                self.desired.push(DesiredRule { rule: rule.clone(), requesters: BTreeMap::new() });
                self.desired.len() - 1
            });
            self.desired[position].requesters.entry(address).or_default().push(requester);
        }
    }

    pub fn keep(&mut self, rule: &'a SecurityRule, address: IpAddr) {
        self.kept.entry(&rule.name).or_default().insert(address);
    }

    pub fn is_kept(&self, rule: &SecurityRule, address: IpAddr) -> bool {
        self.kept.get(rule.name.as_str()).is_some_and(|kept| kept.contains(&address))
    }

    pub fn desired_named(&self, name: &str) -> Option<&DesiredRule> {
        self.positions.get(name).map(|&position| &self.desired[position])
    }

    /// Whether a Service or a Node of this cluster answers for an address.
    pub fn accounts_for(&self, address: IpAddr) -> bool {
        self.users.contains_key(&address) || self.nodes.contains(&address)
    }
}
