//! With several Standard load balancers, whose cluster pool each node belongs in.

use std::collections::HashSet;

use azure_cloud::config::LoadBalancerEntry;
use kube::core::SelectorExt;

use super::{cluster_pool_family, vm_set_of_node};
use crate::load_balancer::plan::{KnownNode, azure::Unread, world::World};

#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    /// An index into the configured entries.
    Entry(usize),
    /// Its load balancer has no cluster pool. It stays in whichever pool it is.
    Undecided,
    /// Its VM set is being read. It stays too.
    Unread,
    /// Its VM set cannot be read. It stays too.
    Unreadable,
    Nowhere,
}

struct Candidate<'a> {
    index: usize,
    entry: &'a LoadBalancerEntry,
    /// What its cluster pools hold now, if it has any.
    addresses: Option<HashSet<std::net::IpAddr>>,
}

impl Candidate<'_> {
    fn holds(&self, known: &KnownNode) -> bool {
        self.addresses.as_ref().is_some_and(|held| known.internal_ips.iter().any(|ip| held.contains(ip)))
    }

    fn as_home(&self) -> Home {
        if self.addresses.is_some() { Home::Entry(self.index) } else { Home::Undecided }
    }
}

/// One for each of `nodes`.
pub fn homes(world: &World<'_>, nodes: &[&KnownNode]) -> Vec<Home> {
    let entries = &world.config.load_balancer.entries;
    let candidates: Vec<_> =
        entries.iter().zip(0..).filter_map(|(entry, index)| candidate(world, entry, index)).collect();
    let choices: Vec<_> = nodes
        .iter()
        .map(|known| vm_set_of_node(world, known).map(|set| eligible(&candidates, known, set.as_deref())))
        .collect();
    // A pool that holds nodes which are not eligible for it has fallen back on them all. That assigns none to it.
    let mut has_fallen_back = vec![false; entries.len()];
    for (known, eligible) in
        nodes.iter().zip(&choices).filter_map(|(known, it)| Some((known, it.as_ref().ok()?)))
    {
        for candidate in candidates.iter().filter(|candidate| candidate.holds(known)) {
            has_fallen_back[candidate.index] |= eligible.iter().all(|other| other.index != candidate.index);
        }
    }
    let (mut homes, mut counts, mut newcomers) =
        (vec![Home::Unread; nodes.len()], vec![0usize; entries.len()], Vec::new());
    for (position, (known, choice)) in nodes.iter().zip(choices).enumerate() {
        let eligible = match choice {
            Ok(eligible) => eligible,
            Err(Unread::Pending) => continue,
            Err(Unread::Failed(..)) => {
                homes[position] = Home::Unreadable;
                continue;
            }
        };
        let holders = eligible.iter().filter(|candidate| eligible.len() == 1 || candidate.holds(known));
        match holders.min_by_key(|candidate| has_fallen_back[candidate.index]) {
            Some(candidate) => {
                counts[candidate.index] += 1;
                homes[position] = candidate.as_home();
            }
            None => newcomers.push((position, eligible)),
        }
    }
    newcomers.sort_by_key(|(position, _)| nodes[*position].node.created);
    for (position, eligible) in newcomers {
        let emptiest = eligible.into_iter().min_by_key(|candidate| counts[candidate.index]);
        emptiest.inspect(|candidate| counts[candidate.index] += 1);
        homes[position] = emptiest.map_or(Home::Nowhere, Candidate::as_home);
    }
    homes
}

/// Only an entry whose load balancer exists can take nodes.
fn candidate<'a>(world: &World<'a>, entry: &'a LoadBalancerEntry, index: usize) -> Option<Candidate<'a>> {
    let balancers: Vec<_> = world
        .balancers
        .iter()
        .filter(|balancer| world.stem_of(balancer.id()).eq_ignore_ascii_case(&entry.name))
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
