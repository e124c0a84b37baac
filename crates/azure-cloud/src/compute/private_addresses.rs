//! Reading the network interfaces of VMs, for their private addresses.

use std::{net::IpAddr, sync::Arc, time::Duration};

use super::{Interface, Vm, VmClient, interface::InterfacesByVm, read_cache::Freshness};
use crate::arm::{ArmError, ErrorKind, ResourceId, ResourceType};

const LIST_MAX_AGE: Duration = Duration::from_secs(5 * 60);
/// Shorter than the time in which a new VM can register a Node and stop reporting, so such a VM is listed.
const SEARCH_MAX_AGE: Duration = Duration::from_secs(60);

impl VmClient {
    /// A VM's primary interface. If it lacks some of the `expected` addresses, those of the VM's other
    /// interfaces are appended to its own.
    pub async fn primary_interface(&self, vm: &Vm, expected: &[IpAddr]) -> Result<Interface, ArmError> {
        let missing = || ArmError::new(ErrorKind::Unavailable, format!("{} has no primary interface", vm.id));
        let id = vm.primary_interface.as_ref().ok_or_else(missing)?;
        let mut primary = Interface::read(&self.arm.get(id, &[]).await?.ok_or_else(missing)?)?;
        let is_known_primary = |primary: &Interface| vm.flags_primary_interface || primary.is_primary;
        if is_known_primary(&primary) && primary.has_all(expected) {
            return Ok(primary);
        }
        let mut other_addresses = Vec::new();
        for id in &vm.secondary_interfaces {
            let mut other = match self.arm.get(id, &[]).await {
                Ok(Some(resource)) => Interface::read(&resource)?,
                // It may be in a resource group that the cluster has no role in.
                Err(error) if error.status != Some(403) => return Err(error),
                _ => continue,
            };
            if other.is_primary && !is_known_primary(&primary) {
                std::mem::swap(&mut primary, &mut other);
            }
            other_addresses.extend(other.addresses);
        }
        if !primary.has_all(expected) {
            primary.addresses.extend(other_addresses);
        }
        Ok(primary)
    }

    /// The addresses of a VM's primary interface, from a cached list of its resource group or scale set.
    ///
    /// The list may be minutes old, so it is believed only if it has all the `expected` addresses.
    pub async fn listed_addresses(&self, vm_id: &ResourceId, expected: &[IpAddr]) -> Option<Vec<IpAddr>> {
        if expected.is_empty() {
            return None;
        }
        let collection = if vm_id.is_top_level() {
            ResourceType::NetworkInterface.in_resource_group(vm_id.subscription(), vm_id.resource_group())
        } else {
            vm_id.top().join("networkInterfaces")
        };
        let freshness = Freshness::within(LIST_MAX_AGE);
        let mut listed = self.list_interfaces(&collection, freshness).await.ok()?;
        if !listed.contains_key(vm_id) {
            // A new VM seldom comes alone, so one more list is cheaper than two reads for each.
            listed = self.list_interfaces(&collection, freshness.strict()).await.ok()?;
        }
        let mut primaries = listed.get(vm_id)?.iter().filter(|interface| interface.is_primary);
        let primary = primaries.next().filter(|_| primaries.next().is_none())?;
        primary.has_all(expected).then(|| primary.addresses.clone())
    }

    /// The VMs in these resource groups that have any of these private addresses, each with the address.
    pub async fn by_address(
        &self,
        addresses: &[IpAddr],
        resource_groups: &[String],
    ) -> Result<Vec<(ResourceId, IpAddr)>, ArmError> {
        let is_missing =
            |error: &ArmError| matches!(error.kind, ErrorKind::NotFound | ErrorKind::ScopeNotFound);
        let (freshness, mut found) = (Freshness::within(SEARCH_MAX_AGE), Vec::new());
        for resource_group in resource_groups {
            let sets = match self.lists.uniform_sets(resource_group, freshness).await {
                Err(error) if is_missing(&error) => continue,
                sets => sets?,
            };
            let of_sets = sets.iter().map(|set| set.id.join("networkInterfaces"));
            let of_resource_group = ResourceType::NetworkInterface
                .in_resource_group(&self.config.subscription_id, resource_group);
            for collection in of_sets.chain([of_resource_group]) {
                let listed = match self.list_interfaces(&collection, freshness).await {
                    Err(error) if is_missing(&error) => continue,
                    listed => listed?,
                };
                for (vm_id, interfaces) in listed.iter() {
                    let mut of_vm = interfaces.iter().flat_map(|interface| &interface.addresses);
                    if let Some(address) = of_vm.find(|address| addresses.contains(address)) {
                        found.push((vm_id.clone(), *address));
                    }
                }
            }
        }
        Ok(found)
    }

    async fn list_interfaces(
        &self,
        collection: &ResourceId,
        freshness: Freshness,
    ) -> Result<Arc<InterfacesByVm>, ArmError> {
        let list = async {
            let mut by_vm = InterfacesByVm::new();
            for resource in self.arm.list(collection, &[]).await? {
                if let Ok(interface) = Interface::read(&resource)
                    && let Some(vm_id) = interface.vm.clone()
                {
                    by_vm.entry(vm_id).or_default().push(interface);
                }
            }
            Ok(by_vm)
        };
        self.interfaces.get(collection, freshness, list).await
    }
}
