//! What the provider needs to know of a VM, whatever its kind.

use super::NameMatch;
use crate::{
    arm::{ArmError, ProvisioningState, Reference, Resource, ResourceId},
    lenient_json::lenient_structs,
};

/// A plain VM, a VM of a flexible scale set, or an instance of a uniform one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vm {
    pub id: ResourceId,
    /// The host name, in lower case. Empty for a VM made from an existing disk.
    pub computer_name: String,
    /// Its scale set or availability set.
    pub vm_set: Option<ResourceId>,
    /// The interface that it flags as primary, or else its first.
    pub primary_interface: Option<ResourceId>,
    /// Whether the VM itself flags `primary_interface` as primary.
    pub flags_primary_interface: bool,
    pub secondary_interfaces: Vec<ResourceId>,
    pub state: ProvisioningState,
    /// Such as `running` or `deallocated`. Only a read with the instance view has it.
    pub power: Option<String>,
    pub location: String,
    pub size: String,
    pub zone: Option<String>,
    /// Only a read with the instance view has it.
    pub fault_domain: Option<i64>,
}

impl Vm {
    pub fn read(resource: &Resource) -> Result<Self, ArmError> {
        let Body { location, zones, sku, properties } = resource.view()?;
        let view = properties.instance_view;
        // A uniform instance has the flag in its configuration, which is matched to the interface by name.
        let configurations = properties.network_profile_configuration.network_interface_configurations;
        let is_primary = |interface: &InterfaceReference| {
            interface.properties.primary
                || configurations.iter().any(|configuration| {
                    configuration.properties.primary
                        && configuration.name.eq_ignore_ascii_case(interface.id.name())
                })
        };
        let mut interfaces = properties.network_profile.network_interfaces;
        interfaces.sort_by_key(|interface| !is_primary(interface));
        let flags_primary_interface = interfaces.first().is_some_and(is_primary);
        let mut interfaces = interfaces.into_iter().map(|interface| interface.id);
        let set = properties.virtual_machine_scale_set.or(properties.availability_set);
        Ok(Self {
            id: resource.id.clone(),
            computer_name: properties.os_profile.computer_name.to_lowercase(),
            vm_set: if resource.id.is_top_level() { set.map(|set| set.id) } else { Some(resource.id.top()) },
            primary_interface: interfaces.next(),
            flags_primary_interface,
            secondary_interfaces: interfaces.collect(),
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

    pub(super) fn host_name(&self) -> &str {
        if self.computer_name.is_empty() { self.id.name() } else { &self.computer_name }
    }

    /// How well a Node's name fits its host name or, unless it is a uniform instance, its resource name.
    pub fn name_match(&self, node: &str) -> Option<NameMatch> {
        let resource_name = self.id.is_top_level().then(|| self.id.name());
        [&*self.computer_name]
            .into_iter()
            .chain(resource_name)
            .filter_map(|name| NameMatch::of(node, name))
            .max()
    }

    pub fn is_running(&self) -> bool {
        self.power.as_deref() == Some("running")
    }

    /// Whether it is off, with no operation running. An operation might be starting it again.
    pub fn is_shut_down(&self) -> bool {
        self.state == ProvisioningState::Succeeded
            && matches!(self.power.as_deref(), Some("stopped" | "deallocated" | "deallocating"))
    }
}

lenient_structs! {
    struct Body { location: String, zones: Vec<String>, sku: Sku, properties: Properties }
    struct Sku { name: String }
    struct Properties {
        hardware_profile: HardwareProfile,
        os_profile: OsProfile,
        network_profile: NetworkProfile,
        network_profile_configuration: NetworkConfiguration,
        instance_view: InstanceView,
        virtual_machine_scale_set: Option<Reference>,
        availability_set: Option<Reference>,
    }
    struct HardwareProfile { vm_size: String }
    struct OsProfile { computer_name: String }
    struct NetworkProfile { network_interfaces: Vec<InterfaceReference> }
    struct InterfaceReference { id: ResourceId, properties: PrimaryFlag }
    struct NetworkConfiguration { network_interface_configurations: Vec<InterfaceConfiguration> }
    struct InterfaceConfiguration { name: String, properties: PrimaryFlag }
    struct PrimaryFlag { primary: bool }
    struct InstanceView { platform_fault_domain: Option<i64>, statuses: Vec<Status> }
    struct Status { code: String }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::arm::ResourceType;

    fn read_vm(id: &ResourceId, mut body: Value) -> Vm {
        body["id"] = id.as_str().into();
        Vm::read(&Resource::from_json(&body).unwrap()).unwrap()
    }

    #[test]
    fn only_a_vm_that_is_off_and_at_rest_is_shut_down() {
        for (state, status, shut_down) in [
            ("Succeeded", "PowerState/stopped", true),
            ("Succeeded", "powerstate/DEALLOCATED", true),
            ("Succeeded", "PowerState/deallocating", true),
            ("Succeeded", "PowerState/stopping", false),
            ("Succeeded", "PowerState/running", false),
            ("Succeeded", "ProvisioningState/succeeded", false),
            ("Updating", "PowerState/deallocated", false),
            ("Failed", "PowerState/stopped", false),
        ] {
            let properties =
                json!({"provisioningState": state, "instanceView": {"statuses": [{"code": status}]}});
            let vm =
                read_vm(&ResourceType::VirtualMachine.id("s", "g", "a"), json!({"properties": properties}));
            assert_eq!(vm.is_shut_down(), shut_down, "{state} {status}");
        }
    }

    #[test]
    fn an_instance_has_its_set_the_size_of_its_sku_and_its_primary_interface() {
        let set = ResourceType::ScaleSet.id("s", "g", "pool");
        let interfaces = json!([{"id": "/second"}, {"id": "/first", "properties": {"primary": true}}]);
        let body = json!({"sku": {"name": "Standard_B2s"}, "zones": null, "properties": {
            "osProfile": {"computerName": "Pool000007"}, "networkProfile": {"networkInterfaces": interfaces}}});
        let instance = read_vm(&set.child("virtualMachines", "7"), body);
        assert_eq!(["pool000007", "7"].map(|node| instance.name_match(node)), [Some(NameMatch::Exact), None]);
        assert_eq!((instance.vm_set, instance.size.as_str()), (Some(set), "Standard_B2s"));
        assert_eq!(instance.primary_interface, Some("/first".into()));
    }

    #[test]
    fn an_instance_may_flag_its_primary_interface_in_its_configuration_only() {
        let id = ResourceType::ScaleSet.id("s", "g", "pool").child("virtualMachines", "7");
        let [storage, main] = ["storage", "main"].map(|name| id.child("networkInterfaces", name));
        let configurations = json!([{"name": "storage"}, {"name": "Main", "properties": {"primary": true}}]);
        let instance = read_vm(
            &id,
            json!({"properties": {
            "networkProfile": {"networkInterfaces": [{"id": storage}, {"id": main}]},
            "networkProfileConfiguration": {"networkInterfaceConfigurations": configurations}}}),
        );
        assert_eq!((instance.primary_interface, instance.secondary_interfaces), (Some(main), vec![storage]));
    }

    #[test]
    fn a_vm_made_from_a_disk_goes_by_its_own_name() {
        let vm = read_vm(&ResourceType::VirtualMachine.id("s", "g", "Restored"), json!({}));
        assert_eq!(vm.host_name(), "Restored");
    }
}
