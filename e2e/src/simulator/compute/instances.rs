//! How a uniform scale set answers for its instances.

use std::time::Duration;

use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::{Azure, Id, Kind, Refusal};

impl Azure {
    /// Azure answers 400 or 404 for an instance that is gone. Here every third instance id gets the 404.
    pub(in crate::simulator) fn check_instance_is_active(&self, id: &Id) -> ArmResult {
        let is_gone = id.kind() == Some(Kind::Instance)
            && self.store.record(id).is_none()
            && self.store.record(&id.root()).is_some();
        require!(
            !is_gone || id.name().parse().is_ok_and(|number: u64| number.is_multiple_of(3)),
            "InvalidParameter",
            "The provided instanceId {} is not an active Virtual Machine Scale Set VM instanceId.",
            id.name()
        );
        Ok(())
    }

    /// Only the requests must follow each other. The operations that they start may overlap.
    pub(in crate::simulator) fn check_scale_set_is_accepting(&self, id: &Id, kind: Kind) -> ArmResult {
        if kind == Kind::Instance
            && self.accepting_until.get(&id.root()).is_some_and(|until| self.now < *until)
        {
            return Err(Refusal::new(409, "Conflict", "The request conflicts with a concurrent request."));
        }
        Ok(())
    }

    /// Returns how long the update of this instance takes to be accepted.
    pub(in crate::simulator) fn occupy_scale_set(&mut self, instance: &Id) -> Duration {
        self.accepting_until.insert(instance.root(), self.now + self.settings.instance_acceptance);
        self.settings.instance_acceptance
    }
}
