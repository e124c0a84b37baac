//! Reading the network interfaces of VMs, for their private addresses.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use super::{Interface, Machine, Machines, shared_reads::Freshness};
use crate::arm::{ArmError, ErrorKind, ResourceId, ResourceType};

const LIST_MAX_AGE: Duration = Duration::from_secs(5 * 60);
/// Less than it takes a new VM to start a kubelet and fall silent.
const SEARCH_MAX_AGE: Duration = Duration::from_secs(60);

pub(super) type InterfacesByVm = HashMap<ResourceId, Vec<Interface>>;

impl Machines {
    /// A VM's primary interface, with the addresses of its other interfaces after its own if it lacks some
    /// that the caller `expects`.
    pub async fn primary_interface(
        &self,
        machine: &Machine,
        expects: &[IpAddr],
    ) -> Result<Interface, ArmError> {
        let missing =
            || ArmError::new(ErrorKind::Unavailable, format!("{} has no primary interface", machine.id));
        let id = machine.primary_interface.as_ref().ok_or_else(missing)?;
        let mut primary = Interface::read(&self.arm.get(id, &[]).await?.ok_or_else(missing)?)?;
        let is_settled = |primary: &Interface| machine.flags_primary_interface || primary.is_primary;
        if is_settled(&primary) && primary.has_all(expects) {
            return Ok(primary);
        }
        let mut other_addresses = Vec::new();
        for id in &machine.secondary_interfaces {
            let mut other = match self.arm.get(id, &[]).await {
                Ok(Some(resource)) => Interface::read(&resource)?,
                // It may lie in a group that the cluster has no role in.
                Err(error) if error.status != Some(403) => return Err(error),
                _ => continue,
            };
            if other.is_primary && !is_settled(&primary) {
                std::mem::swap(&mut primary, &mut other);
            }
            other_addresses.extend(other.addresses);
        }
        if !primary.has_all(expects) {
            primary.addresses.extend(other_addresses);
        }
        Ok(primary)
    }

    /// The addresses of a VM's primary interface, from a list that it shares with its neighbours.
    ///
    /// The list may be minutes old, so it is believed only if it holds all that the caller `expects`.
    pub async fn listed_addresses(&self, vm: &ResourceId, expects: &[IpAddr]) -> Option<Vec<IpAddr>> {
        if expects.is_empty() {
            return None;
        }
        let collection = if vm.is_top_level() {
            ResourceType::NetworkInterface.in_group(vm.subscription(), vm.resource_group())
        } else {
            vm.top().join("networkInterfaces")
        };
        let freshness = Freshness::within(LIST_MAX_AGE);
        let mut listed = self.list_interfaces(&collection, freshness).await.ok()?;
        if !listed.contains_key(vm) {
            // A new VM seldom comes alone, so one more list is cheaper than two reads for each.
            listed = self.list_interfaces(&collection, freshness.strict()).await.ok()?;
        }
        let mut primaries = listed.get(vm)?.iter().filter(|interface| interface.is_primary);
        let primary = primaries.next().filter(|_| primaries.next().is_none())?;
        primary.has_all(expects).then(|| primary.addresses.clone())
    }

    /// The VMs in these groups that have any of these private addresses, each with the address.
    pub async fn by_address(
        &self,
        addresses: &[IpAddr],
        groups: &[String],
    ) -> Result<Vec<(ResourceId, IpAddr)>, ArmError> {
        let is_missing =
            |error: &ArmError| matches!(error.kind, ErrorKind::NotFound | ErrorKind::ScopeNotFound);
        let (freshness, mut found) = (Freshness::within(SEARCH_MAX_AGE), Vec::new());
        for group in groups {
            let sets = match self.uniform_sets(group, freshness).await {
                Err(error) if is_missing(&error) => continue,
                sets => sets?,
            };
            let of_sets = sets.iter().map(|set| set.id.join("networkInterfaces"));
            let of_group = ResourceType::NetworkInterface.in_group(&self.config.subscription_id, group);
            for collection in of_sets.chain([of_group]) {
                let listed = match self.list_interfaces(&collection, freshness).await {
                    Err(error) if is_missing(&error) => continue,
                    listed => listed?,
                };
                for (vm, interfaces) in listed.iter() {
                    let mut held = interfaces.iter().flat_map(|interface| &interface.addresses);
                    found.extend(held.find(|held| addresses.contains(held)).map(|held| (vm.clone(), *held)));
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
                    && let Some(vm) = interface.vm.clone()
                {
                    by_vm.entry(vm).or_default().push(interface);
                }
            }
            Ok(by_vm)
        };
        self.interfaces.get(collection, freshness, list).await
    }
}
