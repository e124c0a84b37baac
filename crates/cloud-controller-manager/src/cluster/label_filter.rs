//! Drops the Node labels that nothing reads. They would take most of a Node's memory.

use std::collections::BTreeSet;

use kube::core::{Expression, Selector};

use super::{node_info::NodeInfo, node_labels::ALWAYS_KEPT};

/// The keys of the labels to keep.
pub struct LabelFilter(BTreeSet<String>);

impl LabelFilter {
    pub fn for_selectors<'s>(selectors: impl IntoIterator<Item = &'s Selector>) -> Self {
        use Expression::{DoesNotExist, Equal, Exists, In, NotEqual, NotIn};
        let key = |(In(key, _)
                   | NotIn(key, _)
                   | Equal(key, _)
                   | NotEqual(key, _)
                   | Exists(key)
                   | DoesNotExist(key))| key;
        Self(selectors.into_iter().cloned().flatten().map(key).chain(ALWAYS_KEPT.map(String::from)).collect())
    }

    pub fn trim(&self, node: NodeInfo) -> NodeInfo {
        // `retain` would keep the memory of an emptied tree.
        NodeInfo { labels: node.labels.into_iter().filter(|(key, _)| self.0.contains(key)).collect(), ..node }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::node_labels::EXCLUDED;

    #[test]
    fn labels_that_a_selector_or_the_provider_reads_are_kept() {
        let selectors =
            [Selector::from_iter([("pool", "a")]), Expression::DoesNotExist("spot".into()).into()];
        let labels = ["pool", "spot", "team", EXCLUDED].map(|key| (key.into(), "b".into())).into();
        let node = LabelFilter::for_selectors(&selectors).trim(NodeInfo { labels, ..Default::default() });
        assert_eq!(Vec::from_iter(node.labels.keys()), [EXCLUDED, "pool", "spot"]);
    }
}
