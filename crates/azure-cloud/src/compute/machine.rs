//! What the provider needs to know of a VM, whatever its kind.

use serde::Deserialize;

use crate::arm::{ArmError, ProvisioningState, Reference, Resource, ResourceId, null_as_default};

/// A plain VM, a VM of a flexible scale set, or an instance of a uniform one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub id: ResourceId,
    /// The host name, in lower case. Empty for a VM made from an existing disk.
    pub computer_name: String,
    /// Its scale set or availability set.
    pub vm_set: Option<ResourceId>,
    pub primary_interface: Option<ResourceId>,
    pub state: ProvisioningState,
    /// Such as `running` or `deallocated`. Only a read with the instance view has it.
    pub power: Option<String>,
    pub location: String,
    pub size: String,
    pub zone: Option<String>,
    /// Only a read with the instance view has it.
    pub fault_domain: Option<i64>,
}

impl Machine {
    pub fn read(resource: &Resource) -> Result<Self, ArmError> {
        let Body { location, zones, sku, properties } = resource.view()?;
        let view = properties.instance_view;
        let interfaces = properties.network_profile.network_interfaces;
        let primary = match interfaces.as_slice() {
            [only] => Some(only),
            several => several.iter().find(|interface| interface.properties.primary),
        };
        let set = properties.virtual_machine_scale_set.or(properties.availability_set);
        Ok(Self {
            id: resource.id.clone(),
            computer_name: properties.os_profile.computer_name.to_lowercase(),
            vm_set: if resource.id.is_top_level() { set.map(|set| set.id) } else { Some(resource.id.top()) },
            primary_interface: primary.map(|interface| interface.id.clone()),
            state: resource.state,
            power: view
                .statuses
                .iter()
                .find_map(|status| status.code.to_lowercase().strip_prefix("powerstate/").map(str::to_owned)),
            location,
            size: if sku.name.is_empty() { properties.hardware_profile.vm_size } else { sku.name },
            zone: zones.into_iter().next(),
            fault_domain: view.platform_fault_domain,
        })
    }

    /// Whether it is off and at rest. While an operation runs it may be on its way back up.
    pub fn is_shut_down(&self) -> bool {
        self.state == ProvisioningState::Succeeded
            && matches!(self.power.as_deref(), Some("stopped" | "deallocated" | "deallocating"))
    }
}

/// Declares views in which every field may be missing or `null`.
macro_rules! lenient {
    ($(struct $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct $name {
            $(#[serde(deserialize_with = "null_as_default")] $field: $type),*
        }
    )*};
}

lenient! {
    struct Body { location: String, zones: Vec<String>, sku: Sku, properties: Properties }
    struct Sku { name: String }
    struct Properties {
        hardware_profile: HardwareProfile,
        os_profile: OsProfile,
        network_profile: NetworkProfile,
        instance_view: InstanceView,
        virtual_machine_scale_set: Option<Reference>,
        availability_set: Option<Reference>,
    }
    struct HardwareProfile { vm_size: String }
    struct OsProfile { computer_name: String }
    struct NetworkProfile { network_interfaces: Vec<InterfaceReference> }
    struct InterfaceReference { id: ResourceId, properties: Primacy }
    struct Primacy { primary: bool }
    struct InstanceView { platform_fault_domain: Option<i64>, statuses: Vec<Status> }
    struct Status { code: String }
}
