//! Cached lists of the VMs and the uniform scale sets in a resource group.

use std::sync::Arc;

use super::{
    Vm,
    read_cache::{Freshness, ReadCache},
};
use crate::{
    arm::{ArmClient, ArmError, ResourceId, ResourceType},
    lenient_json::lenient_structs,
};

pub(super) struct UniformSet {
    pub id: ResourceId,
    pub computer_name_prefix: String,
}

pub(super) struct VmLists {
    arm: ArmClient,
    subscription: String,
    vms: ReadCache<Vec<Vm>>,
    uniform_sets: ReadCache<Vec<UniformSet>>,
}

impl VmLists {
    pub fn new(arm: ArmClient, subscription: String) -> Self {
        Self { arm, subscription, vms: ReadCache::default(), uniform_sets: ReadCache::default() }
    }

    /// Plain VMs and those of flexible scale sets.
    pub async fn vms(&self, resource_group: &str, freshness: Freshness) -> Result<Arc<Vec<Vm>>, ArmError> {
        let collection = ResourceType::VirtualMachine.in_resource_group(&self.subscription, resource_group);
        let list = async { self.arm.list(&collection, &[]).await?.iter().map(Vm::read).collect() };
        self.vms.get(&collection, freshness, list).await
    }

    pub async fn uniform_sets(
        &self,
        resource_group: &str,
        freshness: Freshness,
    ) -> Result<Arc<Vec<UniformSet>>, ArmError> {
        let collection = ResourceType::ScaleSet.in_resource_group(&self.subscription, resource_group);
        self.uniform_sets.get(&collection, freshness, self.list_uniform_sets(&collection)).await
    }

    async fn list_uniform_sets(&self, collection: &ResourceId) -> Result<Vec<UniformSet>, ArmError> {
        let mut sets = Vec::new();
        for resource in self.arm.list(collection, &[]).await? {
            let set = resource.view::<Set>()?.properties;
            if !set.orchestration_mode.eq_ignore_ascii_case("Flexible") {
                let prefix = set.virtual_machine_profile.os_profile.computer_name_prefix;
                sets.push(UniformSet {
                    computer_name_prefix: prefix.unwrap_or_else(|| resource.id.name().to_owned()),
                    id: resource.id,
                });
            }
        }
        Ok(sets)
    }
}

lenient_structs! {
    struct Set { properties: SetProperties }
    struct SetProperties { orchestration_mode: String, virtual_machine_profile: Profile }
    struct Profile { os_profile: OsProfile }
    struct OsProfile { computer_name_prefix: Option<String> }
}
