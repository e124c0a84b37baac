//! Private Link services.

use serde_json::{Value, json};

use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::validation::{is_standard, normalise_children};
use crate::simulator::{Azure, Id, Kind, LOCATION, PrivateLink, Refusal};

const CONFIGURATIONS: &str = "/properties/ipConfigurations";
const NOT_WITH_IP_POOLS: &str = "PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer";

impl Azure {
    pub(super) fn admit_private_link_service(
        &self,
        id: &Id,
        body: &mut Value,
        previous: &Value,
    ) -> ArmResult {
        normalise_children(id, body, "ipConfigurations")?;
        let properties = &mut body["properties"];
        properties.fill(json!({"fqdns": [], "enableProxyProtocol": false}));
        properties["alias"] = json!(format!("{}.{LOCATION}.azure.privatelinkservice", id.name()));
        // Consumers make connections; a PUT of the service cannot change them.
        properties["privateEndpointConnections"] =
            json!(previous.items("/properties/privateEndpointConnections"));

        let frontend =
            Id::at(body, "/properties/loadBalancerFrontendIpConfigurations/0").ok_or_else(|| {
                Refusal::invalid(
                    "PrivateLinkServiceMustReferenceFrontend",
                    format!("{id} has no load balancer frontend."),
                )
            })?;
        require!(
            self.store.find(&frontend.root()).is_none_or(is_standard),
            "PrivateLinkServiceIsNotSupportedForBasicLoadBalancer",
            "{id} needs a Standard load balancer."
        );
        let pools = self
            .store
            .find(&frontend.root())
            .map_or(&[][..], |it| it.items("/properties/backendAddressPools"));
        require!(
            self.settings.private_link == PrivateLink::Anywhere
                || !pools.iter().any(|pool| pool.has("/properties/loadBalancerBackendAddresses/0")),
            NOT_WITH_IP_POOLS,
            "{id} cannot use load balancer {}, which has a pool of IP addresses.",
            frontend.root()
        );
        let taken = self
            .store
            .referrers(&frontend)
            .any(|user| user.kind() == Some(Kind::PrivateLinkService) && user != id);
        require!(
            !taken,
            "FrontendIsUsedByAnotherPrivateLinkService",
            "Frontend {frontend} already has a private link service."
        );

        let configurations = body.items(CONFIGURATIONS);
        require!(
            (1..=8).contains(&configurations.len()),
            "PrivateLinkServiceIpConfigurationCountInvalid",
            "{id} must have 1 to 8 IP configurations."
        );
        for subnet in configurations.iter().filter_map(|item| Id::at(item, "/properties/subnet")) {
            let allowed = self.store.find(&subnet).is_none_or(|subnet| {
                subnet.text("/properties/privateLinkServiceNetworkPolicies") == "Disabled"
            });
            require!(
                allowed,
                "PrivateLinkServiceCannotBeCreatedInSubnetThatHasNetworkPoliciesEnabled",
                "{id} cannot be created in subnet {subnet}, which has private link service network policies \
                 enabled."
            );
        }
        self.assign_private_addresses(id, body.items_mut(CONFIGURATIONS), previous.items(CONFIGURATIONS))
    }

    /// The same limit from the other side.
    pub(super) fn check_may_have_ip_members(&self, load_balancer: &Id) -> ArmResult {
        let mut private_links = self.store.records(Kind::PrivateLinkService);
        let has_private_link = private_links.any(|(_, record)| {
            record.outline.references.iter().any(|reference| load_balancer.contains(&reference.to))
        });
        require!(
            self.settings.private_link == PrivateLink::Anywhere || !has_private_link,
            NOT_WITH_IP_POOLS,
            "Load balancer {load_balancer} has a private link service, so its pools cannot hold IP addresses."
        );
        Ok(())
    }
}
