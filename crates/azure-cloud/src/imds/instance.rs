//! The documents of IMDS. They write `""` for whatever does not apply.

use std::net::IpAddr;

use crate::{arm::ResourceId, compute::lenient};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instance {
    pub id: ResourceId,
    pub name: String,
    pub size: String,
    pub location: String,
    pub zone: String,
    pub fault_domain: String,
    pub sub_fault_domain: String,
    pub interconnect_group: String,
    /// The first address of each family on the first interface, IPv4 first.
    pub addresses: Vec<AddressPair>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressPair {
    pub private: IpAddr,
    pub public: Option<IpAddr>,
}

impl Instance {
    pub(super) fn read(body: &[u8]) -> serde_json::Result<Self> {
        let Document { compute, network } = serde_json::from_slice(body)?;
        let interface = network.interface.into_iter().next().unwrap_or_default();
        let first_pair = |family: Family| {
            let first = family.ip_address.first()?;
            Some(AddressPair {
                private: address(&first.private_ip_address)?,
                public: address(&first.public_ip_address),
            })
        };
        let interconnect =
            compute.tags_list.into_iter().find(|tag| tag.name == "Platform_Interconnect_Group");
        Ok(Self {
            id: compute.resource_id,
            name: compute.name,
            size: compute.vm_size,
            location: compute.location,
            zone: compute.zone,
            fault_domain: compute.platform_fault_domain,
            sub_fault_domain: compute.platform_sub_fault_domain,
            interconnect_group: interconnect.unwrap_or_default().value,
            addresses: [interface.ipv4, interface.ipv6].into_iter().filter_map(first_pair).collect(),
        })
    }
}

pub(super) fn public_ips_of_load_balancer(body: &[u8]) -> serde_json::Result<Vec<(IpAddr, IpAddr)>> {
    let entries = serde_json::from_slice::<BalancerDocument>(body)?.loadbalancer.public_ip_addresses;
    let pair =
        |entry: &PublicIp| Some((address(&entry.private_ip_address)?, address(&entry.frontend_ip_address)?));
    Ok(entries.iter().filter_map(pair).collect())
}

/// IPv6 addresses may come in brackets.
fn address(text: &str) -> Option<IpAddr> {
    text.trim_matches(['[', ']']).parse().ok()
}

lenient! {
    struct Document { compute: Compute, network: Network }
    struct Compute {
        resource_id: ResourceId,
        name: String,
        vm_size: String,
        location: String,
        zone: String,
        platform_fault_domain: String,
        platform_sub_fault_domain: String,
        tags_list: Vec<Tag>,
    }
    struct Tag { name: String, value: String }
    struct Network { interface: Vec<Interface> }
    struct Interface { ipv4: Family, ipv6: Family }
    struct Family { ip_address: Vec<Address> }
    struct Address { private_ip_address: String, public_ip_address: String }
    struct BalancerDocument { loadbalancer: Balancer }
    struct Balancer { public_ip_addresses: Vec<PublicIp> }
    struct PublicIp { frontend_ip_address: String, private_ip_address: String }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_first_address_of_each_family_on_the_first_interface_counts() {
        let family = |privates: &[&str]| json!({"ipAddress": Vec::from_iter(privates.iter().map(|ip| json!({"privateIpAddress": ip, "publicIpAddress": ""})))});
        let interfaces = json!([
            {"ipv4": family(&["10.0.0.4", "10.0.0.5"]), "ipv6": family(&["fd00::4"])},
            {"ipv4": family(&["10.1.0.4"])},
        ]);
        let instance =
            Instance::read(json!({"network": {"interface": interfaces}}).to_string().as_bytes()).unwrap();
        let pairs =
            ["10.0.0.4", "fd00::4"].map(|ip| AddressPair { private: ip.parse().unwrap(), public: None });
        assert_eq!(instance.addresses, pairs);
    }

    #[test]
    fn the_interconnect_tag_must_match_exactly() {
        let tags = json!([{"name": "platform_interconnect_group", "value": "a"}, {"name": "Platform_Interconnect_Group", "value": "b"}]);
        let instance = Instance::read(json!({"compute": {"tagsList": tags}}).to_string().as_bytes()).unwrap();
        assert_eq!(instance.interconnect_group, "b");
    }

    #[test]
    fn brackets_come_off_and_entries_without_an_address_are_skipped() {
        let entries = json!([
            {"frontendIpAddress": "", "privateIpAddress": "10.0.0.4"},
            {"frontendIpAddress": "[2001:db8::1]", "privateIpAddress": "[fd00::4]"},
        ]);
        let body = json!({"loadbalancer": {"publicIpAddresses": entries}}).to_string();
        let expected = ("fd00::4".parse().unwrap(), "2001:db8::1".parse().unwrap());
        assert_eq!(public_ips_of_load_balancer(body.as_bytes()).unwrap(), [expected]);
    }
}
