//! How many rules each load balancer will have, so that new Services can go to the emptiest.

use std::collections::HashMap;

use azure_cloud::arm::ResourceId;

use crate::load_balancer::{intent::Intent, plan::observed::Observed};

pub struct RuleCounts<'o, 'a> {
    observed: &'o Observed<'a>,
    /// Rules that older Services in this plan are about to add.
    planned: HashMap<ResourceId, usize>,
}

impl<'o, 'a> RuleCounts<'o, 'a> {
    pub fn new(observed: &'o Observed<'a>) -> Self {
        Self { observed, planned: HashMap::new() }
    }

    pub fn add(&mut self, load_balancer: &ResourceId, intent: &Intent) {
        let rules: usize = intent.per_family.iter().map(|family_intent| family_intent.rules.len()).sum();
        *self.planned.entry(load_balancer.clone()).or_default() += rules;
    }

    /// `None` for a load balancer that neither exists nor is planned.
    pub fn of(&self, id: &ResourceId) -> Option<usize> {
        let existing = self.observed.load_balancer(id).map(|load_balancer| load_balancer.rules.len());
        existing.into_iter().chain(self.planned.get(id).copied()).reduce(|sum, count| sum + count)
    }
}
