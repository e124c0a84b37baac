//! The annotation, field or config key behind each value.

use std::net::IpAddr;

use azure_cloud::{
    config::{CloudConfig, PoolType},
    family::Family,
};
use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;

use crate::{
    load_balancer::{
        intent::{AddressChoice, Goal, Port, Service, annotations::*, syntax::is_blank},
        names::SHARED_PROBE,
    },
    preview::{
        Kind,
        part::{Part, value_of},
    },
};

pub const DEFAULT: &str = "default";

pub struct Origins<'a> {
    object: &'a core::Service,
    service: &'a Service,
    config: &'a CloudConfig,
}

impl<'a> Origins<'a> {
    pub fn new(object: &'a core::Service, service: &'a Service, config: &'a CloudConfig) -> Self {
        Self { object, service, config }
    }

    /// `port` is the Service's port that the part is for. `None` for a field that nobody chooses.
    pub fn of(&self, part: &Part, field: &str, port: Option<&Port>) -> Option<String> {
        let number = port.map_or(0, |port| port.number);
        let set = |keys: &[&str]| self.annotation(keys, number);
        let (spec, balancer) = (self.object.spec.as_ref()?, &self.config.load_balancer);
        let given = |is_given: bool, origin: &str| is_given.then(|| origin.to_owned());
        let has_ranges = spec.load_balancer_source_ranges.as_ref().is_some_and(|ranges| !ranges.is_empty());
        let is_on_node_port = value_of(&part.fields, "floating IP") == "off";
        let origin = match (part.kind, field) {
            (Kind::PublicIp, "address") => self.address(value_of(&part.fields, field)),
            (Kind::PublicIp, "DNS label") => set(&[DNS_LABEL.key]),
            (Kind::PublicIp, "IP tags") => set(&[IP_TAGS.key]),
            (Kind::PublicIp, "SKU") => given(true, "config loadBalancerSku"),
            (Kind::Frontend, "address") if value_of(&part.fields, "subnet") != "none" => {
                self.address(value_of(&part.fields, field))
            }
            (Kind::Frontend, "subnet") => set(&[INTERNAL_SUBNET.key]).or(given(true, "config subnetName")),
            (Kind::Frontend, "on") => set(&[CONFIGURATIONS.key, MODE.key, INTERNAL.key])
                .or(given(!balancer.entries.is_empty(), "config multipleStandardLoadBalancerConfigurations"))
                .or(given(balancer.name.is_some(), "config loadBalancerName")),
            (Kind::Rule, "port") if port.is_none() => set(&[HA_PORTS.key]),
            (Kind::Rule, "port") => given(true, "spec.ports"),
            (Kind::Rule, "backend port") => given(is_on_node_port && port.is_some(), "spec.ports.nodePort"),
            (Kind::Rule, "floating IP") => set(&[DISABLE_FLOATING_IP.key]),
            (Kind::Rule, "idle timeout") => set(&[IDLE_TIMEOUT.key]),
            (Kind::Rule, "TCP reset") => set(&[DISABLE_TCP_RESET.key]),
            (Kind::Rule, "affinity") => {
                given(spec.session_affinity.as_deref() == Some("ClientIP"), "spec.sessionAffinity")
            }
            (Kind::Rule, "outbound SNAT") => {
                given(balancer.disable_outbound_snat, "config disableOutboundSNAT")
            }
            (Kind::Rule, "probe") if value_of(&part.fields, field) == "none" => set(&[NO_PROBE.key]),
            (Kind::Probe, _) => self.probe(part, field, port),
            (Kind::SecurityRule, "from") if value_of(&part.fields, "deny") != "none" => set(&[DENY_ALL.key])
                .or(given(self.service.lenient.access.has_bad_range, "a bad source range")),
            (Kind::SecurityRule, "from")
                if self
                    .service
                    .lenient
                    .access
                    .service_tags
                    .iter()
                    .any(|tag| tag == value_of(&part.fields, field)) =>
            {
                set(&[SERVICE_TAGS.key])
            }
            (Kind::SecurityRule, "from") => set(&[ALLOWED_RANGES.key, SOURCE_RANGES.key])
                .or(given(has_ranges, "spec.loadBalancerSourceRanges")),
            (Kind::Pool, "members") => given(
                balancer.pool_type == PoolType::NodeIp,
                "config loadBalancerBackendPoolConfigurationType",
            ),
            (Kind::PrivateLink, "NAT addresses") => {
                set(&[LINK_ADDRESSES.key, LINK_ADDRESS_COUNT.key, LINK_SUBNET.key])
            }
            (Kind::PrivateLink, "PROXY protocol") => set(&[LINK_PROXY_PROTOCOL.key]),
            (Kind::PrivateLink, "FQDNs") => set(&[LINK_FQDNS.key]),
            (Kind::PrivateLink, "visible to") => set(&[LINK_VISIBILITY.key]),
            (Kind::PrivateLink, "approves") => set(&[LINK_AUTO_APPROVAL.key]),
            _ => return None,
        };
        Some(origin.unwrap_or(DEFAULT.into()))
    }

