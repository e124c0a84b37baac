//! Decisions before they are final.

use super::decision::{Decision, Decisions, Disposition};
use crate::load_balancer::plan::per_service::{PerService, ServiceIndex};

/// A decision for every Service that may still be withdrawn. Only this folder can change one.
pub struct Proposals<'a>(pub(super) PerService<Decision<'a>>);

impl<'a> Proposals<'a> {
    pub fn iter(&self) -> impl Iterator<Item = &Decision<'a>> {
        self.0.iter()
    }

    /// Makes the proposals final, except that the Services in `held_back` keep what they have.
    pub fn decide(mut self, held_back: impl Iterator<Item = ServiceIndex>) -> Decisions<'a> {
        held_back.for_each(|index| self.0[index].disposition = Disposition::Keep);
        self.0
    }
}
