//! `spec.providerID`: `azure://` and the VM's resource id.

use crate::arm::{ResourceId, ResourceType};

/// A flexible VM is named `<set>_` and this many hexadecimal digits, which may all be decimal ones.
const FLEXIBLE_SUFFIX_LENGTH: usize = 8;

/// The provider ID of a VM. ARM varies the case of the resource group, so it is always lowered.
pub fn provider_id_of(vm: &ResourceId) -> String {
    let spell = |(index, segment): (usize, &str)| match index {
        2 => "resourceGroups".to_owned(),
        3 => segment.to_lowercase(),
        _ => segment.to_owned(),
    };
    format!("azure:///{}", vm.segments().enumerate().map(spell).collect::<Vec<_>>().join("/"))
}

/// The VM that a provider ID names, in any spelling. `None` if it names none, as `k3s://NAME` does.
pub fn vm_of_provider_id(provider_id: &str) -> Option<ResourceId> {
    let segments: Vec<_> = provider_id.trim().split('/').filter(|segment| !segment.is_empty()).collect();
    let is = |segment: &str, word: &str| segment.eq_ignore_ascii_case(word);
    let start = segments.iter().position(|segment| is(segment, "subscriptions"))?;
    let [_, subscription, groups, resource_group, providers, compute, rest @ ..] = &segments[start..] else {
        return None;
    };
    if !(is(groups, "resourceGroups") && is(providers, "providers") && is(compute, "Microsoft.Compute")) {
        return None;
    }
    let plain = |name| ResourceType::VirtualMachine.id(subscription, resource_group, name);
    match *rest {
        [vms, name] if is(vms, "virtualMachines") => Some(plain(name)),
        [sets, set, vms, name] if is(sets, "virtualMachineScaleSets") && is(vms, "virtualMachines") => {
            Some(match instance_id(set, name) {
                Some(id) => {
                    ResourceType::ScaleSet.id(subscription, resource_group, set).child("virtualMachines", id)
                }
                // A flexible scale set lists its VMs under itself, but they are resources of their own.
                None => plain(name),
            })
        }
        _ => None,
    }
}

/// Whether a provider ID spells its VM's resource id as this provider does.
///
/// A Node with any other ID was registered by someone else, and is not ours to delete or taint.
pub fn is_canonical_provider_id(provider_id: &str) -> bool {
    let Some(vm) = vm_of_provider_id(provider_id) else { return false };
    let name = provider_id.strip_prefix(&format!("azure://{}/", vm.collection()));
    name.is_some_and(|name| !name.contains('/') && name.trim() == name)
}

/// The id of a uniform instance, from that id or from the instance's name, `<set>_<id>`.
fn instance_id<'a>(set: &str, name: &'a str) -> Option<&'a str> {
    let id = match name.rsplit_once('_') {
        Some((prefix, id)) if prefix.eq_ignore_ascii_case(set) && id.len() != FLEXIBLE_SUFFIX_LENGTH => id,
        _ => name,
    };
    (!id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit())).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMPUTE: &str = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute";

    fn vm(rest: &str) -> Option<String> {
        let id = vm_of_provider_id(&format!("azure://{COMPUTE}/{rest}"))?;
        Some(id.short().to_owned())
    }

    #[test]
    fn only_the_resource_group_is_lowered() {
        let id = ResourceType::VirtualMachine.id("S", "Prod", "Prod-1");
        assert_eq!(
            provider_id_of(&id),
            "azure:///subscriptions/S/resourceGroups/prod/providers/Microsoft.Compute/virtualMachines/Prod-1"
        );
        assert_eq!(vm_of_provider_id(&provider_id_of(&id)), Some(id));
    }

    #[test]
    fn an_instance_may_be_spelled_by_id_or_by_name() {
        let instance = Some("virtualMachineScaleSets/a_b/virtualMachines/12".to_owned());
        assert_eq!(vm("virtualMachineScaleSets/a_b/virtualMachines/12"), instance);
        assert_eq!(vm("virtualMachineScaleSets/a_b/virtualMachines/A_B_12"), instance);
    }

    #[test]
    fn a_flexible_vm_under_its_scale_set_is_the_vm_of_that_name() {
        for name in ["a_1f2e3d4c", "a_12345678", "added-by-hand"] {
            let rest = format!("virtualMachineScaleSets/a/virtualMachines/{name}");
            assert_eq!(vm(&rest), Some(format!("virtualMachines/{name}")));
            assert!(!is_canonical_provider_id(&format!("azure://{COMPUTE}/{rest}")), "{name}");
        }
    }

    #[test]
    fn every_spelling_names_the_vm_but_only_one_is_canonical() {
        for rest in ["virtualMachines/a", "virtualMachineScaleSets/a/virtualMachines/a_1"] {
            let path = format!("{COMPUTE}/{rest}");
            let canonical = format!("azure://{path}");
            assert!(is_canonical_provider_id(&canonical));
            for other in [
                canonical.to_lowercase(),
                canonical.to_uppercase(),
                format!("AZURE://{path}"),
                format!("azure:/{path}"),
                format!("azure:///{path}"),
                format!("{canonical}/"),
                format!("{canonical}\n"),
                path,
            ] {
                assert_eq!(vm_of_provider_id(&other), vm_of_provider_id(&canonical), "{other}");
                assert!(!is_canonical_provider_id(&other), "{other}");
            }
        }
    }

    #[test]
    fn other_shapes_name_no_vm() {
        for rest in [
            "virtualMachines",
            "virtualMachines/",
            "virtualMachines/a/extensions/b",
            "disks/a",
            "virtualMachineScaleSets/a",
        ] {
            assert_eq!(vm(rest), None, "{rest}");
        }
        for other in ["kind://docker/kind/worker", "k3s://a", "azure://a"] {
            assert_eq!((vm_of_provider_id(other), is_canonical_provider_id(other)), (None, false), "{other}");
        }
    }
}
