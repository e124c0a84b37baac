//! Which VM a Node's name stands for. A kubelet may register its host name with or without a DNS suffix.

use std::net::Ipv4Addr;

/// How well two names agree, the best last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameMatch {
    /// One is the other with a DNS suffix.
    WithoutSuffix,
    Exact,
}

impl NameMatch {
    /// Letter case never counts. Names with two different suffixes do not match.
    pub fn of(node: &str, host: &str) -> Option<Self> {
        if node.eq_ignore_ascii_case(host) {
            return Some(Self::Exact);
        }
        (short_name(node).eq_ignore_ascii_case(host) || node.eq_ignore_ascii_case(short_name(host)))
            .then_some(Self::WithoutSuffix)
    }
}

/// A name without its DNS suffix. An address that serves as a name has none.
pub fn short_name(name: &str) -> &str {
    match name.split_once('.') {
        Some((short, _)) if !short.is_empty() && name.parse::<Ipv4Addr>().is_err() => short,
        _ => name,
    }
}

/// The candidate that matches best. Several that match equally well are no match, unless exactly.
pub fn best_match<T>(candidates: impl IntoIterator<Item = (T, NameMatch)>) -> Option<T> {
    let mut without_suffix = Vec::new();
    for (candidate, quality) in candidates {
        match quality {
            NameMatch::Exact => return Some(candidate),
            NameMatch::WithoutSuffix => without_suffix.push(candidate),
        }
    }
    without_suffix.pop().filter(|_| without_suffix.is_empty())
}

#[cfg(test)]
mod tests {
    use super::{NameMatch::*, *};

    #[test]
    fn either_name_may_have_the_suffix() {
        for (node, host, expected) in [
            ("vm-1", "VM-1", Some(Exact)),
            ("vm-1.corp.example", "VM-1", Some(WithoutSuffix)),
            ("vm-1", "vm-1.corp.example", Some(WithoutSuffix)),
            ("vm-1.east.example", "vm-1.west.example", None),
            ("vm-10.corp.example", "vm-1", None),
            ("10.0.0.4", "10", None),
        ] {
            assert_eq!(NameMatch::of(node, host), expected, "{node} {host}");
        }
    }

    #[test]
    fn an_exact_match_wins_and_an_ambiguous_one_is_none() {
        assert_eq!(best_match([("a", WithoutSuffix), ("b", Exact), ("c", WithoutSuffix)]), Some("b"));
        assert_eq!(best_match([("a", WithoutSuffix)]), Some("a"));
        assert_eq!(best_match([("a", WithoutSuffix), ("b", WithoutSuffix)]), None);
    }
}
