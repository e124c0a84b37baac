//! Finding the VM of a Node that has no provider ID, or one that names no VM.
//!
//! Lists only suggest where to look: a VM that is found was read just now, and one that is not
//! found is missing from lists that were read after the question came up.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    Machine, Machines, NameMatch, lenient,
    shared_reads::{Freshness, SharedReads},
    short_name,
};
use crate::{
    arm::{ArmError, ErrorKind, ResourceId, ResourceType},
    config::VmType,
};

/// An instance's computer name is its set's prefix, then its id in this many digits of base 36.
const SUFFIX_LENGTH: usize = 6;
const MAX_VM_NAME_LENGTH: usize = 64;
/// Once a VM matches but for a DNS suffix, lists of this age will do to rule out a rival.
const RIVALS_MAX_AGE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum ByName {
    Found(Box<Machine>, NameMatch),
    /// These VMs all match but for a DNS suffix.
    Ambiguous(Vec<ResourceId>),
    NotFound,
}

type Matches = Vec<(Machine, NameMatch)>;

#[derive(Default)]
pub(super) struct Lists {
    machines: SharedReads<Vec<Machine>>,
    uniform_sets: SharedReads<Vec<UniformSet>>,
}

pub(super) struct UniformSet {
    pub id: ResourceId,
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
    pub async fn by_name(&self, node: &str, home: &str, other_groups: &[String]) -> Result<ByName, ArmError> {
        use Search::*;
        let searches = match self.config.vm_type {
            VmType::Standard => [VmName, ComputerName, UniformInstance],
            VmType::VmssFlex => [ComputerName, UniformInstance, VmName],
            VmType::Vmss => [UniformInstance, ComputerName, VmName],
        };
        let groups: Vec<_> = std::iter::once(home).chain(other_groups.iter().map(String::as_str)).collect();
        let (any_age, recent) = (Freshness::within(Duration::MAX), Freshness::within(RIVALS_MAX_AGE));
        let (mut without_suffix, mut failures) = (BTreeMap::new(), Vec::new());
        for (search, decides) in searches.into_iter().flat_map(|search| [(search, false), (search, true)]) {
            let freshness = match decides {
                false => any_age,
                true if without_suffix.is_empty() => any_age.strict(),
                true => recent,
            };
            for group in &groups {
                let outcome = match search {
                    VmName if decides && *group == home => self.by_vm_name(group, node).await,
                    VmName => continue,
                    ComputerName => self.by_computer_name(group, node, freshness).await,
                    UniformInstance => self.in_uniform_sets(group, node, freshness).await,
                };
                match outcome {
                    Ok(matches) => {
                        for (machine, quality) in matches {
                            if quality == NameMatch::Exact {
                                return Ok(ByName::Found(machine.into(), quality));
                            }
                            without_suffix.insert(machine.id.clone(), machine);
                        }
                    }
                    // Some other Node names a group that is gone.
                    Err(error) if error.kind == ErrorKind::ScopeNotFound && *group != home => {}
                    Err(error) => failures.extend(decides.then_some(error)),
                }
            }
        }
        // A kind of VM that the cluster may not read is no rival.
        failures.retain(|error| without_suffix.is_empty() || error.status != Some(403));
        if let Some(error) = failures.into_iter().next() {
            return Err(error);
        }
        if without_suffix.len() > 1 {
            return Ok(ByName::Ambiguous(without_suffix.into_keys().collect()));
        }
        let only = without_suffix.into_values().next();
        Ok(only.map_or(ByName::NotFound, |machine| ByName::Found(machine.into(), NameMatch::WithoutSuffix)))
    }

    async fn by_vm_name(&self, group: &str, node: &str) -> Result<Matches, ArmError> {
        let mut names = vec![(node, NameMatch::Exact), (short_name(node), NameMatch::WithoutSuffix)];
        names.dedup_by_key(|(name, _)| *name);
        for (name, quality) in names.into_iter().filter(|(name, _)| name.len() <= MAX_VM_NAME_LENGTH) {
            let id = ResourceType::VirtualMachine.id(&self.config.subscription_id, group, name);
            if let Some(machine) = self.by_id(&id).await? {
                return Ok(vec![(machine, quality)]);
            }
        }
        Ok(Matches::new())
    }

    async fn by_computer_name(
        &self,
        group: &str,
        node: &str,
        freshness: Freshness,
    ) -> Result<Matches, ArmError> {
        let vms = ResourceType::VirtualMachine.in_group(&self.config.subscription_id, group);
        let list = async { self.arm.list(&vms, &[]).await?.iter().map(Machine::read).collect() };
        self.among(&self.lists.machines.get(&vms, freshness, list).await?, node).await
    }

    async fn among(&self, listed: &[Machine], node: &str) -> Result<Matches, ArmError> {
        let mut matches = Matches::new();
        for candidate in listed.iter().filter(|machine| NameMatch::of(node, machine.host_name()).is_some()) {
            matches.extend(self.with_host_name(&candidate.id, node).await?);
        }
        Ok(matches)
    }

    async fn with_host_name(
        &self,
        vm: &ResourceId,
        node: &str,
    ) -> Result<Option<(Machine, NameMatch)>, ArmError> {
        let Some(machine) = self.by_id(vm).await? else { return Ok(None) };
        Ok(NameMatch::of(node, machine.host_name()).map(|quality| (machine, quality)))
    }

    async fn in_uniform_sets(
        &self,
        group: &str,
        node: &str,
        freshness: Freshness,
    ) -> Result<Matches, ArmError> {
        let mut matches = Matches::new();
        let Some((prefix, number)) = split_instance_name(short_name(node)) else { return Ok(matches) };
        let sets = self.uniform_sets(group, freshness).await?;
        for set in sets.iter().filter(|set| set.prefix.eq_ignore_ascii_case(prefix)) {
            let instance = |name: &str| set.id.child("virtualMachines", name);
            // The name almost always spells the instance id, which saves listing a large set.
            match self.with_host_name(&instance(&number.to_string()), node).await? {
                Some(likely) => matches.push(likely),
                None => {
                    let listed = self.instances.since_miss(&self.arm, &instance(node)).await?;
                    matches.extend(self.among(&listed, node).await?);
                }
            }
            if matches.iter().any(|(_, quality)| *quality == NameMatch::Exact) {
                break;
            }
        }
        Ok(matches)
    }

    pub(super) async fn uniform_sets(
        &self,
        group: &str,
        freshness: Freshness,
    ) -> Result<Arc<Vec<UniformSet>>, ArmError> {
        let collection = ResourceType::ScaleSet.in_group(&self.config.subscription_id, group);
        self.lists.uniform_sets.get(&collection, freshness, self.list_uniform_sets(&collection)).await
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

/// The computer name prefix and the instance id that a uniform instance's host name spells.
pub fn split_instance_name(node: &str) -> Option<(&str, u64)> {
    let (prefix, suffix) = node.split_at_checked(node.len().checked_sub(SUFFIX_LENGTH)?)?;
    Some((prefix, u64::from_str_radix(suffix, 36).ok()?))
}

lenient! {
    struct Set { properties: SetProperties }
    struct SetProperties { orchestration_mode: String, virtual_machine_profile: Profile }
    struct Profile { os_profile: OsProfile }
    struct OsProfile { computer_name_prefix: Option<String> }
}
