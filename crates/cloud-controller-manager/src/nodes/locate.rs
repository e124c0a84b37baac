//! From a Node to its VM.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::{ArmError, ErrorKind, ResourceId},
    compute::{Machine, Machines},
    node::vm_of_provider_id,
};

use crate::{cluster::NodeInfo, context::Context};

/// The VM that a Node's provider ID names.
pub fn vm_id(node: &NodeInfo) -> Option<ResourceId> {
    vm_of_provider_id(node.provider_id.as_deref()?)
}

/// Whether a Node runs on an Azure VM, for all we can tell without asking Azure.
pub fn is_ours(node: &NodeInfo) -> bool {
    !node.is_unmanaged() && (node.provider_id.is_none() || vm_id(node).is_some())
}

pub struct Locator<'a> {
    context: &'a Context,
    pub machines: Machines,
}

impl<'a> Locator<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, machines: Machines::new(context.arm.clone(), context.config.clone()) }
    }

    /// Reads the Node's VM. `None` is Azure's fresh and definite word that there is none.
    pub async fn machine_of(&self, node: &NodeInfo) -> Result<Option<Machine>, ArmError> {
        let config = &self.context.config;
        let home = node.labelled_group().unwrap_or(&config.resource_group).to_lowercase();
        let Some(vm) = vm_id(node) else {
            return self.machines.by_name(&node.name, &home, &self.groups_besides(&home)).await;
        };
        if let Some(machine) = self.machines.by_id(&vm).await? {
            return Ok(Some(machine));
        }
        for moved in new_homes(&vm, &config.subscription_id, &home) {
            if let Some(machine) =
                self.machines.by_id(&moved).await?.filter(|machine| machine.is_named(&node.name))
            {
                return Ok(Some(machine));
            }
        }
        Ok(None)
    }

    /// As [`Self::machine_of`], for work that cannot go on without the VM.
    pub async fn required_machine_of(&self, node: &NodeInfo) -> Result<Machine, ArmError> {
        self.machine_of(node)
            .await?
            .ok_or_else(|| ArmError::new(ErrorKind::NotFound, "Azure has no VM for the Node"))
    }

    fn groups_besides(&self, home: &str) -> Vec<String> {
        let listing = self.context.nodes.borrow();
        let labelled = listing.iter().flatten().filter_map(|(_, node)| node.labelled_group());
        let groups: BTreeSet<_> =
            labelled.chain([self.context.config.resource_group.as_str()]).map(str::to_lowercase).collect();
        groups.into_iter().filter(|group| group != home).collect()
    }
}

/// A provider ID cannot be changed, so it goes on naming the old place of a VM that was moved.
fn new_homes(vm: &ResourceId, subscription: &str, home: &str) -> BTreeSet<ResourceId> {
    let in_group = |group| {
        format!(
            "/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Compute/{}",
            vm.short()
        )
    };
    [home, vm.resource_group()]
        .map(in_group)
        .into_iter()
        .map(ResourceId::from)
        .filter(|moved| moved != vm)
        .collect()
}

#[cfg(test)]
mod tests {
    use azure_cloud::arm::ResourceType;

    use super::*;

    #[test]
    fn a_missing_vm_is_also_sought_where_the_cluster_lives_now() {
        let instance = |subscription, group| {
            ResourceType::ScaleSet.id(subscription, group, "pool").child("virtualMachines", "3")
        };
        assert_eq!(new_homes(&instance("S", "G"), "s", "g"), [].into());
        assert_eq!(
            new_homes(&instance("old", "old"), "s", "g"),
            [instance("s", "g"), instance("s", "old")].into()
        );
    }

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
        ] {
            let labels = [("kubernetes.azure.com/managed".into(), managed.into())].into();
            let node = NodeInfo { provider_id: provider_id.map(Into::into), labels, ..Default::default() };
            assert_eq!(is_ours(&node), ours, "{provider_id:?} {managed}");
        }
    }
}
