//! Which security rules apply to a connection. Of Azure's service tags, only the broad ones are understood.

use std::net::IpAddr;

use azure_cloud::network::{INTERNET, Protocol, SecurityRule, parse_address_prefix};

pub const VIRTUAL_NETWORK: &str = "VirtualNetwork";

pub fn applies(rule: &SecurityRule, protocol: Protocol, destination: &str, ports: &str) -> bool {
    rule.inbound
        && rule.protocol.is_some_and(|own| own == Protocol::All || own == protocol)
        && rule.ports.iter().any(|range| covers_ports(range, ports))
        && (rule.destinations.contains(destination)
            || rule.destinations.iter().any(|own| covers(own, destination)))
}

/// Whether one prefix or tag has every address of another.
pub fn covers(outer: &str, inner: &str) -> bool {
    let is = |text: &str, tag: &str| text.eq_ignore_ascii_case(tag);
    match (parse_address_prefix(outer), parse_address_prefix(inner)) {
        _ if outer == "*" || is(outer, inner) => true,
        (Some(outer), Some(inner)) => outer.contains(&inner),
        (Some(outer), None) => outer.prefix_len() == 0,
        (None, Some(inner)) => is(outer, if is_private(inner.addr()) { VIRTUAL_NETWORK } else { INTERNET }),
        (None, None) => false,
    }
}

pub fn overlap(one: &str, other: &str) -> bool {
    covers(one, other) || covers(other, one)
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_private(),
        IpAddr::V6(address) => address.is_unique_local(),
    }
}

fn covers_ports(outer: &str, inner: &str) -> bool {
    let range = |text: &str| {
        let (first, last) =
            if text == "*" { ("0", "65535") } else { text.split_once('-').unwrap_or((text, text)) };
        first.trim().parse::<u16>().ok().zip(last.trim().parse::<u16>().ok())
    };
    range(outer).zip(range(inner)).is_some_and(|(outer, inner)| outer.0 <= inner.0 && inner.1 <= outer.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_tags_and_port_ranges_cover_what_lies_within_them() {
        for (outer, inner, expected) in [
            ("*", "Storage", true),
            ("internet", "203.0.113.0/24", true),
            ("Internet", "10.0.0.4", false),
            ("VirtualNetwork", "fd00::4", true),
            ("0.0.0.0/0", "Internet", true),
            ("10.0.0.0/24", "10.0.0.0/16", false),
            ("Storage", "203.0.113.1", false),
        ] {
            assert_eq!(covers(outer, inner), expected, "{outer} and {inner}");
        }
        assert!(covers_ports("80-443", "443") && covers_ports("*", "*"));
        assert!(!covers_ports("80-443", "*") && !covers_ports("x", "80"));
    }
}
