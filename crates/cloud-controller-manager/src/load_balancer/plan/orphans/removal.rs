//! Deletes orphans whose grace period is over: from the security group, then the load balancer, then the IP.
//!
//! Each write stands alone and yields to those of Services, so that a refusal is blamed on none of them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use azure_cloud::{
    arm::ProvisioningState,
    network::{Child, LoadBalancer, LoadBalancerEdit, SecurityGroup, SecurityGroupEdit, SecurityRule},
};

use super::{on_balancer::is_cluster_pool, site::Site, strangers};
use crate::load_balancer::{
    plan::{
        Action, Write,
        case::Case,
        pool::{Pools, is_preconfigured},
        private_link,
        security::rules,
        world::World,
    },
    snapshot::{Query, Tick},
};

/// `since` is when the last of them became due. What turns up now is noted as a reason to spare its site.
pub fn plan<'a>(
    world: &World<'a>,
    cases: &mut [Case<'a>],
    pools: &mut Pools<'a>,
    (mut sites, since): (Vec<&mut Site<'a>>, Tick),
    writes: &mut Vec<Write>,
) {
    let azure = world.azure;
    let group = (!world.config.security_group_name.is_empty()).then(|| Query::Get(azure.security_group_id()));
    let queries = [azure.balancer_list(), azure.ip_list(None)].map(Query::List).into_iter().chain(group);
    let unread = queries.filter(|query| azure.require(query.clone(), since).is_err()).count();
    let (mut links, mut are_links_hidden) = (HashSet::new(), false);
    for list in private_link::all_lists(world) {
        match private_link::links_in(world, &list) {
            Ok(found) => links.extend(found.flat_map(|link| &link.settings.frontends)),
            Err(unread) if unread.is_out_of_reach() => are_links_hidden = true,
            Err(_) => return,
        }
    }
    let Ok(group) = azure.security_group() else { return };
    let is_unproven = group.is_some_and(|group| group.resource.state != ProvisioningState::Succeeded);
    if unread > 0 || is_unproven || world.doubt().is_some() || cases.iter().any(|case| case.is_being_surveyed)
    {
        return;
    }
    let has_strangers = strangers::are_listed_by_interface(world);
    for site in &mut sites {
        site.spare_if(has_strangers, strangers::REASON);
        site.spare_if(
            are_links_hidden && site.frontend.is_some(),
            "Private Link services cannot be listed, and one may use its frontend",
        );
        site.spare_if(
            site.frontend.is_some_and(|frontend| links.contains(&frontend.id)),
            "a Private Link service uses its frontend",
        );
        let is_kept = site.balancer.is_some_and(|balancer| is_preconfigured(world, balancer.id()));
        site.spare_if(is_kept, "its load balancer is pre-configured, and so is left to its owner");
    }
    sites.retain(|site| site.spared_because.is_none());

    let named: HashSet<_> = group
        .iter()
        .flat_map(|group| &group.rules)
        .filter(|rule| rules::is_managed(rule))
        .flat_map(rules::addresses)
        .collect();
    let is_open = |site: &&Site<'_>| {
        !site.legacy_rules.is_empty() || site.address.is_some_and(|address| named.contains(&address))
    };
    let (open, closed): (Vec<_>, Vec<_>) = sites.iter().map(|site| &**site).partition(is_open);
    let mut by_balancer = BTreeMap::<_, Vec<_>>::new();
    let mut own = Vec::from_iter(group.filter(|_| !open.is_empty()).map(|group| close(group, &open)));
    for site in closed {
        match (site.balancer, site.ip) {
            (Some(balancer), _) => by_balancer.entry(balancer.id()).or_default().push(site),
            (None, Some(ip)) if world.balancer_writes().all(|write| !write.depends_on.contains(ip.id())) => {
                own.push(Write::new(ip.id(), Action::Delete, []))
            }
            _ => {}
        }
    }
    let taken: HashSet<_> = writes.iter().map(|write| write.id.clone()).collect();
    for (id, sites) in by_balancer.into_iter().filter(|(id, _)| !taken.contains(*id)) {
        let Some(balancer) = world.balancer(id) else { continue };
        let edit = vacate(&sites);
        let is_wanted = |case: &Case<'_>| {
            case.holding(id).is_some() || case.serving().is_some_and(|serving| serving.balancer == *id)
        };
        if edit.frontends.remove.len() < balancer.frontends.len() || has_other_pools(world, balancer, &edit) {
            let ips = balancer.frontends.iter().filter_map(|frontend| frontend.public_ip().cloned());
            own.push(Write::new(id, Action::EditLoadBalancer(edit), []).depending_on(ips));
        } else if !cases.iter().any(is_wanted) {
            pools.delete_balancer(world, cases, (balancer, BTreeSet::new()), writes);
        }
    }
    writes.extend(own.into_iter().filter(|write| !taken.contains(&write.id)));
}

/// Takes out these addresses and no others: the rest may be another cluster's.
fn close(group: &SecurityGroup, sites: &[&Site<'_>]) -> Write {
    let addresses: HashSet<_> = sites.iter().filter_map(|site| site.address).collect();
    let mut edit = SecurityGroupEdit::default();
    edit.rules.remove.extend(sites.iter().flat_map(|site| &site.legacy_rules).map(|rule| rule.name.clone()));
    let names_one = |rule: &SecurityRule| rules::addresses(rule).any(|address| addresses.contains(&address));
    for rule in group.rules.iter().filter(|rule| rules::is_managed(rule) && names_one(rule)) {
        let rest = rule.destinations.iter().flat_map(|text| {
            let is_hit = rules::block(text)
                .is_some_and(|block| addresses.iter().any(|address| block.contains(address)));
            if !is_hit {
                return vec![text.clone()];
            }
            let block = SecurityRule { destinations: [text.clone()].into(), ..rule.clone() };
            rules::addresses(&block)
                .filter(|address| !addresses.contains(address))
                .map(|address| address.to_string())
                .collect()
        });
        let destinations: BTreeSet<_> = rest.collect();
        if destinations.is_empty() && !rule.has_destination_groups {
            edit.rules.remove.push(rule.name.clone());
        } else {
            edit.redirected.push(SecurityRule { destinations, ..rule.clone() });
        }
    }
    Write::new(&group.resource.id, Action::EditSecurityGroup(edit), [])
}

fn vacate(sites: &[&Site<'_>]) -> LoadBalancerEdit {
    fn names<C: Child>(children: &[&C]) -> Vec<String> {
        children.iter().map(|child| child.name().to_owned()).collect()
    }
    let mut edit = LoadBalancerEdit::default();
    for site in sites {
        edit.frontends.remove.extend(names(site.frontend.as_slice()));
        edit.rules.remove.extend(names(&site.rules));
        edit.probes.remove.extend(names(&site.probes));
        edit.pools.remove.extend(names(&site.pools));
    }
    edit
}

fn has_other_pools(world: &World<'_>, balancer: &LoadBalancer, edit: &LoadBalancerEdit) -> bool {
    balancer.pools.iter().any(|pool| {
        !is_cluster_pool(world, &pool.id) && !edit.pools.remove.iter().any(|name| name == pool.name())
    })
}
