//! Finds the orphans, and what speaks against deleting each. It asks for no read of its own.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
};

use azure_cloud::network::PublicIp;

use super::{living::Living, site::Site, strangers};
use crate::load_balancer::{
    names::{self, PREFIX_BYTES},
    plan::{
        case::Case,
        public_ip::{CLUSTER, Inventory, Ownership, USERS, service_prefix_in},
        security::rules::is_managed,
        world::World,
    },
};

pub const NAMESAKE: &str =
    "a Service has the name of the one that it was made for, and may be a restored copy";

pub struct Survey<'s, 'a> {
    pub world: &'s World<'a>,
    cases: &'s [Case<'a>],
    /// Most plans meet no name that needs it.
    living: OnceCell<Living<'a>>,
}

pub fn cluster_tag(ip: &PublicIp) -> Option<&str> {
    CLUSTER.iter().find_map(|key| ip.tags.get(key)).map(str::trim).filter(|name| !name.is_empty())
}

impl<'s, 'a> Survey<'s, 'a> {
    pub fn sites(world: &'s World<'a>, cases: &'s [Case<'a>], inventory: &Inventory<'a>) -> Vec<Site<'a>> {
        let survey = Self { world, cases, living: OnceCell::new() };
        let balancers = world.balancers.iter().filter(|balancer| world.is_named_ours(balancer));
        let mut sites: Vec<_> = balancers.flat_map(|balancer| survey.on_balancer(balancer)).collect();
        // With no Service there is no inventory, but the cluster's own group is always read.
        let home =
            world.azure.public_ips(&world.azure.ip_list(None)).ok().filter(|_| inventory.ips.is_empty());
        let placed: BTreeSet<_> = sites.iter().filter_map(|site| site.ip).map(PublicIp::id).collect();
        for ip in inventory.ips.values().copied().chain(home.into_iter().flatten()) {
            let frontend = world.frontend_of_ip(ip.id());
            if frontend.is_none_or(|frontend| world.owner_of(frontend.id.name()).is_none())
                && !placed.contains(ip.id())
                && survey.is_orphan(ip)
            {
                let mut site = Site { address: ip.address, ..Default::default() };
                survey.add_ip(&mut site, ip);
                site.spare_if(frontend.is_some(), "it is attached to a frontend that is not an orphan");
                sites.push(site);
            }
        }
        survey.add_legacy_rules(&mut sites);
        survey.weigh_the_cluster(&mut sites);
        sites
    }

    pub(super) fn living(&self) -> &Living<'a> {
        self.living.get_or_init(|| Living::of(self.world, self.cases))
    }

    /// Whether a name is one that a Service would give, and that no Service does.
    pub(super) fn is_ownerless(&self, name: &str) -> bool {
        self.world.owner_of(name).is_none()
            && names::is_a_services(name)
            && !self.living().has_prefix(&names::prefix_of(name))
    }

    pub(super) fn is_orphan(&self, ip: &PublicIp) -> bool {
        let Some(ownership) = Ownership::of(self.world, ip) else { return false };
        let is_abandoned = match service_prefix_in(self.world.cluster_name, ip.id().name()) {
            Some(prefix) => self.is_ownerless(&prefix),
            None => {
                cluster_tag(ip).is_some() && !ownership.users.iter().any(|user| self.living().has_key(user))
            }
        };
        is_abandoned && !self.living().uses_ip(ip)
    }

    pub(super) fn add_ip(&self, site: &mut Site<'a>, ip: &'a PublicIp) {
        let world = self.world;
        let prefix = service_prefix_in(world.cluster_name, ip.id().name());
        let mut users = Ownership::of(world, ip).into_iter().flat_map(|ownership| ownership.users);
        site.spare_if(users.any(|user| self.living().has_key(&user)), NAMESAKE);
        site.spare_if(cluster_tag(ip).is_none(), "its public IP has no tag that names the cluster");
        // Removing this tag is how an operator keeps an IP, which its older key must not undo.
        site.spare_if(ip.tags.get(USERS[0]).is_none(), "its public IP has no tag k8s-azure-service");
        site.spare_if(prefix.is_none(), "its public IP has a name that the provider does not give");
        site.spare_if(
            ip.id().collection() != world.azure.ip_list(None),
            "its public IP is outside the cluster's resource group, where other clusters may keep theirs",
        );
        site.spare_if(world.outside_holder(ip).is_some(), "its public IP is attached to something else");
        site.prefixes.extend(prefix);
        site.ip = Some(ip);
    }

    fn add_legacy_rules(&self, sites: &mut Vec<Site<'a>>) {
        let Ok(Some(group)) = self.world.azure.security_group() else { return };
        let by_prefix: HashMap<_, _> = sites
            .iter()
            .zip(0..)
            .flat_map(|(site, at)| site.prefixes.iter().map(move |prefix| (prefix.clone(), at)))
            .collect();
        let by_address: HashMap<_, _> =
            sites.iter().zip(0..).filter_map(|(site, at)| Some((site.address?, at))).collect();
        for rule in group.rules.iter().filter(|rule| !is_managed(rule)) {
            let named = rule
                .destinations
                .iter()
                .filter_map(|text| by_address.get(&text.trim_end_matches("/32").parse().ok()?));
            let named: Vec<usize> = named.copied().collect();
            let mut home = None;
            if rule.name.len() > PREFIX_BYTES && self.is_ownerless(&rule.name) {
                let prefix = names::prefix_of(&rule.name);
                home = named
                    .iter()
                    .find(|&&at| sites[at].prefixes.contains(&prefix))
                    .or(by_prefix.get(&prefix))
                    .copied();
                let site = match home {
                    Some(at) => &mut sites[at],
                    None => sites.push_mut(Site::default()),
                };
                site.spare_if(
                    home.is_none(),
                    "nothing ties it to this cluster, and security groups can be shared",
                );
                site.legacy_rules.push(rule);
            }
            for at in named.into_iter().filter(|at| Some(*at) != home) {
                sites[at].spare_if(true, "a security rule that is not ours names its address");
            }
        }
    }

    /// What makes all of them doubtful: that this cluster's Services may not be all there are.
    fn weigh_the_cluster(&self, sites: &mut [Site<'a>]) {
        if sites.is_empty() {
            return;
        }
        let served =
            self.cases.iter().filter(|case| case.intent().is_some() && case.rules().next().is_some()).count();
        let gone = sites.iter().flat_map(|site| &site.prefixes).collect::<BTreeSet<_>>().len();
        let is_restored = sites.iter().any(|site| site.spared_because == Some(NAMESAKE));
        let has_strangers = strangers::are_listed_by_address(self.world);
        for site in sites {
            site.spare_if(
                self.world.cluster_name.eq_ignore_ascii_case("kubernetes"),
                "the cluster has the default name, which any other cluster may have too",
            );
            site.spare_if(
                is_restored,
                "another orphan's Service has come back under a new UID, so a restore may be under way",
            );
            site.spare_if(
                served <= gone,
                "no more Services are served than have left orphans, as in an empty or half-restored cluster",
            );
            site.spare_if(has_strangers, strangers::REASON);
        }
    }
}
