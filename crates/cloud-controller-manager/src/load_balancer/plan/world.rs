//! The inputs of one plan, indexed.

use std::{cell::OnceCell, collections::HashMap, net::IpAddr};

use azure_cloud::{
    arm::{ProvisioningState, ResourceId, ResourceType},
    config::CloudConfig,
    network::{Frontend, LoadBalancer, PublicIp, Rule},
};

use super::{
    Blocker, Cluster, EngineState, Options, Settings, Write,
    address::may_share,
    azure::Azure,
    balancer::oldest_by_pool_name,
    case::{Case, Holding},
};
use crate::load_balancer::{
    intent::{Goal, Service},
    names,
    snapshot::{Item, Query},
};

pub struct World<'a> {
    pub config: &'a CloudConfig,
    pub cluster_name: &'a str,
    pub options: &'a Options,
    pub cluster: &'a Cluster,
    pub engine: &'a EngineState<'a>,
    pub azure: &'a Azure<'a>,
    /// Every load balancer in the group, ours or not.
    pub balancers: Vec<&'a LoadBalancer>,
    balancer_writes: Vec<&'a Write>,
    owners: HashMap<&'a str, &'a Service>,
    frontends: HashMap<&'a ResourceId, &'a Frontend>,
    frontends_by_ip: HashMap<&'a ResourceId, &'a Frontend>,
    rules_by_frontend: HashMap<&'a ResourceId, Vec<&'a Rule>>,
    /// Needed only while a Local Service has no pool yet.
    oldest_by_pool_name: OnceCell<HashMap<String, &'a Service>>,
}

impl<'a> World<'a> {
    pub fn new(
        settings: &'a Settings,
        options: &'a Options,
        cluster: &'a Cluster,
        engine: &'a EngineState<'a>,
        azure: &'a Azure<'a>,
        balancers: Vec<&'a LoadBalancer>,
    ) -> Self {
        let frontends = || balancers.iter().flat_map(|balancer| &balancer.frontends);
        let mut rules_by_frontend = HashMap::<_, Vec<_>>::new();
        for rule in balancers.iter().flat_map(|balancer| &balancer.rules) {
            rules_by_frontend.entry(&rule.frontend).or_default().push(rule);
        }
        Self {
            config: &settings.config,
            cluster_name: &settings.cluster_name,
            options,
            cluster,
            engine,
            azure,
            balancer_writes: engine
                .in_flight
                .values()
                .filter(|write| write.id.resource_type() == Some(ResourceType::LoadBalancer))
                .collect(),
            owners: cluster
                .services
                .values()
                .map(|known| (known.service.prefix.as_str(), &*known.service))
                .collect(),
            frontends: frontends().map(|frontend| (&frontend.id, frontend)).collect(),
            frontends_by_ip: frontends()
                .filter_map(|frontend| Some((frontend.public_ip()?, frontend)))
                .collect(),
            rules_by_frontend,
            oldest_by_pool_name: OnceCell::new(),
            balancers,
        }
    }

