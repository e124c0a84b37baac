//! The Private Link service that a Service asks for.

use std::{collections::BTreeSet, net::IpAddr};

use azure_cloud::family::Family;

use super::{annotations::*, input::Input};

#[derive(Clone, Debug, PartialEq)]
pub struct PrivateLinkIntent {
    pub name: Option<String>,
    pub subnet: String,
    pub address_count: usize,
    pub fixed_addresses: Vec<IpAddr>,
    pub fqdns: BTreeSet<String>,
    pub proxy_protocol: bool,
    pub visibility: BTreeSet<String>,
    pub auto_approval: BTreeSet<String>,
    /// The keys that the Service has, of those that only the owner of a shared Private Link service may set.
    pub stated: Vec<&'static str>,
}

pub fn parse_private_link(input: &Input<'_>) -> Result<PrivateLinkIntent, String> {
    let annotations = input.annotations;
    if !input.families().contains(&Family::V4) {
        return Err(annotations.complaint(&PLS_CREATE, "Private Link needs an IPv4 address"));
    }
    if !annotations.is_on(&INTERNAL) && !annotations.is_on(&DISABLE_FLOATING_IP) {
        let expected = format!(
            "expected an internal Service, or {} on a public one",
            annotations.key(&DISABLE_FLOATING_IP)
        );
        return Err(annotations.complaint(&PLS_CREATE, &expected));
    }
    annotations.get(&PLS_RESOURCE_GROUP)?;
    let address_count = annotations.number(&PLS_ADDRESS_COUNT)?.into();
    let fixed_addresses = annotations.get(&PLS_ADDRESSES)?.unwrap_or_default();
    if fixed_addresses.len() > address_count
        || BTreeSet::from_iter(&fixed_addresses).len() < fixed_addresses.len()
    {
        let expected = format!(
            "expected at most {address_count} different addresses, as {} says",
            annotations.key(&PLS_ADDRESS_COUNT)
        );
        return Err(annotations.complaint(&PLS_ADDRESSES, &expected));
    }
    let set =
        |annotation| annotations.lenient(annotation).into_iter().flatten().collect::<BTreeSet<String>>();
    let visibility = set(&PLS_VISIBILITY);
    let is_owner_setting =
        |key: &&str| key.starts_with(PLS_PREFIX) && ![PLS_CREATE.key, PLS_RESOURCE_GROUP.key].contains(key);
    let stated = entries().map(Entry::key).filter(is_owner_setting).filter(|key| annotations.has(key));
    Ok(PrivateLinkIntent {
        name: annotations.get(&PLS_NAME)?,
        subnet: annotations
            .get(&PLS_SUBNET)?
            .or(input.subnet()?)
            .unwrap_or_else(|| input.config.subnet_name.clone()),
        address_count,
        fixed_addresses,
        fqdns: set(&PLS_FQDNS),
        proxy_protocol: annotations.is_on(&PLS_PROXY_PROTOCOL),
        visibility: if visibility.contains("*") { ["*".to_owned()].into() } else { visibility },
        auto_approval: set(&PLS_AUTO_APPROVAL),
        stated: stated.collect(),
    })
}
