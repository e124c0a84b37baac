//! A set of Azure resources by ID, and lookups in it.

use std::collections::BTreeMap;

use azure_cloud::arm::{Resource, ResourceId, ResourceType};

pub type Resources = BTreeMap<ResourceId, Resource>;

pub fn of_type(all: &Resources, wanted: ResourceType) -> impl Iterator<Item = Resource> {
    all.values().filter(move |resource| resource.id.resource_type() == Some(wanted)).cloned()
}

/// The interface or instance that an IP configuration belongs to.
pub fn member_of(configuration: &ResourceId) -> ResourceId {
    let interface = configuration.parent();
    if interface.is_top_level() { interface } else { interface.parent() }
}
