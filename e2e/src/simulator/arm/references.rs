//! Referential integrity: what a write may point at, and what may be removed.

use serde_json::Value;

use crate::json::Json;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::state::outline::{Outline, Reference};
use crate::simulator::state::store::State;
use crate::simulator::{Azure, Id, Kind, Refusal};

impl Azure {
    pub(in crate::simulator) fn check_references(&self, id: &Id, kind: Kind, document: &Value) -> ArmResult {
        let outline = Outline::of(id, document);
        let previous = self.store.record(id).map(|record| &record.outline);
        if let Some((referrer, target)) = outline.malformed.first() {
            return Err(Refusal::invalid(
                "LinkedInvalidPropertyId",
                format!("Property id '{target}' in {referrer} is invalid."),
            ));
        }
        for reference in outline.references.iter().filter(|reference| !outline.parts.contains(&reference.to))
        {
            let container = self.store.container(&reference.to).filter(|(container, _)| *container != id);
            let (_, target) = container.ok_or_else(|| Refusal::dangling(&reference.to, &reference.from))?;
            let is_new = previous.is_none_or(|previous| !previous.references.contains(reference));
            if !kind.is_compute() && (is_new || target.kind == Kind::PublicIp) {
                check_provisioned(reference, target.state)?;
            }
        }
        for part in previous.iter().flat_map(|previous| &previous.parts) {
            if !outline.parts.contains(part) {
                self.check_unused(part, id)?;
            }
        }
        if kind == Kind::LoadBalancer {
            self.check_member_nics(&outline)?;
        }
        Ok(())
    }

    pub(in crate::simulator) fn check_deletable(&self, id: &Id) -> ArmResult {
        let Some((_, record)) = self.store.container(id) else { return Ok(()) };
        let is_connected = id.kind() == Some(Kind::PrivateLinkService)
            && record.body.has("/properties/privateEndpointConnections/0");
        require!(
            !is_connected,
            "PrivateLinkServiceWithPrivateEndpointConnectionsCannotBeDeleted",
            "Private link service {id} has private endpoint connections."
        );
        let mut parts = record.outline.parts.iter().filter(|part| id.contains(part));
        parts.try_for_each(|part| self.check_unused(part, id))
    }

    /// Refuses the removal of `part` while something outside `scope` needs it.
    fn check_unused(&self, part: &Id, scope: &Id) -> ArmResult {
        // Azure takes a plain NIC out of a pool that goes away, but never a scale set.
        let is_released_by_azure =
            |user: &Id| part.is_in("backendAddressPools") && user.root().kind() == Some(Kind::Nic);
        let Some(user) =
            self.store.referrers(part).find(|user| !scope.contains(user) && !is_released_by_azure(user))
        else {
            return Ok(());
        };
        let code = match (part.kind(), user.root().kind()) {
            (Some(Kind::PublicIp), _) => "PublicIPAddressCannotBeDeleted",
            (Some(Kind::BackendPool), Some(Kind::ScaleSet)) => {
                "LoadBalancerBackendAddressPoolInUseByVirtualMachineScaleSet"
            }
            (Some(Kind::Subnet), _) => "InUseSubnetCannotBeDeleted",
            (_, Some(Kind::PrivateLinkService)) => "CannotDeleteLoadBalancerFrontendWithPrivateLinkService",
            _ => "InUseResourceCannotBeDeleted",
        };
        Err(Refusal::invalid(
            code,
            format!("Resource {part} can not be deleted since it is still in use by {user}."),
        ))
    }

    /// One busy or failed NIC in a pool blocks writes to the load balancer.
    fn check_member_nics(&self, load_balancer: &Outline) -> ArmResult {
        for pool in load_balancer.parts.iter().filter(|part| part.is_in("backendAddressPools")) {
            for member in self.nic_members(pool) {
                if let Some((_, nic)) = self.store.container(&member) {
                    check_provisioned(&Reference { from: pool.clone(), to: member }, nic.state)?;
                }
            }
        }
        Ok(())
    }
}

fn check_provisioned(reference: &Reference, state: State) -> ArmResult {
    const CODE: &str = "ReferencedResourceNotProvisioned";
    let message = || {
        format!(
            "Cannot proceed with operation because resource {} used by resource {} is not in Succeeded \
             state. Resource is in {state:?} state.",
            reference.to, reference.from
        )
    };
    match state {
        State::Succeeded => Ok(()),
        State::Failed => Err(Refusal::invalid(CODE, message())),
        State::Updating | State::Deleting => {
            Err(Refusal::new(429, "RetryableError", "A retryable error occurred.")
                .with_detail(CODE, message()))
        }
    }
}
