//! Finding a free block of addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

pub fn overlap(a: &IpNet, b: &IpNet) -> bool {
    a.contains(b) || b.contains(a)
}

fn to_bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// The first block of `range` with this mask that overlaps nothing `taken`. The search starts
/// after the block `after`, if there is one, and wraps round.
pub fn first_free(range: IpNet, mask: u8, taken: &[IpNet], after: Option<IpNet>) -> Option<IpNet> {
    let first = range.subnets(mask).ok()?.next()?;
    let mut taken: Vec<_> = taken.iter().filter(|block| overlap(block, &range)).collect();
    taken.sort_unstable_by_key(|block| block.network());
    let from = |start: IpNet| {
        taken.iter().try_fold(start, |candidate, block| {
            if overlap(&candidate, block) { next_block_after(block, first) } else { Some(candidate) }
        })
    };
    let inside = |block: &IpNet| range.contains(block);
    after
        .and_then(|after| from(next_block_after(&after, first)?))
        .filter(inside)
        .or_else(|| from(first).filter(inside))
}

/// The first aligned block of the size of `template` that starts after the end of `block`.
fn next_block_after(block: &IpNet, template: IpNet) -> Option<IpNet> {
    let start = (to_bits(block.broadcast()) | to_bits(template.hostmask())).checked_add(1)?;
    let address = match template {
        IpNet::V4(_) => Ipv4Addr::from_bits(start.try_into().ok()?).into(),
        IpNet::V6(_) => Ipv6Addr::from_bits(start).into(),
    };
    IpNet::new(address, template.prefix_len()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free(range: &str, mask: u8, taken: &str, after: &str) -> String {
        let taken: Vec<_> = taken.split_whitespace().map(|block| block.parse().unwrap()).collect();
        first_free(range.parse().unwrap(), mask, &taken, after.parse().ok())
            .map_or("none".into(), |block| block.to_string())
    }

    #[test]
    fn sizes_mix_and_every_block_is_aligned() {
        assert_eq!(free("10.0.0.0/16", 23, "10.0.0.0/26", ""), "10.0.2.0/23");
        assert_eq!(free("10.0.0.0/16", 26, "10.0.0.0/23", ""), "10.0.2.0/26");
        assert_eq!(
            free("10.0.0.0/16", 26, "10.0.1.0/24 10.0.0.0/26 fd00::/64 10.9.0.0/24", ""),
            "10.0.0.64/26"
        );
        assert_eq!(
            free("10.0.0.0/16", 24, "10.0.0.0/24 10.0.0.0/22 10.0.1.0/24 10.0.4.128/25", ""),
            "10.0.5.0/24"
        );
        assert_eq!(free("fd00::/64", 66, "fd00::/66", ""), "fd00::4000:0:0:0/66");
    }

    #[test]
    fn the_search_goes_on_from_the_last_block_and_wraps() {
        assert_eq!(free("10.0.0.0/22", 24, "10.0.2.0/24", "10.0.1.0/24"), "10.0.3.0/24");
        assert_eq!(free("10.0.0.0/22", 24, "10.0.0.0/24 10.0.3.0/24", "10.0.2.0/24"), "10.0.1.0/24");
    }

    #[test]
    fn a_full_range_or_an_impossible_mask_gives_nothing() {
        assert_eq!(free("10.0.0.0/23", 24, "10.0.0.0/8", ""), "none");
        assert_eq!(free("255.255.255.0/24", 24, "255.255.255.0/25", ""), "none");
        assert_eq!(free("10.0.0.0/23", 22, "", ""), "none");
        assert_eq!(free("10.0.0.0/23", 33, "", ""), "none");
    }
}
