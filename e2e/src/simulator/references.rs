//! Referential integrity: what a write may point at, and what may be removed.

use serde_json::Value;

use super::links::{Link, Outline};
use super::refusal::{Outcome, require};
use super::store::State;
use super::{Azure, Id, Kind, Refusal};
use crate::json::Json;

impl Azure {
    pub(super) fn check_references(&self, id: &Id, kind: Kind, document: &Value) -> Outcome {
        let outline = Outline::of(id, document);
        let previous = self.store.record(id).map(|record| &record.outline);
        if let Some((referrer, target)) = outline.malformed.first() {
            return Err(Refusal::invalid(
                "LinkedInvalidPropertyId",
                format!("Property id '{target}' in {referrer} is invalid."),
            ));
        }
        for link in outline.links.iter().filter(|link| !outline.parts.contains(&link.to)) {
            let holder = self.store.holder(&link.to).filter(|(holder, _)| *holder != id);
            let (_, target) = holder.ok_or_else(|| Refusal::dangling(&link.to, &link.from))?;
            let is_new = previous.is_none_or(|previous| !previous.links.contains(link));
            if !kind.is_compute() && (is_new || target.kind == Kind::PublicIp) {
                check_provisioned(link, target.state)?;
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

    pub(super) fn check_deletable(&self, id: &Id) -> Outcome {
        let Some((_, record)) = self.store.holder(id) else { return Ok(()) };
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
    fn check_unused(&self, part: &Id, scope: &Id) -> Outcome {
        // Azure takes a plain NIC out of a pool that goes away, but never a scale set.
        let lets_go = |user: &Id| part.is_in("backendAddressPools") && user.root().kind() == Some(Kind::Nic);
        let Some(user) = self.store.referrers(part).find(|user| !scope.contains(user) && !lets_go(user))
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
    fn check_member_nics(&self, load_balancer: &Outline) -> Outcome {
        for pool in load_balancer.parts.iter().filter(|part| part.is_in("backendAddressPools")) {
            for member in self.nic_members(pool) {
                if let Some((_, nic)) = self.store.holder(&member) {
                    check_provisioned(&Link { from: pool.clone(), to: member }, nic.state)?;
                }
            }
        }
        Ok(())
    }
}

fn check_provisioned(link: &Link, state: State) -> Outcome {
    const CODE: &str = "ReferencedResourceNotProvisioned";
    let message = || {
        format!(
            "Cannot proceed with operation because resource {} used by resource {} is not in Succeeded \
             state. Resource is in {state:?} state.",
            link.to, link.from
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