    /// The first of these keys that the Service has a value for.
    fn annotation(&self, keys: &[&str], port: u16) -> Option<String> {
        let mut keys = keys.iter().map(|key| key.replace(PORT, &port.to_string()));
        let value = |key: &String| self.object.annotations().get(&format!("{PREFIX}{key}"));
        let key = keys.find(|key| value(key).is_some_and(|text| !is_blank(text)))?;
        Some(format!("annotation {key}"))
    }

    fn address(&self, address: &str) -> Option<String> {
        let Goal::Serve(intent) = &self.service.goal else { return None };
        let family = Family::of(address.parse::<IpAddr>().ok()?);
        let family_intent =
            intent.per_family.iter().find(|family_intent| family_intent.names.family == family)?;
        let either = |plain, ipv6| {
            if family == Family::V4 {
                self.annotation(&[plain], 0)
            } else {
                self.annotation(&[ipv6, plain], 0)
            }
        };
        match family_intent.address {
            AddressChoice::Any => None,
            AddressChoice::FromPrefix(_) => either(IP_PREFIX.key, IP_PREFIX_V6.key),
            AddressChoice::Named(_) => either(IP_NAME.key, IP_NAME_V6.key),
            AddressChoice::Pinned(_) => {
                let key = if family == Family::V4 { IPV4.key } else { IPV6.key };
                self.annotation(&[key], 0).or(Some("spec.loadBalancerIP".into()))
            }
        }
    }

    fn probe(&self, part: &Part, field: &str, port: Option<&Port>) -> Option<String> {
        if part.name == SHARED_PROBE {
            return Some("config clusterServiceLoadBalancerHealthProbeMode".into());
        }
        let health_port =
            self.object.spec.as_ref()?.health_check_node_port.and_then(|port| u16::try_from(port).ok());
        let is_aimed =
            port.is_some_and(|port| self.annotation(&[PORT_PROBE_PORT.key], port.number).is_some());
        let health_port =
            health_port.filter(|port| !is_aimed && value_of(&part.fields, "port") == port.to_string());
        let number = health_port.or(port.map(|port| port.number)).unwrap_or_default();
        let set = |keys: &[&str]| self.annotation(keys, number);
        match field {
            "interval" => set(&[PORT_PROBE_INTERVAL.key, PROBE_INTERVAL.key]),
            "count" => set(&[PORT_PROBE_COUNT.key, PROBE_COUNT.key]),
            "port" if health_port.is_some() => Some("spec.healthCheckNodePort".into()),
            _ if health_port.is_some() => Some("spec.externalTrafficPolicy".into()),
            "port" => set(&[PORT_PROBE_PORT.key]).or(Some("spec.ports.nodePort".into())),
            "path" if value_of(&part.fields, field) == "none" => None,
            "path" => set(&[PORT_PROBE_PATH.key, PROBE_PATH.key]),
            _ => set(&[PORT_PROBE_PROTOCOL.key])
                .or_else(|| port?.app_protocol.as_ref().map(|_| "spec.ports.appProtocol".into()))
                .or_else(|| set(&[PROBE_PROTOCOL.key])),
        }
    }
}
