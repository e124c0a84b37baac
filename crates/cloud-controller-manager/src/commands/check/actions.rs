//! The Azure actions that a config and its flags need, by scope.

use std::collections::BTreeMap;

use azure_cloud::{
    arm::ResourceId,
    config::{CloudConfig, PoolType, VmType},
};

use super::{finding::Verdict, places::Places};
use crate::flags::{Allocator, Controller, Flags};

const SCALE_SETS: &str = "Compute/virtualMachineScaleSets";
const SUBNETS: &str = "Network/virtualNetworks/subnets";

/// What some actions are for, and what the lack of one means.
pub type Purpose = (Verdict, &'static str);

const NODES: Purpose = (Verdict::Failed, "Nodes");
const SERVICES: Purpose = (Verdict::Failed, "Services");
const POOLS: Purpose = (Verdict::Failed, "backend pools");
const ROUTES: Purpose = (Verdict::Failed, "routes");
const INTERNAL: Purpose = (Verdict::Warning, "internal Services");
const LINKS: Purpose = (Verdict::Warning, "Private Link services");
/// `vmType: vmss` allows other VMs too, but most such clusters have none.
const OTHER_VMS: Purpose = (Verdict::Warning, "VMs outside uniform scale sets");
const ADDRESSES: Purpose = (Verdict::Warning, "Nodes with public IPs");

#[derive(Default)]
pub struct Actions(pub BTreeMap<ResourceId, BTreeMap<String, Purpose>>);

impl Actions {
    pub fn of(config: &CloudConfig, flags: &Flags) -> Self {
        let (places, mut actions) = (Places::of(config), Self::default());
        actions.for_nodes(config, flags, &places);
        if flags.runs(Controller::LoadBalancers) {
            actions.for_services(&places);
            actions.for_pools(config, &places);
        }
        if flags.runs(Controller::Routes) {
            actions.add(&places.route_table, ROUTES, "Network/routeTables", "read write");
        }
        if flags.dry_run {
            actions.0.values_mut().for_each(|needed| needed.retain(|action, _| action.ends_with("/read")));
            actions.0.retain(|_, needed| !needed.is_empty());
        }
        actions
    }

    /// `verbs` are separated by spaces. The gravest purpose of an action counts.
    fn add<'a>(
        &mut self,
        scope: impl Into<Option<&'a ResourceId>>,
        purpose: Purpose,
        kind: &str,
        verbs: &str,
    ) {
        let Some(scope) = scope.into() else { return };
        let needed = self.0.entry(scope.clone()).or_default();
        for verb in verbs.split(' ') {
            let held = needed.entry(format!("Microsoft.{kind}/{verb}")).or_insert(purpose);
            *held = if purpose.0 > held.0 { purpose } else { *held };
        }
    }

    fn for_nodes(&mut self, config: &CloudConfig, flags: &Flags, places: &Places) {
        let group = &places.machine_group;
        let reads_interfaces = flags.runs(Controller::Initialise) || flags.runs(Controller::Routes);
        let reads_sets =
            flags.runs(Controller::PodCidrs) && matches!(flags.network.cidr_allocator_type, Allocator::Cloud);
        if !(reads_interfaces || reads_sets || flags.runs(Controller::Lifecycle)) {
            return;
        }
        let plain = if config.vm_type == VmType::Vmss { OTHER_VMS } else { NODES };
        self.add(group, plain, "Compute/virtualMachines", "read");
        if config.vm_type != VmType::Standard {
            self.add(group, NODES, SCALE_SETS, "read");
        } else if reads_sets {
            self.add(group, NODES, "Compute/availabilitySets", "read");
        }
        if config.vm_type == VmType::Vmss {
            self.add(group, NODES, SCALE_SETS, "virtualMachines/read");
        }
        if reads_interfaces {
            self.add(group, plain, "Network/networkInterfaces", "read");
            if config.vm_type == VmType::Vmss {
                self.add(group, NODES, SCALE_SETS, "virtualMachines/networkInterfaces/read");
            }
        }
        if flags.runs(Controller::Initialise) {
            self.add(group, ADDRESSES, "Network/publicIPAddresses", "read");
        }
    }

    fn for_services(&mut self, places: &Places) {
        self.add(&places.balancer_group, SERVICES, "Network/loadBalancers", "read write delete");
        self.add(
            &places.ip_resource_group,
            SERVICES,
            "Network/publicIPAddresses",
            "read write delete join/action",
        );
        self.add(&places.security_group, SERVICES, "Network/networkSecurityGroups", "read write");
        self.add(&places.subnet, INTERNAL, SUBNETS, "read join/action");
        self.add(&places.subnet, LINKS, SUBNETS, "write");
        self.add(
            &places.private_link_resource_group,
            LINKS,
            "Network/privateLinkServices",
            "read write delete",
        );
    }

    fn for_pools(&mut self, config: &CloudConfig, places: &Places) {
        let (balancer, group) = (&config.load_balancer, &places.machine_group);
        if balancer.preconfigured_public_pools && balancer.preconfigured_internal_pools {
            return;
        }
        if balancer.pool_type == PoolType::NodeIp {
            self.add(&places.balancer_group, POOLS, "Network/loadBalancers", "backendAddressPools/write");
            self.add(&places.virtual_network, POOLS, "Network/virtualNetworks", "joinLoadBalancer/action");
            return;
        }
        // A machine's write names its subnet and its pools, and ARM checks the right to join each.
        self.add(&places.balancer_group, POOLS, "Network/loadBalancers", "backendAddressPools/join/action");
        self.add(&places.subnet, POOLS, SUBNETS, "join/action");
        let plain = if config.vm_type == VmType::Vmss { OTHER_VMS } else { POOLS };
        self.add(group, plain, "Compute/virtualMachines", "read");
        self.add(group, plain, "Network/networkInterfaces", "read write");
        if config.vm_type != VmType::Standard {
            self.add(group, POOLS, SCALE_SETS, "read write");
        }
        if config.vm_type == VmType::Vmss {
            self.add(group, POOLS, SCALE_SETS, "virtualMachines/read virtualMachines/write");
        }
    }
}
