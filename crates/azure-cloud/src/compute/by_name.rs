//! Finds the VM of a Node that has no provider ID, or one that names no VM.
//!
//! A cached list only suggests where to look. A VM that is found has just been read itself, and "not found"
//! rests on lists that were read after the lookup began.
//!
//! | Node | Host names of the VMs | Result |
//! |---|---|---|
//! | `web.east` | `web`, `web.east` | `web.east`, by an exact match |
//! | `web.east` | `web` | `web`, by a match without the suffix |
//! | `web.east` | `web` in two resource groups | Ambiguous |
//! | `web.east` | `web.west` | Not found |
//! | `web.east` | `web`, and another list failed | The error, unless it is a 403 |

use std::{collections::BTreeMap, time::Duration};

use super::{NameMatch, Vm, VmClient, read_cache::Freshness, short_name};
use crate::{
    arm::{ArmError, ErrorKind, ResourceId, ResourceType},
    config::VmType,
};

/// An instance's computer name is its set's prefix, then its id in this many digits of base 36.
const SUFFIX_LENGTH: usize = 6;
const MAX_VM_NAME_LENGTH: usize = 64;
/// Once a VM matches except for a DNS suffix, lists of this age are enough to rule out a second match.
const SECOND_MATCH_MAX_AGE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum NameLookup {
    Found(Box<Vm>, NameMatch),
    /// These VMs all match except for a DNS suffix.
    Ambiguous(Vec<ResourceId>),
    NotFound,
}

type Matches = Vec<(Vm, NameMatch)>;

#[derive(Clone, Copy)]
enum Search {
    VmName,
    /// Plain VMs and those of flexible scale sets are all in their resource group's list.
    ComputerName,
    UniformInstance,
}

impl VmClient {
    /// Reads the VM of a program's own Node. The name is tried too, because a provider ID goes stale when its
    /// VM is moved.
    pub async fn by_id_or_name(
        &self,
        vm_id: Option<&ResourceId>,
        node: &str,
        node_resource_group: &str,
    ) -> Result<Option<Vm>, ArmError> {
        if let Some(vm_id) = vm_id
            && let Some(vm) = self.by_id(vm_id).await?
        {
            return Ok(Some(vm));
        }
        Ok(match self.by_name(node, node_resource_group, &[]).await? {
            NameLookup::Found(vm, _) => Some(*vm),
            NameLookup::Ambiguous(_) | NameLookup::NotFound => None,
        })
    }

    /// Looks in the resource group of the Node, then in the cluster's other ones.
    ///
    /// `vmType` only orders the search, so that a wrong one cannot make a VM look deleted.
    pub async fn by_name(
        &self,
        node: &str,
        node_resource_group: &str,
        other_resource_groups: &[String],
    ) -> Result<NameLookup, ArmError> {
        use Search::*;
        let searches = match self.config.vm_type {
            VmType::Standard => [VmName, ComputerName, UniformInstance],
            VmType::VmssFlex => [ComputerName, UniformInstance, VmName],
            VmType::Vmss => [UniformInstance, ComputerName, VmName],
        };
        let resource_groups: Vec<_> = std::iter::once(node_resource_group)
            .chain(other_resource_groups.iter().map(String::as_str))
            .collect();
        let (any_age, recent) = (Freshness::within(Duration::MAX), Freshness::within(SECOND_MATCH_MAX_AGE));
        let (mut without_suffix, mut failures) = (BTreeMap::new(), Vec::new());
        // Each search runs twice: first on cached lists, which is cheap, then on lists fresh enough to
        // decide.
        for (search, is_decisive) in searches.into_iter().flat_map(|search| [(search, false), (search, true)])
        {
            let freshness = if !is_decisive {
                any_age
            } else if without_suffix.is_empty() {
                any_age.strict()
            } else {
                recent
            };
            for resource_group in &resource_groups {
                let outcome = match search {
                    VmName if is_decisive && *resource_group == node_resource_group => {
                        self.by_vm_name(resource_group, node).await
                    }
                    VmName => continue,
                    ComputerName => self.by_computer_name(resource_group, node, freshness).await,
                    UniformInstance => self.in_uniform_sets(resource_group, node, freshness).await,
                };
                match outcome {
                    Ok(matches) => {
                        for (vm, quality) in matches {
                            if quality == NameMatch::Exact {
                                return Ok(NameLookup::Found(vm.into(), quality));
                            }
                            without_suffix.insert(vm.id.clone(), vm);
                        }
                    }
                    // Another Node's label names a resource group that is gone.
                    Err(error)
                        if error.kind == ErrorKind::ScopeNotFound
                            && *resource_group != node_resource_group => {}
                    Err(error) if is_decisive => failures.push(error),
                    Err(_) => {}
                }
            }
        }
        without_exact_match(without_suffix, failures)
    }

