//! Reading VMs from ARM. "Not found" is always ARM's own answer to a read made for that question.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    Interface, Machine,
    by_name::Lists,
    shared_reads::{Freshness, SharedReads},
};
use crate::{
    arm::{ArmClient, ArmError, ErrorKind, ProvisioningState, ResourceId, ResourceType},
    config::{CloudConfig, VmType},
};

const INTERFACES_MAX_AGE: Duration = Duration::from_secs(5 * 60);
/// Long enough that a burst of new Nodes stays within the read quota of their scale set.
const SET_TAGS_MAX_AGE: Duration = Duration::from_secs(10);

pub struct Machines {
    pub(super) arm: ArmClient,
    pub(super) config: Arc<CloudConfig>,
    pub(super) lists: Lists,
    /// For each collection of interfaces, the addresses of each VM's primary one.
    interfaces: SharedReads<HashMap<ResourceId, Vec<IpAddr>>>,
    set_tags: SharedReads<Value>,
}

impl Machines {
    pub fn new(arm: ArmClient, config: Arc<CloudConfig>) -> Self {
        Self {
            arm,
            config,
            lists: Lists::default(),
            interfaces: SharedReads::default(),
            set_tags: SharedReads::default(),
        }
    }

    /// Reads one VM with its instance view. `None` if it is gone.
    pub async fn by_id(&self, vm: &ResourceId) -> Result<Option<Machine>, ArmError> {
        match self.arm.get(vm, &[("$expand", "instanceView")]).await {
            Ok(found) => Ok(found.as_ref().map(Machine::read).transpose()?.filter(|vm| !self.is_gone(vm))),
            Err(error) if error.kind == ErrorKind::ScopeNotFound && self.group_was_deleted(vm).await => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Reads the VM of a program's own Node. Its provider ID may be older than a move of the VM.
    pub async fn by_id_or_name(
        &self,
        vm: Option<&ResourceId>,
        node: &str,
        home: &str,
    ) -> Result<Option<Machine>, ArmError> {
        if let Some(vm) = vm
            && let Some(machine) = self.by_id(vm).await?
        {
            return Ok(Some(machine));
        }
        self.by_name(node, home, &[]).await
    }

    /// A VM that is being deleted counts as gone. As upstream does, we wait for a flexible one to vanish.
    fn is_gone(&self, vm: &Machine) -> bool {
        let is_flexible = self.config.vm_type != VmType::Standard
            && vm.id.is_top_level()
            && vm.vm_set.as_ref().is_some_and(|set| set.resource_type() == Some(ResourceType::ScaleSet));
        vm.state == ProvisioningState::Deleting && !is_flexible
    }

    /// A missing group may be a fault in ARM or in the config. It is believed only when a second
    /// read agrees, and the cluster's own group can be read at the same time.
    async fn group_was_deleted(&self, vm: &ResourceId) -> bool {
        let group =
            |name| ResourceId::from(format!("/subscriptions/{}/resourceGroups/{name}", vm.subscription()));
        let (its, ours) = (group(vm.resource_group()), group(&self.config.resource_group));
        its != ours
            && self.arm.get_json(&its, &[]).await.is_err_and(|error| error.has_code("ResourceGroupNotFound"))
            && self.arm.get_json(&ours, &[]).await.is_ok()
    }

    pub async fn primary_interface(&self, machine: &Machine) -> Result<Interface, ArmError> {
        let missing =
            || ArmError::new(ErrorKind::Unavailable, format!("{} has no primary interface", machine.id));
        let id = machine.primary_interface.as_ref().ok_or_else(missing)?;
        Interface::read(&self.arm.get(id, &[]).await?.ok_or_else(missing)?)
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
        let freshness = Freshness::within(INTERFACES_MAX_AGE);
        let mut listed =
            self.interfaces.get(&collection, freshness, self.list_interfaces(&collection)).await.ok()?;
        if !listed.contains_key(vm) {
            // A new VM seldom comes alone, so one more list is cheaper than two reads for each.
            listed = self
                .interfaces
                .get(&collection, freshness.strict(), self.list_interfaces(&collection))
                .await
                .ok()?;
        }
        listed.get(vm).filter(|addresses| expects.iter().all(|address| addresses.contains(address))).cloned()
    }

    async fn list_interfaces(
        &self,
        collection: &ResourceId,
    ) -> Result<HashMap<ResourceId, Vec<IpAddr>>, ArmError> {
        let listed = self.arm.list(collection, &[]).await?;
        let interfaces = listed.iter().filter_map(|resource| Interface::read(resource).ok());
        Ok(interfaces.filter_map(|interface| Some((interface.primary_of?, interface.addresses))).collect())
    }

    /// The address of a public IP. A dynamic one has none while its VM is deallocated.
    pub async fn public_address(&self, public_ip: &ResourceId) -> Result<Option<IpAddr>, ArmError> {
        let body = self.arm.get_json(public_ip, &[]).await?;
        Ok(body["properties"]["ipAddress"].as_str().and_then(|address| address.parse().ok()))
    }

    /// A tag of a scale set or availability set, by its exact key.
    pub async fn tag_of_set(&self, set: &ResourceId, key: &str) -> Result<Option<String>, ArmError> {
        let read = async { Ok(self.arm.get_json(set, &[]).await?["tags"].clone()) };
        let tags = self.set_tags.get(set, Freshness::within(SET_TAGS_MAX_AGE), read).await?;
        Ok(tags[key].as_str().map(str::to_owned))
    }
}
