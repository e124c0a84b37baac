//! Finds the heading under which a change is listed: the Service that it is for, or else the shared resource.

use std::{collections::HashMap, net::IpAddr};

use azure_cloud::arm::{ResourceId, ResourceType};
use serde::Serialize;

use super::change::Change;
use crate::{
    load_balancer::{
        intent::{Goal, Service},
        names,
    },
    preview::{
        forecast::Forecast,
        item::{Kind, value_of},
    },
};

/// Services sort first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "snake_case")]
pub enum Subject {
    Service(String),
    LoadBalancer(String),
    Pool(String),
    SecurityGroup(String),
    RouteTable(String),
    Node(String),
    /// Anything else, by its type and name.
    Resource(String),
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (kind, name) = match self {
            Self::Service(name) => ("Service", name),
            Self::LoadBalancer(name) => ("Load balancer", name),
            Self::Pool(name) => ("Backend pool", name),
            Self::SecurityGroup(name) => ("Security group", name),
            Self::RouteTable(name) => ("Route table", name),
            Self::Node(name) => ("Node", name),
            Self::Resource(name) => ("Resource", name),
        };
        write!(f, "{kind} {name}")
    }
}

pub struct SubjectIndex<'a> {
    forecast: &'a Forecast,
    by_prefix: HashMap<&'a str, &'a Service>,
    by_address: HashMap<IpAddr, Vec<&'a Service>>,
}

impl<'a> SubjectIndex<'a> {
    pub fn new(forecast: &'a Forecast) -> Self {
        let mut subjects = Self { forecast, by_prefix: HashMap::new(), by_address: HashMap::new() };
        for service in forecast.services.values() {
            subjects.by_prefix.insert(&service.prefix, service);
            let now = service.published.iter().filter(|_| service.goal != Goal::Foreign);
            for address in now.chain(forecast.published.get(&service.uid).into_iter().flatten()) {
                subjects.by_address.entry(*address).or_default().push(service);
            }
        }
        subjects
    }

    pub fn subject(&self, change: &Change) -> Subject {
        if let Some(service) = self.service(change) {
            return Subject::Service(service.key());
        }
        let top = change.id.top();
        match top.resource_type() {
            Some(ResourceType::LoadBalancer) if matches!(change.kind, Kind::Pool | Kind::Member) => {
                Subject::Pool(format!("{}/{}", top.name(), change.id.name()))
            }
            Some(ResourceType::LoadBalancer) => Subject::LoadBalancer(top.name().into()),
            Some(ResourceType::SecurityGroup) => Subject::SecurityGroup(top.name().into()),
            Some(ResourceType::RouteTable) => Subject::RouteTable(top.name().into()),
            _ => Subject::Resource(change.id.short().into()),
        }
    }

    fn service(&self, change: &Change) -> Option<&'a Service> {
        let services_at = |field| {
            let services_at =
                value_of(change.fields(), field).parse().ok().and_then(|ip| self.by_address.get(&ip));
            services_at.into_iter().flatten().copied()
        };
        match change.kind {
            Kind::Rule | Kind::Probe => self.named_in(&change.name),
            Kind::Frontend => self.named_in(&change.name).or_else(|| services_at("address").next()),
            Kind::PublicIp | Kind::PrivateLink => self.written_for(&change.id),
            Kind::SecurityRule => {
                let ports: Vec<u16> = value_of(change.fields(), "ports")
                    .split(' ')
                    .filter_map(|port| port.parse().ok())
                    .collect();
                let has_port = |service: &&Service| {
                    service.lenient.ports.iter().any(|port| ports.contains(&port.number))
                };
                services_at("to").find(has_port).or_else(|| services_at("to").next())
            }
            _ => None,
        }
    }

    fn named_in(&self, name: &str) -> Option<&'a Service> {
        self.by_prefix.get(&*names::prefix_of(name)).copied()
    }

    fn written_for(&self, id: &ResourceId) -> Option<&'a Service> {
        let services =
            self.forecast.written.get(id)?.iter().filter_map(|uid| self.forecast.services.get(uid));
        services.min_by_key(|service| service.created).map(|service| &**service)
    }
}
