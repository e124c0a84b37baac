//! The block sizes that the cloud allocator reads from a VM's scale set or availability set.

use azure_cloud::arm::{ArmError, ErrorKind};

use super::Masks;
use crate::{
    cluster::NodeInfo,
    nodes::locate::{Locator, vm_id},
};

/// A pod CIDR cannot be changed, so a passing fault is waited out. A lasting one gives the defaults.
pub async fn from_tags(locator: &Locator<'_>, node: &NodeInfo) -> Result<Masks, ArmError> {
    match read(locator, node).await {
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

async fn read(locator: &Locator<'_>, node: &NodeInfo) -> Result<Masks, ArmError> {
    let set = match vm_id(node) {
        _ if node.is_unmanaged() => None,
        Some(instance) if !instance.is_top_level() => Some(instance.top()),
        _ => locator.required_machine_of(node).await?.vm_set,
    };
    let Some(set) = set else { return Ok(Masks::DEFAULT) };
    let ipv4 = locator.machines.tag_of_set(&set, "kubernetesNodeCIDRMaskIPV4").await?;
    let ipv6 = locator.machines.tag_of_set(&set, "kubernetesNodeCIDRMaskIPV6").await?;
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