    pub fn balancer(&self, id: &ResourceId) -> Option<&'a LoadBalancer> {
        self.balancers.iter().copied().find(|balancer| balancer.id() == id)
    }

    pub fn oldest_with_pool_name(&self, name: &str) -> Option<&'a Service> {
        self.oldest_by_pool_name.get_or_init(|| oldest_by_pool_name(self.cluster)).get(name).copied()
    }

    /// The stem of the load balancers that hold Services unless something says otherwise.
    pub fn default_stem(&self) -> &'a str {
        self.config.load_balancer.name.as_deref().unwrap_or(self.cluster_name)
    }

    pub fn has_several_balancers(&self) -> bool {
        !self.config.load_balancer.entries.is_empty()
    }

    /// Load balancers of ours that may still run rules which they no longer show.
    pub fn unproven_balancers(&self) -> impl Iterator<Item = &'a LoadBalancer> {
        let is_unproven = |balancer: &&LoadBalancer| match balancer.resource.state {
            ProvisioningState::Succeeded => false,
            ProvisioningState::Failed => !balancer.frontends.is_empty(),
            _ => true,
        };
        self.balancers.iter().copied().filter(is_unproven).filter(|balancer| self.is_ours(balancer))
    }

    /// Why nothing may be released yet, if one of those exists.
    pub fn doubt(&self) -> Option<Blocker> {
        let balancer = self.unproven_balancers().next()?;
        self.azure.recheck(Query::Get(balancer.id().clone()));
        Some(Blocker::waiting(format!("load balancer {} to reach state Succeeded", balancer.id().name())))
    }

    /// The writes under way on load balancers and their pools.
    pub fn balancer_writes(&self) -> impl Iterator<Item = &'a Write> {
        self.balancer_writes.iter().copied()
    }

    /// The Service whose name a frontend, rule or probe has.
    pub fn owner_of(&self, child_name: &str) -> Option<&'a Service> {
        self.owners.get(names::prefix_of(child_name).as_str()).copied()
    }

    pub fn frontend(&self, id: &ResourceId) -> Option<&'a Frontend> {
        self.frontends.get(id).copied()
    }

    pub fn frontend_of_ip(&self, ip: &ResourceId) -> Option<&'a Frontend> {
        self.frontends_by_ip.get(ip).copied()
    }

    /// What holds an IP, unless that is a load balancer in our group. Of those, their own read is newer.
    pub fn outside_holder<'i>(&self, ip: &'i PublicIp) -> Option<&'i ResourceId> {
        ip.attached_to.as_ref().filter(|holder| !holder.is_within(&self.azure.balancer_list()))
    }

    pub fn rules_on(&self, frontend: &ResourceId) -> &[&'a Rule] {
        self.rules_by_frontend.get(frontend).map_or(&[], Vec::as_slice)
    }

    /// Whether anything but this Service's own rules depends on a frontend.
    pub fn is_shared(&self, frontend: &Frontend, case: &Case<'_>) -> bool {
        self.rules_on(&frontend.id).iter().any(|rule| !case.owns(&rule.name))
            || self
                .balancer(&frontend.id.top())
                .is_some_and(|balancer| balancer.used_by_others.contains(&frontend.id))
    }

    /// A case for each Service, oldest first, since the older one wins a tie.
    pub fn open_cases(&self) -> Vec<Case<'a>> {
        let mut cases: Vec<_> = self.cluster.services.values().map(Case::new).collect();
        cases.sort_by_key(|case| (case.service.created, &case.service.namespace, &case.service.name));
        let positions: HashMap<_, _> =
            cases.iter().map(|case| case.service.prefix.as_str()).zip(0..).collect();
        let mut publishers = HashMap::<_, Vec<usize>>::new();
        for (position, case) in
            cases.iter().enumerate().filter(|(_, case)| case.service.goal != Goal::Foreign)
        {
            let own = case
                .service
                .published
                .iter()
                .filter(|address| !case.service.lenient.additional_ips.contains(address));
            own.for_each(|address| publishers.entry(*address).or_default().push(position));
        }
        let owner = |name: &str| positions.get(names::prefix_of(name).as_str()).copied();
        for &balancer in &self.balancers {
            let mut holdings = HashMap::<usize, Holding<'a>>::new();
            let mut hold = |position, rule: Option<&'a Rule>, frontend: Option<&'a Frontend>| {
                let holding = holdings.entry(position).or_insert(Holding {
                    balancer,
                    rules: Vec::new(),
                    frontends: Vec::new(),
                });
                holding.rules.extend(rule);
                if let Some(frontend) =
                    frontend.filter(|new| holding.frontends.iter().all(|held| held.id != new.id))
                {
                    holding.frontends.push(frontend);
                }
            };
            for rule in &balancer.rules {
                owner(&rule.name)
                    .into_iter()
                    .for_each(|position| hold(position, Some(rule), self.frontend(&rule.frontend)));
            }
            for probe in &balancer.probes {
                owner(&probe.name).into_iter().for_each(|position| hold(position, None, None));
            }
            for frontend in &balancer.frontends {
                // A guest whose ports all go without rules is tied to its frontend by its status alone.
                let address = self.known_address(frontend).filter(|_| self.is_named_ours(balancer));
                let is_guest = |at: &usize| {
                    address.is_some_and(|address| may_share(self, cases[*at].service, frontend, address))
                };
                let guests = address.and_then(|address| publishers.get(&address));
                let guests = guests.into_iter().flatten().copied().filter(is_guest);
                owner(frontend.id.name())
                    .into_iter()
                    .chain(guests)
                    .for_each(|position| hold(position, None, Some(frontend)));
            }
            holdings.into_iter().for_each(|(position, holding)| cases[position].holdings.push(holding));
        }
        cases
    }

    /// A frontend's address, without asking for other people's resource groups to be read.
    fn known_address(&self, frontend: &Frontend) -> Option<IpAddr> {
        match frontend.public_ip().and_then(|id| self.azure.snapshot.item(id)) {
            Some(Item::PublicIp(ip)) => ip.address,
            _ => frontend.private_address(),
        }
    }

    /// Whether it has the cluster's name, or something of a Service on it.
    pub fn is_ours(&self, balancer: &LoadBalancer) -> bool {
        let children = balancer.frontends.iter().map(|frontend| frontend.id.name());
        self.is_named_ours(balancer)
            || children
                .chain(balancer.rules.iter().map(|rule| rule.name.as_str()))
                .any(|name| self.owner_of(name).is_some())
    }
}
