//! Finding the VM of a Node that has no provider ID yet.
//!
//! Lists only suggest where to look: a VM that is found was read just now, and one that is not
//! found is missing from lists that were read after the question came up.

use std::time::Duration;

use super::{
    Machine, Machines, lenient,
    shared_reads::{Freshness, SharedReads},
};
use crate::{
    arm::{ArmError, ErrorKind, ResourceId, ResourceType},
    config::VmType,
};

/// An instance's computer name is its set's prefix, then its id in this many digits of base 36.
const SUFFIX_LENGTH: usize = 6;

#[derive(Default)]
pub(super) struct Lists {
    machines: SharedReads<Vec<Machine>>,
    uniform_sets: SharedReads<Vec<UniformSet>>,
}

struct UniformSet {
    id: ResourceId,
    prefix: String,
}

#[derive(Clone, Copy)]
enum Search {
    VmName,
    /// Plain VMs and those of flexible scale sets are all in their group's list.
    ComputerName,
    UniformInstance,
}

impl Machines {
    /// Looks in the Node's `home` group, then in the cluster's `other_groups`.
    ///
    /// `vmType` only orders the search, so that a wrong one cannot make a VM look deleted.
    pub async fn by_name(
        &self,
        node: &str,
        home: &str,
        other_groups: &[String],
    ) -> Result<Option<Machine>, ArmError> {
        use Search::*;
        let searches = match self.config.vm_type {
            VmType::Standard => [VmName, ComputerName, UniformInstance],
            VmType::VmssFlex => [ComputerName, UniformInstance, VmName],
            VmType::Vmss => [UniformInstance, ComputerName, VmName],
        };
        let groups: Vec<_> = std::iter::once(home).chain(other_groups.iter().map(String::as_str)).collect();
        let any_age = Freshness::within(Duration::MAX);
        let mut failure = None;
        for search in searches {
            for (freshness, decides) in [(any_age, false), (any_age.strict(), true)] {
                for group in &groups {
                    let outcome = match search {
                        VmName if decides && *group == home => {
                            self.by_id(&ResourceType::VirtualMachine.id(
                                &self.config.subscription_id,
                                home,
                                node,
                            ))
                            .await
                        }
                        VmName => continue,
                        ComputerName => {
                            let vms =
                                ResourceType::VirtualMachine.in_group(&self.config.subscription_id, group);
                            self.among(&vms, node, freshness).await
                        }
                        UniformInstance => self.in_uniform_sets(group, node, freshness).await,
                    };
                    match outcome {
                        Ok(Some(machine)) => return Ok(Some(machine)),
                        // Some other Node names a group that is gone.
                        Err(error) if error.kind == ErrorKind::ScopeNotFound && *group != home => {}
                        Err(error) if decides => failure = failure.or(Some(error)),
                        _ => {}
                    }
                }
            }
        }
        failure.map_or(Ok(None), Err)
    }

    async fn among(
        &self,
        vms: &ResourceId,
        node: &str,
        freshness: Freshness,
    ) -> Result<Option<Machine>, ArmError> {
        let list = async { self.arm.list(vms, &[]).await?.iter().map(Machine::read).collect() };
        let listed = self.lists.machines.get(vms, freshness, list).await?;
        for candidate in listed.iter().filter(|machine| machine.is_named(node)) {
            if let Some(machine) = self.by_id(&candidate.id).await?.filter(|machine| machine.is_named(node)) {
                return Ok(Some(machine));
            }
        }
        Ok(None)
    }

    async fn in_uniform_sets(
        &self,
        group: &str,
        node: &str,
        freshness: Freshness,
    ) -> Result<Option<Machine>, ArmError> {
        let Some((prefix, number)) = split_instance_name(node) else { return Ok(None) };
        let collection = ResourceType::ScaleSet.in_group(&self.config.subscription_id, group);
        let sets =
            self.lists.uniform_sets.get(&collection, freshness, self.list_uniform_sets(&collection)).await?;
        for set in sets.iter().filter(|set| set.prefix.eq_ignore_ascii_case(prefix)) {
            // The name almost always spells the instance id, which saves listing a large set.
            let likely = self.by_id(&set.id.child("virtualMachines", &number.to_string())).await?;
            let found = match likely.filter(|machine| machine.is_named(node)) {
                None => self.among(&set.id.join("virtualMachines"), node, freshness).await,
                found => Ok(found),
            };
            match found {
                Ok(None) => {}
                Err(error) if error.kind == ErrorKind::NotFound => {}
                outcome => return outcome,
            }
        }
        Ok(None)
    }

    async fn list_uniform_sets(&self, collection: &ResourceId) -> Result<Vec<UniformSet>, ArmError> {
        let mut sets = Vec::new();
        for resource in self.arm.list(collection, &[]).await? {
            let set = resource.view::<Set>()?.properties;
            if !set.orchestration_mode.eq_ignore_ascii_case("Flexible") {
                let prefix = set.virtual_machine_profile.os_profile.computer_name_prefix;
                sets.push(UniformSet {
                    prefix: prefix.unwrap_or_else(|| resource.id.name().to_owned()),
                    id: resource.id,
                });
            }
        }
        Ok(sets)
    }
}

fn split_instance_name(node: &str) -> Option<(&str, u64)> {
    let (prefix, suffix) = node.split_at_checked(node.len().checked_sub(SUFFIX_LENGTH)?)?;
    Some((prefix, u64::from_str_radix(suffix, 36).ok()?))
}

lenient! {
    struct Set { properties: SetProperties }
    struct SetProperties { orchestration_mode: String, virtual_machine_profile: Profile }
    struct Profile { os_profile: OsProfile }
    struct OsProfile { computer_name_prefix: Option<String> }
}
