//! Public IP addresses and prefixes. Addresses are never reused, so a lost one shows.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde_json::{Value, json};

use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::validation::{check_zones, in_range, is_standard, one_of, zones};
use crate::simulator::{Azure, Id, Kind, LOCATION, Refusal};

const ADDRESS: &str = "/properties/ipAddress";
const VERSION: &str = "/properties/publicIPAddressVersion";
const PREFIX: &str = "/properties/publicIPPrefix";
const LABEL: &str = "/properties/dnsSettings/domainNameLabel";

impl Azure {
    pub(super) fn admit_public_ip(&self, id: &Id, body: &mut Value, previous: &Value) -> ArmResult {
        body.fill(json!({
            "sku": {"name": "Basic", "tier": "Regional"},
            "properties": {
                "publicIPAddressVersion": "IPv4",
                "publicIPAllocationMethod": "Dynamic",
                "idleTimeoutInMinutes": 4,
                "ipTags": [],
            },
        }));
        one_of(body, "publicIPAddressVersion", &["IPv4", "IPv6"])?;
        let is_static = one_of(body, "publicIPAllocationMethod", &["Dynamic", "Static"])? == "Static";
        require!(
            is_static || !is_standard(body),
            "StandardSkuPublicIPAddressMustBeStatic",
            "Standard public IP {id} must have the allocation method Static."
        );
        check_zones(body)?;
        require!(
            is_standard(body) || zones(body).len() <= 1,
            "BasicPublicIPCannotBeZoneRedundant",
            "Basic public IP {id} cannot have several zones."
        );

        body["properties"].unset("ipAddress");
        if previous.is_null() {
            self.check_room_for(id, body)?;
        } else {
            self.check_unchanged(id, body, previous)?;
            if previous.has(ADDRESS) {
                body["properties"]["ipAddress"] = json!(previous.text(ADDRESS));
            }
        }
        self.admit_dns_label(id, body)
    }

    fn check_room_for(&self, id: &Id, body: &Value) -> ArmResult {
        let limit = self.settings.limits.public_ips;
        require!(
            self.store.records(Kind::PublicIp).count() < limit,
            "PublicIPCountLimitReached",
            "Cannot create more than {limit} public IP addresses for this subscription in this region."
        );
        let Some(prefix) = Id::at(body, PREFIX) else { return Ok(()) };
        let range = self.prefix_range(&prefix).ok_or_else(|| Refusal::dangling(&prefix, id))?;
        require!(
            is_standard(body) && range.addr().is_ipv6() == (body.text(VERSION) == "IPv6"),
            "PublicIpAddressDoesNotMatchPrefix",
            "Public IP {id} must have the SKU and version of prefix {prefix}."
        );
        require!(
            self.store.referrers(&prefix).count() < addresses_in(range).count(),
            "PublicIpPrefixOutOfIpAddressesForPublicIp",
            "No more IP addresses are available in prefix {prefix} for {id}."
        );
        Ok(())
    }

    fn check_unchanged(&self, id: &Id, body: &Value, previous: &Value) -> ArmResult {
        require!(
            zones(body) == zones(previous),
            "ResourceAvailabilityZonesCannotBeModified",
            "The zones of {id} cannot be changed."
        );
        require!(
            body.text(VERSION) == previous.text(VERSION),
            "PublicIPAddressVersionCannotBeChanged",
            "The version of {id} cannot be changed."
        );
        require!(
            Id::at(body, PREFIX) == Id::at(previous, PREFIX),
            "PublicIpPrefixCannotBeChanged",
            "The prefix of {id} cannot be changed."
        );
        let is_attached = self.store.referrers(id).next().is_some();
        let upgrades = is_standard(body) && !is_attached;
        require!(
            is_standard(body) == is_standard(previous) || upgrades,
            "PublicIPAddressSkuCannotBeChanged",
            "The SKU of {id} can only be upgraded, and only while it is not in use."
        );
        require!(
            !is_attached || ip_tags(body) == ip_tags(previous),
            "IpTagsCannotBeModified",
            "The IP tags of {id} cannot be changed while it is in use."
        );
        Ok(())
    }

