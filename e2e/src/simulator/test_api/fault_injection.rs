//! Injects faults, and picks the one that hits a call.

use crate::simulator::model::deterministic::stable_hash;
use crate::simulator::{Azure, AzureService, Effect, Fault, Request};

impl Azure {
    /// Where several faults match a call, the oldest applies.
    pub fn inject(&mut self, fault: Fault) {
        self.faults.push(fault);
    }

    pub fn clear_faults(&mut self) {
        self.faults.clear();
    }

    /// How many calls have met a fault, so that a test can wait for an outage to be noticed.
    pub fn faults_taken(&self) -> usize {
        self.faults_taken
    }

    pub(in crate::simulator) fn take_fault(
        &mut self,
        service: AzureService,
        request: &Request,
    ) -> Option<Effect> {
        // One roll serves all faults, so that their shares add up.
        let (roll, mut covered) = (stable_hash(self.calls.len()) % 100, 0);
        let fault = self.faults.iter_mut().filter(|fault| fault.matches(service, request)).find(|fault| {
            covered += fault.percent;
            roll < covered
        })?;
        self.faults_taken += 1;
        fault.remaining = fault.remaining.map(|remaining| remaining - 1);
        Some(fault.effect.clone())
    }
}
