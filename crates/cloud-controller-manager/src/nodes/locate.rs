//! From a Node to its VM.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::{ArmError, ErrorKind, ResourceId},
    compute::{Machine, Machines, NameLookup, NameMatch, short_name},
    node::{is_canonical_provider_id, vm_of_provider_id},
};

use crate::{cluster::NodeInfo, context::Context};

/// The VM that a Node's provider ID names.
pub fn vm_id(node: &NodeInfo) -> Option<ResourceId> {
    vm_of_provider_id(node.provider_id.as_deref()?)
}

pub fn has_canonical_id(node: &NodeInfo) -> bool {
    node.provider_id.as_deref().is_some_and(is_canonical_provider_id)
}

/// Whether a Node is this provider's to delete and taint.
pub fn is_ours(node: &NodeInfo) -> bool {
    !node.is_unmanaged() && (node.provider_id.is_none() || has_canonical_id(node))
}

/// Azure answered, but gave no VM that is surely the Node's.
#[derive(Debug)]
pub struct Unmatched {
    /// What was tried, for people to read.
    pub tried: String,
    /// Some VM may be the Node's all the same.
    pub is_ambiguous: bool,
}

pub struct Locator<'a> {
    context: &'a Context,
    pub machines: &'a Machines,
}

impl<'a> Locator<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, machines: &context.machines }
    }

    /// Reads the Node's VM: by its provider ID and, unless that settles it, by its name.
    pub async fn machine_of(&self, node: &NodeInfo) -> Result<Result<Machine, Unmatched>, ArmError> {
        let by_id = match (vm_id(node), &node.provider_id) {
            (Some(vm), _) => match self.by_id(node, &vm).await? {
                Some(machine) => return Ok(Ok(machine)),
                None => format!("{vm} does not exist"),
            },
            (None, Some(other)) => format!("the provider ID {other:?} names no Azure VM"),
            (None, None) => "the Node has no provider ID".to_owned(),
        };
        if has_canonical_id(node) {
            let machine = self.despite_wrong_id(node).await?;
            return Ok(machine.ok_or(Unmatched { tried: by_id, is_ambiguous: false }));
        }
        let outcome = self.by_name(node).await?;
        Ok(outcome
            .map_err(|by_name| Unmatched { tried: format!("{by_id}, and {}", by_name.tried), ..by_name }))
    }

    /// As [`Self::machine_of`], for work that cannot go on without the VM.
    pub async fn required_machine_of(&self, node: &NodeInfo) -> Result<Machine, ArmError> {
        let outcome = self.machine_of(node).await?;
        outcome.map_err(|Unmatched { tried, .. }| {
            ArmError::new(ErrorKind::NotFound, format!("no VM matches: {tried}"))
        })
    }

    /// A VM that has one of the Node's addresses, unless it has passed to another Node.
    ///
    /// A kubelet can claim any address, so this can save a Node but never identifies its VM.
    pub async fn vm_with_address_of(&self, node: &NodeInfo) -> Result<Option<ResourceId>, ArmError> {
        let addresses: Vec<_> = node.internal_ips().collect();
        if addresses.is_empty() {
            return Ok(None);
        }
        let found = self.machines.by_address(&addresses, &self.groups()).await?;
        let mut unclaimed = found.into_iter().filter(|(vm, address)| {
            !self.any_other_node(node, |other| {
                other.ready && other.internal_ips().any(|held| held == *address)
                    || vm_id(other).as_ref() == Some(vm)
            })
        });
        Ok(unclaimed.next().map(|(vm, _)| vm))
    }

    async fn by_id(&self, node: &NodeInfo, vm: &ResourceId) -> Result<Option<Machine>, ArmError> {
        if let Some(machine) = self.machines.by_id(vm).await? {
            return Ok(Some(machine));
        }
        for moved in new_homes(vm, &self.context.config.subscription_id, &self.home_of(node)) {
            let found = self.machines.by_id(&moved).await?;
            if let Some(machine) = found.filter(|machine| machine.name_match(&node.name).is_some()) {
                return Ok(Some(machine));
            }
        }
        Ok(None)
    }

    /// An installer may build a plain VM's ID from a host name. A kubelet that reports runs somewhere.
    async fn despite_wrong_id(&self, node: &NodeInfo) -> Result<Option<Machine>, ArmError> {
        if node.kubelet_reports
            && vm_id(node).is_some_and(|vm| vm.is_top_level())
            && let NameLookup::Found(machine, _) = self.search(node).await?
            && self.has_address_of(&machine, node).await? == Some(true)
        {
            return Ok(Some(*machine));
        }
        Ok(None)
    }

    async fn search(&self, node: &NodeInfo) -> Result<NameLookup, ArmError> {
        let home = self.home_of(node);
        let other_groups: Vec<_> = self.groups().into_iter().filter(|group| *group != home).collect();
        self.machines.by_name(&node.name, &home, &other_groups).await
    }

    async fn by_name(&self, node: &NodeInfo) -> Result<Result<Machine, Unmatched>, ArmError> {
        let (name, groups) = (&node.name, self.groups());
        let ambiguous = |tried| Ok(Err(Unmatched { tried, is_ambiguous: true }));
        match self.search(node).await? {
            NameLookup::Found(machine, NameMatch::Exact) => Ok(Ok(*machine)),
            // Machines in different DNS zones can share a short name. The address tells whose VM it is.
            NameLookup::Found(machine, NameMatch::WithoutSuffix) => {
                let fits =
                    |other: &NodeInfo| other.kubelet_reports && machine.name_match(&other.name).is_some();
                let doubt = match self.has_address_of(&machine, node).await? {
                    Some(false) => "lacks its address",
                    None if self.any_other_node(node, fits) => "may be another Node's",
                    _ => return Ok(Ok(*machine)),
                };
                ambiguous(format!("{}, which has its short name, {doubt}", machine.id))
            }
            NameLookup::Ambiguous(vms) => {
                let vms: Vec<_> = vms.iter().map(ResourceId::as_str).collect();
                ambiguous(format!("several VMs have its short name: {}", vms.join(", ")))
            }
            NameLookup::NotFound => {
                let names = Vec::from_iter(BTreeSet::from([name, short_name(name)])).join(" or ");
                let tried = format!(
                    "no VM or scale set instance has the name or computer name {names} in resource group {}",
                    groups.join(" or ")
                );
                Ok(Err(Unmatched { tried, is_ambiguous: false }))
            }
        }
    }

    /// `None` if the Node has no address yet.
    async fn has_address_of(&self, machine: &Machine, node: &NodeInfo) -> Result<Option<bool>, ArmError> {
        let addresses: Vec<_> = node.internal_ips().collect();
        if addresses.is_empty() {
            return Ok(None);
        }
        let interface = self.machines.primary_interface(machine, &addresses).await?;
        Ok(Some(addresses.iter().any(|address| interface.addresses.contains(address))))
    }

    fn any_other_node(&self, node: &NodeInfo, test: impl Fn(&NodeInfo) -> bool) -> bool {
        self.context.nodes.borrow().iter().flatten().any(|(name, other)| *name != node.name && test(other))
    }

    fn home_of(&self, node: &NodeInfo) -> String {
        node.labelled_group().unwrap_or(&self.context.config.resource_group).to_lowercase()
    }

    /// The cluster's resource group, and those that Nodes' labels name.
    fn groups(&self) -> Vec<String> {
        let listing = self.context.nodes.borrow();
        let labelled = listing.iter().flatten().filter_map(|(_, node)| node.labelled_group());
        let groups: BTreeSet<_> =
            labelled.chain([self.context.config.resource_group.as_str()]).map(str::to_lowercase).collect();
        groups.into_iter().collect()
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
            (Some(azure.to_lowercase().as_str()), "", false),
        ] {
            let labels = [("kubernetes.azure.com/managed".into(), managed.into())].into();
            let node = NodeInfo { provider_id: provider_id.map(Into::into), labels, ..Default::default() };
            assert_eq!(is_ours(&node), ours, "{provider_id:?} {managed}");
        }
    }
}
