//! A Service as a typed value, or the reason why it is invalid. Annotation text goes no further.

mod access;
mod address;
pub mod annotations;
mod audit;
mod condition;
#[cfg(test)]
mod policy;
mod port;
mod private_link;
mod probes;
mod reader;
#[cfg(test)]
mod reference;
mod rules;
mod service;
pub mod syntax;

use std::collections::BTreeMap;

use azure_cloud::{config::CloudConfig, family::Family, network::IpTags, tags::Tags};
use k8s_openapi::api::core::v1::ServiceSpec;

pub use access::Access;
pub use address::AddressChoice;
use annotations::*;
pub use condition::{CONDITION, Condition};
pub use port::Port;
pub use private_link::PrivateLinkIntent;
use reader::Reader;
pub use rules::RuleIntent;
pub use service::{FINALIZER, Goal, LenientSpec, Service, Uid};
use syntax::{Pairs, Syntax};

use super::{names::FamilyNames, notice::Notice};

#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    pub internal: bool,
    /// Whether the Internet may connect when no source is named.
    pub open_by_default: bool,
    pub local: bool,
    /// IPv4 first.
    pub per_family: Vec<FamilyIntent>,
    pub subnet: Option<String>,
    /// Empty removes the label.
    pub dns_label: Option<String>,
    pub tags: Tags,
    pub ip_tags: Option<IpTagsIntent>,
    pub vm_set: Option<String>,
    pub configurations: Vec<String>,
    /// Only kept when they can decide the load balancer.
    pub labels: BTreeMap<String, String>,
    /// A mistake here withholds the link and a first status, but not the rules.
    pub private_link: Option<Result<PrivateLinkIntent, String>>,
}

/// The half of a Service that lies in one address family.
#[derive(Clone, Debug, PartialEq)]
pub struct FamilyIntent {
    pub names: FamilyNames,
    pub address: AddressChoice,
    pub rules: Vec<RuleIntent>,
}

impl FamilyIntent {
    /// Where a message should send the owner of a Service whose pin finds nothing.
    pub fn pin_field(&self) -> String {
        match (&self.address, self.names.family) {
            (AddressChoice::Named(_), Family::V4) => format!("annotation {}", IP_NAME.full_key()),
            (AddressChoice::Named(_), Family::V6) => format!("annotation {}", IP_NAME_V6.full_key()),
            (_, Family::V4) => format!("annotation {} or spec.loadBalancerIP", IPV4.full_key()),
            (_, Family::V6) => format!("annotation {} or spec.loadBalancerIP", IPV6.full_key()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct IpTagsIntent {
    pub tags: IpTags,
    /// Something was skipped, so a difference may be a typo and is not worth an address.
    pub is_doubtful: bool,
}

/// A Service on its way to becoming an [`Intent`].
struct Draft<'a> {
    spec: &'a ServiceSpec,
    reader: Reader<'a>,
    config: &'a CloudConfig,
    prefix: &'a str,
    ports: &'a [Port],
}

impl Draft<'_> {
    fn intent(&self, labels: &BTreeMap<String, String>) -> Result<Intent, String> {
        let (reader, families) = (self.reader, self.families());
        let internal = reader.is_on(&INTERNAL);
        let family_intent = |family: &Family| {
            let names = FamilyNames {
                prefix: self.prefix.into(),
                subnet: self.subnet()?,
                family: *family,
                dual_stack: families.len() > 1,
            };
            Ok(FamilyIntent { address: self.address(&names)?, rules: self.rules(&names)?, names })
        };
        let per_family: Vec<_> = families.iter().map(family_intent).collect::<Result<_, String>>()?;
        reader.get(&ADDITIONAL_IPS)?;
        if !internal {
            reader.get(&IP_GROUP)?;
        }
        let has_entries = !self.config.load_balancer.entries.is_empty();
        let configurations = reader.get(&CONFIGURATIONS)?.filter(|_| has_entries).unwrap_or_default();
        if !configurations.is_empty() && per_family.iter().any(|family_intent| family_intent.address.is_pin())
        {
            return Err(reader.complaint(
                &CONFIGURATIONS,
                "a pinned address or IP name already decides the load balancer; expected only one of them",
            ));
        }
        // A blank value asks for no IP tags, which is not worth replacing an IP for.
        let in_place = self.config.load_balancer.mutate_ip_tags;
        let ip_tags = if in_place { reader.verbatim(&IP_TAGS) } else { reader.text(&IP_TAGS) };
        Ok(Intent {
            internal,
            open_by_default: !self.has_internal_rules(),
            local: self.is_local(),
            per_family,
            subnet: self.subnet()?,
            dns_label: if internal { None } else { reader.get(&DNS_LABEL)? },
            tags: reader.get(&IP_RESOURCE_TAGS)?.unwrap_or_default(),
            ip_tags: ip_tags.map(|text| IpTagsIntent {
                tags: Pairs::ip_tags(text),
                is_doubtful: Pairs.surprise(text).is_some(),
            }),
            vm_set: reader.lenient(&MODE),
            configurations,
            labels: if has_entries { labels.clone() } else { BTreeMap::new() },
            private_link: reader.is_on(&LINK_CREATE).then(|| self.private_link()),
        })
    }

    fn families(&self) -> Vec<Family> {
        let named: Vec<_> = self.spec.ip_families.iter().flatten().map(|name| Family::named(name)).collect();
        let families: Vec<_> = Family::BOTH.into_iter().filter(|family| named.contains(family)).collect();
        if families.is_empty() { vec![Family::V4] } else { families }
    }

    fn subnet(&self) -> Result<Option<String>, String> {
        if self.reader.is_on(&INTERNAL) { self.reader.get(&INTERNAL_SUBNET) } else { Ok(None) }
    }

    fn is_local(&self) -> bool {
        self.spec.external_traffic_policy.as_deref() == Some("Local")
    }

    /// With `True` the address is public but the rules are internal ones. Such a Service is closed to
    /// the Internet today, and a change of controller must not open it.
    fn has_internal_rules(&self) -> bool {
        self.reader.text(&INTERNAL).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// Warnings for settings that are well formed but do nothing on this Service.
    fn unused_settings(&self) -> Vec<Notice> {
        let (reader, families) = (self.reader, self.families());
        let mut messages = Vec::new();
        if reader.is_on(&HA_PORTS) && !self.is_standard_internal() {
            messages.push(reader.complaint(
                &HA_PORTS,
                "it is ignored unless the Service is internal and the SKU is Standard",
            ));
        }
        if !reader.is_on(&INTERNAL) && reader.lenient(&INTERNAL_SUBNET).is_some() {
            messages.push(reader.complaint(&INTERNAL_SUBNET, "it is ignored, because the Service is public"));
        }
        for family in Family::BOTH.into_iter().filter(|family| !families.contains(family)) {
            if let Ok(Some((address, field))) = address::pinned(self.spec, reader, family) {
                messages.push(format!(
                    "{field} is \"{address}\": it is ignored, because spec.ipFamilies lacks {family}"
                ));
            }
        }
        messages.into_iter().map(|message| Notice::warning("IgnoredAnnotation", message)).collect()
    }
}
