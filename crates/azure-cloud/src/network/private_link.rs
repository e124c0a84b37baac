//! Private Link services.

use std::{collections::BTreeSet, fmt, net::IpAddr};

use azure_mgmt_network::models;
use serde_json::Value;

use super::{
    ResourceLocation,
    frontend::{allocation, ip_version, subnet_reference},
    json,
};
use crate::{
    arm::{Resource, ResourceId},
    family::Family,
    tags::Tags,
};

#[derive(Clone, Debug)]
pub struct PrivateLink {
    pub resource: Resource,
    pub settings: PrivateLinkSettings,
    /// Consumers' endpoints, which must be disconnected before it can be deleted.
    pub connections: Vec<ResourceId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PrivateLinkSettings {
    pub frontends: Vec<ResourceId>,
    pub addresses: Vec<PrivateLinkAddress>,
    pub proxy_protocol: bool,
    pub fqdns: BTreeSet<String>,
    pub visibility: BTreeSet<String>,
    pub auto_approval: BTreeSet<String>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PrivateLinkAddress {
    pub name: String,
    pub subnet: ResourceId,
    /// `None` is dynamic.
    pub fixed: Option<IpAddr>,
    pub primary: bool,
}

impl PrivateLinkAddress {
    fn read(body: &Value) -> Self {
        let properties = &body["properties"];
        let is_static = json::is(&properties["privateIPAllocationMethod"], "Static");
        Self {
            name: json::text(&body["name"]).to_owned(),
            subnet: json::referenced_id(&properties["subnet"]).unwrap_or_default(),
            fixed: json::address(&properties["privateIPAddress"]).filter(|_| is_static),
            primary: properties["primary"] == true,
        }
    }

    fn model(&self) -> models::PrivateLinkServiceIpConfiguration {
        let properties = models::PrivateLinkServiceIpConfigurationProperties {
            private_ip_address: self.fixed.map(|address| address.to_string()),
            private_ip_allocation_method: Some(allocation(self.fixed.is_some())),
            private_ip_address_version: Some(ip_version(Family::V4)),
            subnet: Some(subnet_reference(&self.subnet)),
            primary: Some(self.primary),
            provisioning_state: None,
        };
        models::PrivateLinkServiceIpConfiguration {
            name: Some(self.name.clone()),
            properties: Some(properties),
            ..Default::default()
        }
    }
}

impl PrivateLink {
    pub fn read(resource: Resource) -> Self {
        let body = resource.body();
        let properties = &body["properties"];
        let settings = PrivateLinkSettings {
            frontends: json::referenced_ids(&properties["loadBalancerFrontendIpConfigurations"]).collect(),
            addresses: json::items(&properties["ipConfigurations"])
                .iter()
                .map(PrivateLinkAddress::read)
                .collect(),
            proxy_protocol: properties["enableProxyProtocol"] == true,
            fqdns: json::texts(&properties["fqdns"]),
            visibility: json::texts(&properties["visibility"]["subscriptions"]),
            auto_approval: json::texts(&properties["autoApproval"]["subscriptions"]),
            tags: json::tags(&body),
        };
        Self {
            resource,
            settings,
            connections: json::referenced_ids(&properties["privateEndpointConnections"]).collect(),
        }
    }

    pub fn id(&self) -> &ResourceId {
        &self.resource.id
    }

    pub fn is_on(&self, frontend: &ResourceId) -> bool {
        self.settings.frontends.contains(frontend)
    }

    /// The body that gives it `wanted`. Only the settings that differ are touched.
    pub fn body_with(&self, wanted: &PrivateLinkSettings) -> Value {
        let existing = &self.settings;
        let differences = [
            (existing.frontends != wanted.frontends, "loadBalancerFrontendIpConfigurations"),
            (existing.addresses != wanted.addresses, "ipConfigurations"),
            (existing.proxy_protocol != wanted.proxy_protocol, "enableProxyProtocol"),
            (existing.fqdns != wanted.fqdns, "fqdns"),
            (existing.visibility != wanted.visibility, "visibility"),
            (existing.auto_approval != wanted.auto_approval, "autoApproval"),
        ];
        let changed: Vec<_> =
            differences.into_iter().filter_map(|(differs, key)| differs.then_some(key)).collect();
        let mut body = self.resource.body();
        json::replace_properties(&mut body, &json::of(wanted.model()), &changed);
        json::set_tags(&mut body, (existing.tags != wanted.tags).then_some(&wanted.tags));
        body
    }
}

impl PrivateLinkSettings {
    pub fn new_body(&self, location: &ResourceLocation) -> Value {
        json::of(models::PrivateLinkService {
            resource: location.resource(&self.tags),
            extended_location: location.extended_location(),
            ..self.model()
        })
    }

    fn model(&self) -> models::PrivateLinkService {
        let subscriptions = |ids: &BTreeSet<String>| {
            Some(json::of(models::ResourceSet { subscriptions: ids.iter().cloned().collect() }))
        };
        let frontend =
            |id| models::FrontendIpConfiguration { sub_resource: json::reference(id), ..Default::default() };
        let properties = models::PrivateLinkServiceProperties {
            load_balancer_frontend_ip_configurations: self.frontends.iter().map(frontend).collect(),
            ip_configurations: self.addresses.iter().map(PrivateLinkAddress::model).collect(),
            enable_proxy_protocol: Some(self.proxy_protocol),
            fqdns: self.fqdns.iter().cloned().collect(),
            visibility: subscriptions(&self.visibility),
            auto_approval: subscriptions(&self.auto_approval),
            ..Default::default()
        };
        models::PrivateLinkService { properties: Some(properties), ..Default::default() }
    }
}

impl fmt::Display for PrivateLinkSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.frontends.iter().try_for_each(|frontend| write!(f, "\n  frontend {}", frontend.name()))?;
        for address in &self.addresses {
            write!(f, "\n  address {}{}", address.name, if address.primary { " (primary)" } else { "" })?;
        }
        if self.proxy_protocol {
            f.write_str("\n  proxy protocol")?;
        }
        let lists =
            [("FQDNs", &self.fqdns), ("visible to", &self.visibility), ("approves", &self.auto_approval)];
        for (what, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            write!(f, "\n  {what} {items:?}")?;
        }
        write!(f, "\n  tags {}", self.tags)
    }
}
