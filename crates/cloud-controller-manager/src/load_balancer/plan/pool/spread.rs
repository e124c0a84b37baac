//! With several Standard load balancers, whose cluster pool each node belongs in.

use std::collections::{HashMap, HashSet};

use azure_cloud::config::LoadBalancerEntry;
use kube::core::SelectorExt;

use super::{by_address::is_member, cluster_pool_family, vm_set_of_node};
use crate::load_balancer::{
    names,
    plan::{KnownNode, world::World},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    /// An index into the configured entries.
    Entry(usize),
    /// Its VM set is unread, or its load balancer has no cluster pool. It stays in whichever pool it is.
    Undecided,
    Nowhere,
}

pub struct Spread<'a> {
    pub homes: HashMap<&'a str, Home>,
}

struct Candidate<'a> {
    index: usize,
    entry: &'a LoadBalancerEntry,
    /// What its cluster pools hold now, if it has any.
    addresses: Option<HashSet<std::net::IpAddr>>,
}

impl<'a> Spread<'a> {
    pub fn of(world: &World<'a>) -> Self {
        let candidates: Vec<_> = world
            .config
            .load_balancer
            .entries
            .iter()
            .zip(0..)
            .filter_map(|(entry, index)| candidate(world, entry, index))
            .collect();
        let mut nodes: Vec<_> = world.cluster.nodes.values().filter(|known| is_member(known)).collect();
        nodes.sort_by_key(|known| known.node.created);
        let (mut homes, mut counts, mut newcomers) =
            (HashMap::new(), HashMap::<usize, usize>::new(), Vec::new());
        let mut settle = |known: &'a KnownNode, choose: &dyn Fn(&HashMap<usize, usize>) -> Option<usize>| {
            let chosen = choose(&counts)
                .and_then(|index| candidates.iter().find(|candidate| candidate.index == index));
            chosen.iter().for_each(|candidate| *counts.entry(candidate.index).or_default() += 1);
            let home = chosen.map(|candidate| {
                if candidate.addresses.is_some() { Home::Entry(candidate.index) } else { Home::Undecided }
            });
            homes.insert(known.node.name.as_str(), home.unwrap_or(Home::Nowhere));
        };
        for known in nodes {
            let Ok(set) = vm_set_of_node(world, known) else { continue };
            let eligible = eligible(&candidates, known, set.as_deref());
            let holds = |candidate: &&&Candidate<'_>| {
                candidate
                    .addresses
                    .as_ref()
                    .is_some_and(|held| known.node.internal_ips().any(|ip| held.contains(&ip)))
            };
            match eligible.iter().find(holds).or(eligible.first().filter(|_| eligible.len() == 1)) {
                Some(candidate) => settle(known, &|_| Some(candidate.index)),
                None => newcomers.push((known, eligible)),
            }
        }
        for (known, eligible) in newcomers {
            settle(known, &|counts| {
                eligible.iter().map(|candidate| candidate.index).min_by_key(|index| counts.get(index))
            });
        }
        Self { homes }
    }

    pub fn home_of(&self, node: &str) -> Home {
        self.homes.get(node).copied().unwrap_or(Home::Undecided)
    }
}

/// Only an entry whose load balancer exists can take nodes.
fn candidate<'a>(world: &World<'a>, entry: &'a LoadBalancerEntry, index: usize) -> Option<Candidate<'a>> {
    let balancers: Vec<_> = world
        .balancers
        .iter()
        .filter(|balancer| names::split_balancer(balancer.id().name()).0.eq_ignore_ascii_case(&entry.name))
        .collect();
    let pools: Vec<_> = balancers
        .iter()
        .flat_map(|balancer| &balancer.pools)
        .filter(|pool| cluster_pool_family(world, &pool.id).is_some())
        .collect();
    let addresses = (!pools.is_empty())
        .then(|| pools.iter().flat_map(|pool| &pool.addresses).map(|address| address.ip).collect());
    (!balancers.is_empty()).then_some(Candidate { index, entry, addresses })
}

fn eligible<'c, 'a>(
    candidates: &'c [Candidate<'a>],
    known: &KnownNode,
    set: Option<&str>,
) -> Vec<&'c Candidate<'a>> {
    let selector = |entry: &'a LoadBalancerEntry| {
        entry.node_selector.as_ref().filter(|selector| !selector.selects_all())
    };
    let preferences: [&dyn Fn(&'a LoadBalancerEntry) -> bool; 3] = [
        &|entry| set.is_some_and(|set| set.eq_ignore_ascii_case(&entry.primary_vm_set)),
        &|entry| selector(entry).is_some_and(|selector| selector.matches(&known.node.labels)),
        &|entry| selector(entry).is_none(),
    ];
    let mut tiers = preferences
        .iter()
        .map(|prefers| candidates.iter().filter(|candidate| prefers(candidate.entry)).collect::<Vec<_>>());
    tiers.find(|tier| !tier.is_empty()).unwrap_or_default()
}
