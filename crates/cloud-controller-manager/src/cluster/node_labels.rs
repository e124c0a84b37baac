//! The labels of a Node that anything reads. The rest would be most of its memory, and are not kept.

use std::collections::BTreeSet;

use azure_cloud::node::RESOURCE_GROUP_LABEL;
use kube::core::{Expression, Selector};

use super::NodeInfo;

pub const MANAGED: &str = "kubernetes.azure.com/managed";
pub const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
pub const CONTROL_PLANE: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
pub const ROLE: &str = "kubernetes.io/role";

const ALWAYS_KEPT: [&str; 6] =
    [RESOURCE_GROUP_LABEL, MANAGED, EXCLUDED, CONTROL_PLANE[0], CONTROL_PLANE[1], ROLE];

pub struct Kept(BTreeSet<String>);

impl Kept {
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

    #[test]
    fn labels_that_a_selector_or_the_provider_reads_are_kept() {
        let selectors =
            [Selector::from_iter([("pool", "a")]), Expression::DoesNotExist("spot".into()).into()];
        let labels = ["pool", "spot", "team", EXCLUDED].map(|key| (key.into(), "b".into())).into();
        let node = Kept::for_selectors(&selectors).trim(NodeInfo { labels, ..Default::default() });
        assert_eq!(Vec::from_iter(node.labels.keys()), [EXCLUDED, "pool", "spot"]);
    }
}