    async fn by_vm_name(&self, resource_group: &str, node: &str) -> Result<Matches, ArmError> {
        let mut names = vec![(node, NameMatch::Exact), (short_name(node), NameMatch::WithoutSuffix)];
        names.dedup_by_key(|(name, _)| *name);
        for (name, quality) in names.into_iter().filter(|(name, _)| name.len() <= MAX_VM_NAME_LENGTH) {
            let id = ResourceType::VirtualMachine.id(&self.config.subscription_id, resource_group, name);
            if let Some(vm) = self.by_id(&id).await? {
                return Ok(vec![(vm, quality)]);
            }
        }
        Ok(Matches::new())
    }

    async fn by_computer_name(
        &self,
        resource_group: &str,
        node: &str,
        freshness: Freshness,
    ) -> Result<Matches, ArmError> {
        self.matches_in(&self.lists.vms(resource_group, freshness).await?, node).await
    }

    async fn matches_in(&self, listed: &[Vm], node: &str) -> Result<Matches, ArmError> {
        let mut matches = Matches::new();
        for candidate in listed.iter().filter(|vm| NameMatch::of(node, vm.host_name()).is_some()) {
            matches.extend(self.with_host_name(&candidate.id, node).await?);
        }
        Ok(matches)
    }

    async fn with_host_name(
        &self,
        vm_id: &ResourceId,
        node: &str,
    ) -> Result<Option<(Vm, NameMatch)>, ArmError> {
        let Some(vm) = self.by_id(vm_id).await? else { return Ok(None) };
        Ok(NameMatch::of(node, vm.host_name()).map(|quality| (vm, quality)))
    }

    async fn in_uniform_sets(
        &self,
        resource_group: &str,
        node: &str,
        freshness: Freshness,
    ) -> Result<Matches, ArmError> {
        let mut matches = Matches::new();
        let Some((prefix, number)) = split_instance_name(short_name(node)) else { return Ok(matches) };
        let sets = self.lists.uniform_sets(resource_group, freshness).await?;
        for set in sets.iter().filter(|set| set.computer_name_prefix.eq_ignore_ascii_case(prefix)) {
            let instance = |name: &str| set.id.child("virtualMachines", name);
            // The name almost always encodes the instance id, which saves listing a large set.
            match self.with_host_name(&instance(&number.to_string()), node).await? {
                Some(likely) => matches.push(likely),
                None => {
                    let listed = self.instances.since_miss(&self.arm, &instance(node)).await?;
                    matches.extend(self.matches_in(&listed, node).await?);
                }
            }
            if matches.iter().any(|(_, quality)| *quality == NameMatch::Exact) {
                break;
            }
        }
        Ok(matches)
    }
}

/// The result when no VM matches exactly. A failed list might have had a better match, or a second one.
fn without_exact_match(
    without_suffix: BTreeMap<ResourceId, Vm>,
    mut failures: Vec<ArmError>,
) -> Result<NameLookup, ArmError> {
    // A list that the cluster may not read is assumed to have no second match.
    failures.retain(|error| without_suffix.is_empty() || error.status != Some(403));
    if let Some(error) = failures.into_iter().next() {
        return Err(error);
    }
    if without_suffix.len() > 1 {
        return Ok(NameLookup::Ambiguous(without_suffix.into_keys().collect()));
    }
    let only = without_suffix.into_values().next();
    Ok(only.map_or(NameLookup::NotFound, |vm| NameLookup::Found(vm.into(), NameMatch::WithoutSuffix)))
}

/// The computer name prefix and the instance id that make up a uniform instance's host name.
pub fn split_instance_name(node: &str) -> Option<(&str, u64)> {
    let (prefix, suffix) = node.split_at_checked(node.len().checked_sub(SUFFIX_LENGTH)?)?;
    Some((prefix, u64::from_str_radix(suffix, 36).ok()?))
}
