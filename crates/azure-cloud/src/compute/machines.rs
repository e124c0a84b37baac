//! Reading VMs from ARM. "Not found" is always ARM's own answer to a read made for that question.

use std::{net::IpAddr, sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    ByName, Machine,
    by_name::Lists,
    instance_lists::InstanceLists,
    private_addresses::InterfacesByVm,
    shared_reads::{Freshness, SharedReads},
};
use crate::{
    arm::{ArmClient, ArmError, ErrorKind, ProvisioningState, ResourceId, ResourceType},
    config::{CloudConfig, VmType},
};

/// Long enough that a burst of new Nodes stays within the read quota of their scale set.
const SET_TAGS_MAX_AGE: Duration = Duration::from_secs(10);

pub struct Machines {
    pub(super) arm: ArmClient,
    pub(super) config: Arc<CloudConfig>,
    pub(super) lists: Lists,
    pub(super) instances: InstanceLists,
    pub(super) interfaces: SharedReads<InterfacesByVm>,
    set_tags: SharedReads<Value>,
}

impl Machines {
    pub fn new(arm: ArmClient, config: Arc<CloudConfig>) -> Self {
        Self {
            arm,
            config,
            lists: Lists::default(),
            instances: InstanceLists::new(),
            // Network's quota is large, so only the number of lists is limited, and not their length.
            interfaces: SharedReads::rate_limited(|_| 1),
            set_tags: SharedReads::default(),
        }
    }

    /// Reads one VM with its instance view. `None` if it is gone.
    pub async fn by_id(&self, vm: &ResourceId) -> Result<Option<Machine>, ArmError> {
        let found = match self.arm.get(vm, &[("$expand", "instanceView")]).await {
            Ok(found) => {
                self.instances.forget_miss(vm);
                found.as_ref().map(Machine::read).transpose()?
            }
            Err(error) if error.may_be_gone_instance() && !vm.is_top_level() => {
                let listed = self.instances.since_miss(&self.arm, vm).await?;
                listed.iter().find(|instance| instance.id == *vm).cloned()
            }
            Err(error) if error.kind == ErrorKind::ScopeNotFound && self.group_was_deleted(vm).await => None,
            Err(error) => return Err(error),
        };
        Ok(found.filter(|vm| !self.is_gone(vm)))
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
        Ok(match self.by_name(node, home, &[]).await? {
            ByName::Found(machine, _) => Some(*machine),
            ByName::Ambiguous(_) | ByName::NotFound => None,
        })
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
