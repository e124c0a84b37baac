//! What the Services that exist, of whatever type or class, have a claim on.

use std::{collections::HashSet, net::IpAddr};

use azure_cloud::{family::Family, network::PublicIp};

use crate::load_balancer::{
    intent::Service,
    names,
    plan::{case::Case, world::World},
};

#[derive(Default)]
pub struct Living<'a> {
    services: Vec<&'a Service>,
    prefixes: HashSet<&'a str>,
    names: HashSet<(&'a str, &'a str)>,
    ip_names: HashSet<String>,
    addresses: HashSet<IpAddr>,
}

impl<'a> Living<'a> {
    pub fn of(world: &World<'a>, cases: &[Case<'a>]) -> Self {
        let mut living = Self::default();
        let unknown = world
            .cluster
            .listed
            .values()
            .filter(|service| !world.cluster.services.contains_key(&service.uid));
        living
            .services
            .extend(cases.iter().map(|case| case.service).chain(unknown.map(|service| &**service)));
        for service in &living.services {
            let lenient = &service.lenient;
            living.prefixes.insert(&service.prefix);
            living.names.insert((&service.namespace, &service.name));
            living.ip_names.extend(lenient.ip_names.iter().map(|name| name.to_lowercase()));
            living.addresses.extend(
                service.published.iter().chain(&lenient.pinned_addresses).chain(&lenient.additional_ips),
            );
        }
        living.addresses.extend(cases.iter().flat_map(|case| {
            case.used_resources.addresses.iter().chain(&case.known.used_resources.addresses)
        }));
        living
    }

    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.prefixes.contains(prefix)
    }

    /// By `namespace/name`.
    pub fn has_key(&self, key: &str) -> bool {
        key.to_lowercase().split_once('/').is_some_and(|name| self.names.contains(&name))
    }

    pub fn has_pool(&self, name: &str) -> bool {
        let is_its = |service: &&Service| {
            Family::BOTH.into_iter().any(|family| {
                let pools = names::local_pools(&service.namespace, &service.name, family);
                pools.iter().any(|pool| pool.eq_ignore_ascii_case(name))
            })
        };
        self.services.iter().any(is_its)
    }

    pub fn uses_address(&self, address: Option<IpAddr>) -> bool {
        address.is_some_and(|address| self.addresses.contains(&address))
    }

    pub fn uses_ip(&self, ip: &PublicIp) -> bool {
        self.uses_address(ip.address) || self.ip_names.contains(&ip.id().name().to_lowercase())
    }
}
