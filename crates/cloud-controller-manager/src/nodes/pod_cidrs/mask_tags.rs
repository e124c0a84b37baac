//! The block sizes that the cloud allocator reads from a VM's scale set or availability set.

use azure_cloud::arm::{ArmError, ErrorKind};

use super::settings::Masks;
use crate::{
    cluster::NodeInfo,
    nodes::{provider_id::vm_id, vm_lookup::VmLookup},
};

/// A pod CIDR cannot be changed later, so a transient error is returned for a retry. A permanent one gives
/// the default masks.
pub async fn masks_for(lookup: &VmLookup<'_>, node: &NodeInfo) -> Result<Masks, ArmError> {
    match read(lookup, node).await {
        Err(error)
            if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Refused)
                || error.status == Some(403) =>
        {
            tracing::warn!(node = node.name, %error, "cannot read the tags of the VM's set; using the default masks");
            Ok(Masks::DEFAULT)
        }
        outcome => outcome,
    }
}

async fn read(lookup: &VmLookup<'_>, node: &NodeInfo) -> Result<Masks, ArmError> {
    let vm_set = match vm_id(node) {
        _ if node.is_unmanaged() => None,
        Some(instance) if !instance.is_top_level() => Some(instance.top()),
        _ => lookup.require_vm_of(node).await?.vm_set,
    };
    let Some(vm_set) = vm_set else { return Ok(Masks::DEFAULT) };
    let ipv4 = lookup.vms.tag_of_set(&vm_set, "kubernetesNodeCIDRMaskIPV4").await?;
    let ipv6 = lookup.vms.tag_of_set(&vm_set, "kubernetesNodeCIDRMaskIPV6").await?;
    Ok(Masks { ipv4: mask_or(ipv4, Masks::DEFAULT.ipv4), ipv6: mask_or(ipv6, Masks::DEFAULT.ipv6) })
}

fn mask_or(tag: Option<String>, default: u8) -> u8 {
    tag.and_then(|tag| tag.parse().ok()).filter(|mask| *mask != 0).unwrap_or(default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_that_is_no_mask_gives_the_default() {
        let masks = [Some("26"), Some("large"), Some("0"), Some(""), None]
            .map(|tag| mask_or(tag.map(Into::into), 24));
        assert_eq!(masks, [26, 24, 24, 24, 24]);
    }
}
