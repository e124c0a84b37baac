//! Finds the Azure VM behind a Node.
//!
//! | The Node's provider ID | The lookups, in order |
//! |---|---|
//! | Is in the form that the provider writes | By ID; by name, only for a plain VM whose kubelet reports |
//! | Names an Azure VM in another spelling | By ID; by name |
//! | Is missing, or is another provider's | By name |
//!
//! A lookup by ID also tries the cluster's subscription and the Node's resource group, in case the VM was
//! moved. A lookup by name covers the cluster's resource group and those that Node labels name.

use std::collections::BTreeSet;

use azure_cloud::{
    arm::{ArmError, ErrorKind, ResourceId},
    compute::{NameLookup, NameMatch, Vm, VmClient, short_name},
};

use super::provider_id::{has_canonical_id, vm_id};
use crate::{cluster::NodeInfo, context::Context};

/// Azure answered, but with no VM that is certainly the Node's.
#[derive(Debug)]
pub struct NoVmMatch {
    /// What was tried, for people to read.
    pub tried: String,
    /// One of the VMs that were found may still be the Node's.
    pub is_ambiguous: bool,
}

pub struct VmLookup<'a> {
    context: &'a Context,
    pub vms: &'a VmClient,
}

impl<'a> VmLookup<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, vms: &context.vms }
    }

    /// Reads the Node's VM: by its provider ID and, unless that settles it, by its name.
    pub async fn vm_of(&self, node: &NodeInfo) -> Result<Result<Vm, NoVmMatch>, ArmError> {
        let by_id = match (vm_id(node), &node.provider_id) {
            (Some(id), _) => match self.by_id(node, &id).await? {
                Some(vm) => return Ok(Ok(vm)),
                None => format!("{id} does not exist"),
            },
            (None, Some(other)) => format!("the provider ID {other:?} names no Azure VM"),
            (None, None) => "the Node has no provider ID".to_owned(),
        };
        if has_canonical_id(node) {
            let vm = self.by_name_and_address(node).await?;
            return Ok(vm.ok_or(NoVmMatch { tried: by_id, is_ambiguous: false }));
        }
        let outcome = self.by_name(node).await?;
        Ok(outcome
            .map_err(|by_name| NoVmMatch { tried: format!("{by_id}, and {}", by_name.tried), ..by_name }))
    }

    /// As [`Self::vm_of`], for work that cannot go on without the VM.
    pub async fn require_vm_of(&self, node: &NodeInfo) -> Result<Vm, ArmError> {
        let outcome = self.vm_of(node).await?;
        outcome.map_err(|NoVmMatch { tried, .. }| {
            ArmError::new(ErrorKind::NotFound, format!("no VM matches: {tried}"))
        })
    }

    /// A VM that has one of the Node's addresses, unless the VM or the address now belongs to another Node.
    ///
    /// A kubelet can claim any address, so this can prevent a Node's deletion but never identifies its VM.
    pub async fn vm_with_address_of(&self, node: &NodeInfo) -> Result<Option<ResourceId>, ArmError> {
        let addresses: Vec<_> = node.internal_ips().collect();
        if addresses.is_empty() {
            return Ok(None);
        }
        let found = self.vms.by_address(&addresses, &self.resource_groups()).await?;
        let mut unclaimed = found.into_iter().filter(|(id, address)| {
            !self.any_other_node(node, |other| {
                other.ready && other.internal_ips().any(|ip| ip == *address)
                    || vm_id(other).as_ref() == Some(id)
            })
        });
        Ok(unclaimed.next().map(|(id, _)| id))
    }

    async fn by_id(&self, node: &NodeInfo, id: &ResourceId) -> Result<Option<Vm>, ArmError> {
        if let Some(vm) = self.vms.by_id(id).await? {
            return Ok(Some(vm));
        }
        for moved in ids_after_move(id, &self.context.config.subscription_id, &self.resource_group_of(node)) {
            let found = self.vms.by_id(&moved).await?;
            if let Some(vm) = found.filter(|vm| vm.name_match(&node.name).is_some()) {
                return Ok(Some(vm));
            }
        }
        Ok(None)
    }

    /// Finds the VM by name and address although the provider ID names none. An installer may have built the
    /// ID from a host name, and a kubelet that reports must be running on some VM.
    async fn by_name_and_address(&self, node: &NodeInfo) -> Result<Option<Vm>, ArmError> {
        if node.kubelet_reports
            && vm_id(node).is_some_and(|id| id.is_top_level())
            && let NameLookup::Found(vm, _) = self.search_by_name(node).await?
            && self.has_address_of(&vm, node).await? == Some(true)
        {
            return Ok(Some(*vm));
        }
        Ok(None)
    }

    async fn search_by_name(&self, node: &NodeInfo) -> Result<NameLookup, ArmError> {
        let expected_group = self.resource_group_of(node);
        let other_groups: Vec<_> = self
            .resource_groups()
            .into_iter()
            .filter(|resource_group| *resource_group != expected_group)
            .collect();
        self.vms.by_name(&node.name, &expected_group, &other_groups).await
    }

    async fn by_name(&self, node: &NodeInfo) -> Result<Result<Vm, NoVmMatch>, ArmError> {
        let (name, resource_groups) = (&node.name, self.resource_groups());
        let ambiguous = |tried| Ok(Err(NoVmMatch { tried, is_ambiguous: true }));
        match self.search_by_name(node).await? {
            NameLookup::Found(vm, NameMatch::Exact) => Ok(Ok(*vm)),
            // VMs in different DNS zones can share a short name. The address tells whose VM it is.
            NameLookup::Found(vm, NameMatch::WithoutSuffix) => {
                let has_matching_name =
                    |other: &NodeInfo| other.kubelet_reports && vm.name_match(&other.name).is_some();
                let reason = match self.has_address_of(&vm, node).await? {
                    Some(false) => "lacks its address",
                    None if self.any_other_node(node, has_matching_name) => "may be another Node's",
                    _ => return Ok(Ok(*vm)),
                };
                ambiguous(format!("{}, which has its short name, {reason}", vm.id))
            }
            NameLookup::Ambiguous(ids) => {
                let ids: Vec<_> = ids.iter().map(ResourceId::as_str).collect();
                ambiguous(format!("several VMs have its short name: {}", ids.join(", ")))
            }
            NameLookup::NotFound => {
                let names = Vec::from_iter(BTreeSet::from([name, short_name(name)])).join(" or ");
                let tried = format!(
                    "no VM or scale set instance has the name or computer name {names} in resource group {}",
                    resource_groups.join(" or ")
                );
                Ok(Err(NoVmMatch { tried, is_ambiguous: false }))
            }
        }
    }

    /// `None` if the Node has no address yet.
    async fn has_address_of(&self, vm: &Vm, node: &NodeInfo) -> Result<Option<bool>, ArmError> {
        let addresses: Vec<_> = node.internal_ips().collect();
        if addresses.is_empty() {
            return Ok(None);
        }
        let interface = self.vms.primary_interface(vm, &addresses).await?;
        Ok(Some(addresses.iter().any(|address| interface.addresses.contains(address))))
    }

    fn any_other_node(&self, node: &NodeInfo, test: impl Fn(&NodeInfo) -> bool) -> bool {
        self.context.nodes.borrow().iter().flatten().any(|(name, other)| *name != node.name && test(other))
    }

    /// The resource group in which the Node's VM is expected.
    fn resource_group_of(&self, node: &NodeInfo) -> String {
        node.labelled_resource_group().unwrap_or(&self.context.config.resource_group).to_lowercase()
    }

    /// The cluster's resource group, and those that Nodes' labels name.
    fn resource_groups(&self) -> Vec<String> {
        let listing = self.context.nodes.borrow();
        let labelled = listing.iter().flatten().filter_map(|(_, node)| node.labelled_resource_group());
        let resource_groups: BTreeSet<_> =
            labelled.chain([self.context.config.resource_group.as_str()]).map(str::to_lowercase).collect();
        resource_groups.into_iter().collect()
    }
}

/// The IDs that a VM may have after a move to another resource group or subscription. A provider ID cannot be
/// changed, so it keeps naming the old place.
fn ids_after_move(id: &ResourceId, subscription: &str, expected_group: &str) -> BTreeSet<ResourceId> {
    let in_resource_group = |resource_group| {
        format!(
            "/subscriptions/{subscription}/resourceGroups/{resource_group}/providers/Microsoft.Compute/{}",
            id.short()
        )
    };
    [expected_group, id.resource_group()]
        .map(in_resource_group)
        .into_iter()
        .map(ResourceId::from)
        .filter(|moved| moved != id)
        .collect()
}

#[cfg(test)]
mod tests {
    use azure_cloud::arm::ResourceType;

    use super::*;

    #[test]
    fn a_missing_vm_is_also_sought_where_the_cluster_lives_now() {
        let instance = |subscription, resource_group| {
            ResourceType::ScaleSet.id(subscription, resource_group, "pool").child("virtualMachines", "3")
        };
        assert_eq!(ids_after_move(&instance("S", "G"), "s", "g"), [].into());
        assert_eq!(
            ids_after_move(&instance("old", "old"), "s", "g"),
            [instance("s", "g"), instance("s", "old")].into()
        );
    }
}