    fn admit_dns_label(&self, id: &Id, body: &mut Value) -> ArmResult {
        if !body.has("/properties/dnsSettings") {
            return Ok(());
        }
        let label = body.text(LABEL);
        let well_formed = (3..=63).contains(&label.len())
            && label.starts_with(|c: char| c.is_ascii_lowercase())
            && !label.ends_with('-')
            && label.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        require!(
            well_formed,
            "InvalidDomainNameLabel",
            "The domain name label '{label}' of {id} is invalid."
        );
        let fqdn = format!("{label}.{LOCATION}.cloudapp.azure.com");
        // One name may have both an A and an AAAA record.
        let taken = self.store.records(Kind::PublicIp).any(|(other, record)| {
            other != id && record.body.text(LABEL) == label && record.body.text(VERSION) == body.text(VERSION)
        });
        require!(!taken, "DnsRecordInUse", "DNS record {fqdn} is already used by another public IP.");
        body["properties"]["dnsSettings"]["fqdn"] = json!(fqdn);
        Ok(())
    }

    pub(in crate::simulator) fn is_dynamic(&self, id: &Id) -> bool {
        self.store.find(id).is_some_and(|ip| ip.text("/properties/publicIPAllocationMethod") == "Dynamic")
    }

    /// A dynamic IP has an address only while it is attached, and a new one each time.
    pub(in crate::simulator) fn follow_attachments(&mut self) {
        for id in self.dynamic_ips.clone() {
            let attached_to = self.store.referrers(&id).next().map(Id::root);
            match attached_to {
                _ if !self.is_dynamic(&id) => drop(self.dynamic_ips.remove(&id)),
                Some(attached_to) if self.has_succeeded(&attached_to) => self.allocate_public_address(&id),
                Some(_) => {}
                None => self.store.amend(&id, |body| body["properties"].unset("ipAddress")),
            }
        }
    }

    pub(in crate::simulator) fn allocate_public_address(&mut self, id: &Id) {
        let Some(body) = self.store.find(id).filter(|body| !body.has(ADDRESS)) else { return };
        let address = match Id::at(body, PREFIX) {
            Some(prefix) => {
                let used: Vec<IpAddr> = self
                    .store
                    .referrers(&prefix)
                    .filter_map(|ip| self.store.find(ip)?.text(ADDRESS).parse().ok())
                    .collect();
                self.prefix_range(&prefix)
                    .and_then(|range| addresses_in(range).find(|address| !used.contains(address)))
            }
            None => Some(self.fresh_block(body.text(VERSION) == "IPv6")),
        };
        self.store.amend(id, |body| body["properties"]["ipAddress"] = json!(address));
    }

    pub(in crate::simulator) fn allocate_prefix(&mut self, id: &Id) {
        let Some(body) = self.store.find(id).filter(|body| !body.has("/properties/ipPrefix")) else { return };
        let length = body["properties"]["prefixLength"].clone();
        let first = self.fresh_block(body.text(VERSION) == "IPv6");
        self.store.amend(id, |body| body["properties"]["ipPrefix"] = json!(format!("{first}/{length}")));
    }

    /// The first of 16 unused addresses, from ranges that are never routed.
    pub(in crate::simulator) fn fresh_block(&mut self, ipv6: bool) -> IpAddr {
        self.public_blocks += 1;
        let offset = self.public_blocks * 16;
        if ipv6 {
            Ipv6Addr::from_bits(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0).to_bits() + u128::from(offset))
                .into()
        } else {
            Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + offset).into()
        }
    }

    fn prefix_range(&self, prefix: &Id) -> Option<IpNet> {
        self.store.find(prefix)?.text("/properties/ipPrefix").parse().ok()
    }
}

pub fn admit_prefix(body: &mut Value, previous: &Value) -> ArmResult {
    body.fill(json!({
        "sku": {"name": "Standard", "tier": "Regional"},
        "properties": {"publicIPAddressVersion": "IPv4", "ipTags": []},
    }));
    let ipv6 = one_of(body, "publicIPAddressVersion", &["IPv4", "IPv6"])? == "IPv6";
    in_range(body, "prefixLength", if ipv6 { 124..=127 } else { 28..=31 })?;
    body["properties"].unset("ipPrefix");
    if previous.has("/properties/ipPrefix") {
        body["properties"]["ipPrefix"] = previous["properties"]["ipPrefix"].clone();
    }
    check_zones(body)
}

/// Unlike a subnet, a prefix gives out its first and last address too.
fn addresses_in(range: IpNet) -> impl Iterator<Item = IpAddr> {
    range.subnets(range.max_prefix_len()).into_iter().flatten().map(|single| single.addr())
}

fn ip_tags(body: &Value) -> BTreeSet<(&str, &str)> {
    body.items("/properties/ipTags").iter().map(|tag| (tag.text("/ipTagType"), tag.text("/tag"))).collect()
}
