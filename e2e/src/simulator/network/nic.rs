//! Network interfaces, and the pools that an IP configuration may join.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::validation::{id_of, normalise_children};
use crate::simulator::{Azure, Id};

const CONFIGURATIONS: &str = "/properties/ipConfigurations";
const JOINED: &str = "/properties/loadBalancerBackendAddressPools";

impl Azure {
    pub(in crate::simulator) fn admit_nic(&self, id: &Id, body: &mut Value, previous: &Value) -> ArmResult {
        normalise_children(id, body, "ipConfigurations")?;
        body["properties"].fill(json!({"enableIPForwarding": false, "enableAcceleratedNetworking": false}));
        if let [only] = body.items_mut(CONFIGURATIONS) {
            only["properties"]["primary"] = json!(true);
        }
        let configurations = body.items(CONFIGURATIONS);
        let primaries = configurations.iter().filter(|item| item.flag("/properties/primary")).count();
        require!(
            primaries == 1,
            "NetworkInterfaceMustHaveOnePrimaryIpConfiguration",
            "Network interface {id} must have exactly one primary IP configuration."
        );
        for item in configurations {
            require!(
                item.has("/properties/subnet"),
                "SubnetIsRequired",
                "Subnet reference is required for {}.",
                id_of(item)
            );
        }
        self.check_joined_pools(id, configurations)?;
        self.assign_private_addresses(id, body.items_mut(CONFIGURATIONS), previous.items(CONFIGURATIONS))
    }

    /// Also used for the network configurations of scale sets and their instances.
    pub(in crate::simulator) fn check_joined_pools(&self, id: &Id, configurations: &[Value]) -> ArmResult {
        let mut load_balancer_by_kind = BTreeMap::new();
        for pool in
            configurations.iter().flat_map(|item| item.items(JOINED)).filter_map(|pool| Id::at(pool, ""))
        {
            let (Some(document), Some(load_balancer)) =
                (self.store.find(&pool), self.store.find(&pool.root()))
            else {
                continue;
            };
            let is_joining = !self.store.referrers(&pool).any(|member| id.contains(member));
            require!(
                !(is_joining && document.has("/properties/loadBalancerBackendAddresses/0")),
                "NicCannotJoinIpBasedBackendPool",
                "{id} cannot join pool {pool}, whose members are IP addresses."
            );

            let internal = load_balancer.has("/properties/frontendIPConfigurations/0/properties/subnet");
            if load_balancer.has("/properties/frontendIPConfigurations/0") {
                let other = load_balancer_by_kind.insert(internal, pool.root());
                require!(
                    other.is_none_or(|other| other == pool.root()),
                    "NetworkInterfaceUsesMultipleLoadBalancersOfSameType",
                    "{id} can use only one public and one internal load balancer."
                );
            }
        }
        Ok(())
    }
}
