//! Reads one VM from ARM. A VM counts as gone only by a read made for that question, never by a cached list.

use std::{net::IpAddr, sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    Vm,
    instance_lists::InstanceLists,
    interface::InterfacesByVm,
    read_cache::{Freshness, ReadCache},
    vm_lists::VmLists,
};
use crate::{
    arm::{ArmClient, ArmError, ErrorKind, ProvisioningState, ResourceId, ResourceType},
    config::{CloudConfig, VmType},
};

/// Long enough that a burst of new Nodes stays within the read quota of their scale set.
const SET_TAGS_MAX_AGE: Duration = Duration::from_secs(10);

/// Looks VMs up in ARM. `by_name.rs` and `private_addresses.rs` add more lookups to it.
pub struct VmClient {
    pub(super) arm: ArmClient,
    pub(super) config: Arc<CloudConfig>,
    pub(super) lists: VmLists,
    pub(super) instances: InstanceLists,
    pub(super) interfaces: ReadCache<InterfacesByVm>,
    set_tags: ReadCache<Value>,
}

impl VmClient {
    pub fn new(arm: ArmClient, config: Arc<CloudConfig>) -> Self {
        Self {
            lists: VmLists::new(arm.clone(), config.subscription_id.clone()),
            arm,
            config,
            instances: InstanceLists::new(),
            // Network's quota is large, so only the number of lists is limited, and not their length.
            interfaces: ReadCache::rate_limited(|_| 1),
            set_tags: ReadCache::default(),
        }
    }

    /// Reads one VM with its instance view. `None` if it is gone.
    pub async fn by_id(&self, vm: &ResourceId) -> Result<Option<Vm>, ArmError> {
        let found = match self.arm.get(vm, &[("$expand", "instanceView")]).await {
            Ok(found) => {
                self.instances.forget_miss(vm);
                found.as_ref().map(Vm::read).transpose()?
            }
            Err(error) if error.may_be_gone_instance() && !vm.is_top_level() => {
                let listed = self.instances.since_miss(&self.arm, vm).await?;
                listed.iter().find(|instance| instance.id == *vm).cloned()
            }
            Err(error)
                if error.kind == ErrorKind::ScopeNotFound && self.resource_group_was_deleted(vm).await =>
            {
                None
            }
            Err(error) => return Err(error),
        };
        Ok(found.filter(|vm| !self.is_gone(vm)))
    }

    /// A VM that is being deleted counts as gone. As upstream does, we wait for a flexible one to vanish.
    fn is_gone(&self, vm: &Vm) -> bool {
        let is_flexible = self.config.vm_type != VmType::Standard
            && vm.id.is_top_level()
            && vm.vm_set.as_ref().is_some_and(|set| set.resource_type() == Some(ResourceType::ScaleSet));
        vm.state == ProvisioningState::Deleting && !is_flexible
    }

    /// A missing resource group may be a fault in ARM or in the config. It is believed only when a second
    /// read agrees, and the cluster's own resource group can be read at the same time.
    async fn resource_group_was_deleted(&self, vm: &ResourceId) -> bool {
        let resource_group_id =
            |name| ResourceId::from(format!("/subscriptions/{}/resourceGroups/{name}", vm.subscription()));
        let (vm_group, cluster_group) =
            (resource_group_id(vm.resource_group()), resource_group_id(&self.config.resource_group));
        vm_group != cluster_group
            && self
                .arm
                .get_json(&vm_group, &[])
                .await
                .is_err_and(|error| error.has_code("ResourceGroupNotFound"))
            && self.arm.get_json(&cluster_group, &[]).await.is_ok()
    }

    /// The address of a public IP. A dynamic one has none while its VM is deallocated.
    pub(crate) async fn public_address(&self, public_ip: &ResourceId) -> Result<Option<IpAddr>, ArmError> {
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
