//! What the Services that exist, of whatever type or class, have a claim on.

use std::{collections::HashSet, net::IpAddr};

use azure_cloud::{family::Family, network::PublicIp};

use crate::load_balancer::{
    intent::Service,
    names,
    plan::{decide::Decisions, observed::Observed},
};

#[derive(Default)]
pub struct LiveServices<'a> {
    services: Vec<&'a Service>,
    prefixes: HashSet<&'a str>,
    names: HashSet<(&'a str, &'a str)>,
    ip_names: HashSet<String>,
    addresses: HashSet<IpAddr>,
}

impl<'a> LiveServices<'a> {
    pub fn of(observed: &Observed<'a>, decisions: &Decisions<'a>) -> Self {
        let mut live = Self::default();
        let unknown = observed
            .cluster
            .listed
            .values()
            .filter(|service| !observed.cluster.services.contains_key(&service.uid));
        live.services.extend(
            decisions.iter().map(|decision| &**decision.service).chain(unknown.map(|service| &**service)),
        );
        for service in &live.services {
            let lenient = &service.lenient;
            live.prefixes.insert(&service.prefix);
            live.names.insert((&service.namespace, &service.name));
            live.ip_names.extend(lenient.ip_names.iter().map(|name| name.to_lowercase()));
            live.addresses.extend(
                service.published.iter().chain(&lenient.pinned_addresses).chain(&lenient.additional_ips),
            );
        }
        live.addresses.extend(decisions.iter().flat_map(|decision| {
            decision.used_resources.addresses.iter().chain(&decision.service.known.used_resources.addresses)
        }));
        live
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
