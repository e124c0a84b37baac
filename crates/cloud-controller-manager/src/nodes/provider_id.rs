//! What a Node's provider ID says about it.

use azure_cloud::{
    arm::ResourceId,
    node::{is_canonical_provider_id, vm_of_provider_id},
};

use crate::cluster::NodeInfo;

/// The VM that a Node's provider ID names.
pub fn vm_id(node: &NodeInfo) -> Option<ResourceId> {
    vm_of_provider_id(node.provider_id.as_deref()?)
}

/// Whether the provider ID has exactly the form that this provider writes.
pub fn has_canonical_id(node: &NodeInfo) -> bool {
    node.provider_id.as_deref().is_some_and(is_canonical_provider_id)
}

/// Whether a Node is this provider's to delete and taint.
pub fn is_ours(node: &NodeInfo) -> bool {
    !node.is_unmanaged() && (node.provider_id.is_none() || has_canonical_id(node))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unmanaged_nodes_and_those_of_other_providers_are_not_ours() {
        let azure = "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/a";
        for (provider_id, managed, ours) in [
            (Some(azure), "true", true),
            (None, "", true),
            (Some(azure), "FALSE", false),
            (None, "false", false),
            (Some("metal://rack-4"), "", false),
            (Some("azure://a"), "", false),
            (Some(azure.to_lowercase().as_str()), "", false),
        ] {
            let labels = [("kubernetes.azure.com/managed".into(), managed.into())].into();
            let node = NodeInfo { provider_id: provider_id.map(Into::into), labels, ..Default::default() };
            assert_eq!(is_ours(&node), ours, "{provider_id:?} {managed}");
        }
    }
}
