//! The public IPs that the cluster's Services may have a claim on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use azure_cloud::{arm::ResourceId, network::PublicIp};

use super::{Ownership, service_prefix_in};
use crate::load_balancer::{
    intent::Goal,
    plan::{Action, case::Case, world::World},
    snapshot::Query,
};

pub struct Inventory<'a> {
    pub ips: BTreeMap<&'a ResourceId, &'a PublicIp>,
    /// Of those that are ours.
    claims: HashMap<&'a ResourceId, Claims>,
}

pub struct Claims {
    pub ownership: Ownership,
    /// For each of its users, the positions of the cases that the name stands for.
    pub claimants: Vec<Vec<usize>>,
}

impl<'a> Inventory<'a> {
    /// Also tells each case of the addresses that are its own by their tags alone.
    pub fn take(world: &World<'a>, cases: &mut [Case<'a>]) -> Self {
        let (ips, mut claims) = (read_lists(world, cases), HashMap::new());
        // A deleted Service and its successor have the same key.
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (position, case) in
            cases.iter().enumerate().filter(|(_, case)| case.service.goal != Goal::Foreign)
        {
            by_key.entry(case.service.key()).or_default().push(position);
        }
        for (ip, ownership) in ips.values().filter_map(|ip| Some((ip, Ownership::of(world, ip)?))) {
            let of_user = |user: &String| {
                let made_for = made_for(world, ip, user).filter(|_| ownership.users.first() == Some(user));
                let namesakes = by_key.get(&user.to_lowercase()).into_iter().flatten().copied();
                namesakes.filter(|&at| has_a_say(&cases[at], ip, made_for.as_deref())).collect()
            };
            let claimants: Vec<Vec<_>> = ownership.users.iter().map(of_user).collect();
            claimants.iter().flatten().for_each(|&at| cases[at].used_resources.addresses.extend(ip.address));
            claims.insert(ip.id(), Claims { ownership, claimants });
        }
        Self { ips, claims }
    }

    /// `None` for an IP that is not ours.
    pub fn claims(&self, ip: &PublicIp) -> Option<&Claims> {
        self.claims.get(ip.id())
    }
}

/// The prefix of the Service that an IP was made for, if its name tells and that may be `user`.
fn made_for(world: &World<'_>, ip: &PublicIp, user: &str) -> Option<String> {
    let is_namesake = |prefix: &String| {
        world.owner_of(prefix).is_none_or(|creator| creator.key().eq_ignore_ascii_case(user))
    };
    service_prefix_in(world.cluster_name, ip.id().name()).filter(is_namesake)
}

/// A live Service that only has the name of an earlier one has no say over that one's IP.
fn has_a_say(case: &Case<'_>, ip: &PublicIp, made_for: Option<&str>) -> bool {
    made_for.is_none_or(|prefix| prefix == case.service.prefix)
        || case.service.goal == Goal::Remove
        || ip.address.is_some_and(|address| case.addresses().contains(&address))
}

/// The IPs of every group that a Service has or had an IP in.
fn read_lists<'a>(world: &World<'a>, cases: &mut [Case<'a>]) -> BTreeMap<&'a ResourceId, &'a PublicIp> {
    let (home, mut lists) = (world.azure.ip_list(None), BTreeSet::new());
    let creating: BTreeSet<_> = (world.engine.in_flight.values())
        .filter(|write| matches!(write.action, Action::CreateIp(_)))
        .flat_map(|write| &write.services)
        .collect();
    for case in cases.iter_mut().filter(|case| case.service.goal != Goal::Foreign) {
        // Once it has settled its old groups are forgotten, and an IP may be about to appear in one.
        case.has_leftovers |= creating.contains(&case.service.uid);
        for list in
            [&home].into_iter().chain(&(&case.used_resources.ip_lists | &case.known.used_resources.ip_lists))
        {
            // Only a read that began after the deletion shows every IP that was made before it.
            let since = if case.is_leaving() { case.known.seen } else { 0 };
            match world.azure.require(Query::List(list.clone()), since) {
                Err(unread) if unread.is_missing() || (unread.is_out_of_reach() && *list != home) => {}
                Err(unread) if case.is_leaving() => case.block(unread),
                Err(_) => case.has_leftovers = true,
                Ok(()) => {}
            }
            lists.insert(list.clone());
        }
    }
    lists
        .iter()
        .filter_map(|list| world.azure.public_ips(list).ok())
        .flatten()
        .map(|ip| (ip.id(), ip))
        .collect()
}
