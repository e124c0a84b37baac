//! Recognises the instances of uniform scale sets, which have quotas and errors of their own.

use azure_cloud::arm::{ArmError, ResourceId, ResourceType};

/// Whether it names one VM of a uniform scale set.
pub fn is_instance(id: &ResourceId) -> bool {
    id.resource_type() == Some(ResourceType::ScaleSet) && id.segments().count() == 10
}

/// An instance that is gone can answer 400. That is no proof, so it only keeps the instance out of pools.
pub fn is_gone_instance(id: &ResourceId, error: &ArmError) -> bool {
    is_instance(id) && error.may_be_gone_instance()
}

pub fn is_instance_list(id: &ResourceId) -> bool {
    id.resource_type() == Some(ResourceType::ScaleSet) && id.segments().count() == 9
}
