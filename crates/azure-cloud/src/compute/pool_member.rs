//! Reads and edits the backend pools of the three things that can join one: a network interface, a scale
//! set's model, and an instance of a uniform scale set.

use std::fmt;

use azure_mgmt_compute::models::{self, virtual_machine_scale_set_network_profile::NetworkApiVersion};
use serde_json::{Value, json};

use super::ip_configuration::{self, IpConfiguration, POOLS};
use crate::{
    arm::{ArmError, Resource, ResourceId},
    family::Family,
    network::json,
};

const MODEL_PROFILE: &str = "/properties/virtualMachineProfile/networkProfile";
const INSTANCE_PROFILE: &str = "/properties/networkProfileConfiguration";

#[derive(Clone, Debug)]
pub struct PoolMember {
    pub resource: Resource,
    pub kind: MemberKind,
    configurations: Vec<IpConfiguration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemberKind {
    Interface,
    Model(ScaleSet),
    Instance,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScaleSet {
    pub flexible: bool,
    /// Lower case. Its instances' computer names start with it.
    pub computer_name_prefix: String,
    /// AKS asks for its instances to be updated in batches.
    pub coordinated: bool,
    /// A Windows Server 2019 image, whose model cannot join an IPv6 pool.
    pub lacks_ipv6_pools: bool,
}

/// The pools that a member joins and leaves in one write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MembershipEdit {
    pub join: Vec<(Family, ResourceId)>,
    pub leave: Vec<ResourceId>,
}

impl PoolMember {
    pub fn read_interface(resource: Resource) -> Self {
        let configurations = ip_configuration::of_interface(&resource.body());
        Self { resource, kind: MemberKind::Interface, configurations }
    }

    pub fn read_scale_set(resource: Resource) -> Result<Self, ArmError> {
        let body = resource.body();
        let profile = &body["properties"]["virtualMachineProfile"];
        let image = json::text(&profile["storageProfile"]["imageReference"]["id"]).to_lowercase();
        let prefix = profile["osProfile"]["computerNamePrefix"].as_str().unwrap_or(resource.id.name());
        let kind = MemberKind::Model(ScaleSet {
            flexible: json::is(&body["properties"]["orchestrationMode"], "Flexible"),
            computer_name_prefix: prefix.to_lowercase(),
            coordinated: json::tags(&body).get("aks-managed-coordination").is_some(),
            lacks_ipv6_pools: image.contains("windows-2019-containerd") && image.contains("/17763"),
        });
        Ok(Self {
            configurations: ip_configuration::of_network_profile(&resource, &body, MODEL_PROFILE)?,
            resource,
            kind,
        })
    }

    pub fn read_instance(resource: Resource) -> Result<Self, ArmError> {
        let configurations =
            ip_configuration::of_network_profile(&resource, &resource.body(), INSTANCE_PROFILE)?;
        Ok(Self { resource, kind: MemberKind::Instance, configurations })
    }

    /// The interface, or the instance, that one of a pool's IP configurations belongs to.
    pub fn owner_of(configuration: &ResourceId) -> ResourceId {
        let interface = configuration.parent();
        if interface.is_top_level() { interface } else { interface.parent() }
    }

    pub fn id(&self) -> &ResourceId {
        &self.resource.id
    }

    pub fn scale_set(&self) -> Option<&ScaleSet> {
        match &self.kind {
            MemberKind::Model(scale_set) => Some(scale_set),
            _ => None,
        }
    }

    pub fn is_in(&self, pool: &ResourceId) -> bool {
        self.configurations.iter().any(|configuration| configuration.pools.contains(pool))
    }

    /// The pools of the IP configuration that would join a pool of this family, if it has one.
    pub fn pools_of(&self, family: Family) -> Option<&[ResourceId]> {
        self.joining_configuration(family).map(|configuration| configuration.pools.as_slice())
    }

    /// The pools of those IP configurations, for both families.
    pub fn pools(&self) -> impl Iterator<Item = &ResourceId> {
        Family::BOTH.into_iter().filter_map(|family| self.pools_of(family)).flatten()
    }

    fn joining_configuration(&self, family: Family) -> Option<&IpConfiguration> {
        let of_family =
            self.configurations.iter().filter(|candidate| candidate.eligible && candidate.family == family);
        // The node's own address is the primary one. The others may be pods', and are listed in any order.
        of_family.min_by_key(|configuration| !configuration.primary)
    }

    /// Scale sets and instances send only their network settings: an echoed `sku` would undo an autoscaler.
    pub fn body_with(&self, edit: &MembershipEdit) -> Value {
        let mut body = self.resource.body();
        for configuration in &self.configurations {
            let is_chosen = |family| {
                self.joining_configuration(family)
                    .is_some_and(|joining| joining.pointer == configuration.pointer)
            };
            let joined: Vec<_> = edit
                .join
                .iter()
                .filter(|(family, pool)| is_chosen(*family) && !configuration.pools.contains(pool))
                .collect();
            let leaves = configuration.pools.iter().any(|pool| edit.leave.contains(pool));
            let Some(existing) =
                body.pointer_mut(&configuration.pointer).filter(|_| leaves || !joined.is_empty())
            else {
                continue;
            };
            let properties = json::object(existing, "properties");
            let mut pools = json::take_items(properties, POOLS);
            pools.retain(|pool| json::referenced_id(pool).is_none_or(|id| !edit.leave.contains(&id)));
            pools.extend(
                joined.iter().map(|(_, pool)| json::of(models::SubResource { id: Some(pool.to_string()) })),
            );
            properties[POOLS] = pools.into();
        }
        let part = |pointer| body.pointer(pointer).cloned().unwrap_or_default();
        let mut partial = match &self.kind {
            MemberKind::Interface => return body,
            MemberKind::Instance => {
                json!({"properties": {"networkProfileConfiguration": part(INSTANCE_PROFILE)}})
            }
            MemberKind::Model(scale_set) => {
                let mut profile = part(MODEL_PROFILE);
                if scale_set.flexible && profile.is_object() && profile["networkApiVersion"].is_null() {
                    profile["networkApiVersion"] = json::of(NetworkApiVersion::N2020_11_01);
                }
                json!({"properties": {"virtualMachineProfile": {"networkProfile": profile}}})
            }
        };
        for key in ["location", "extendedLocation"].into_iter().filter(|key| !body[key].is_null()) {
            partial[key] = body[key].clone();
        }
        if let Some(hardware) = body.pointer("/properties/hardwareProfile") {
            partial["properties"]["hardwareProfile"] = hardware.clone();
        }
        partial
    }
}

impl fmt::Display for MembershipEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.leave
            .iter()
            .try_for_each(|pool| write!(f, "\n  - pool {}/{}", pool.top().name(), pool.name()))?;
        self.join
            .iter()
            .try_for_each(|(_, pool)| write!(f, "\n  + pool {}/{}", pool.top().name(), pool.name()))
    }
}
