//! Which load balancer has which name, and whether it is internal.
//!
//! A stem is the name that a public and an internal load balancer have in common: the cluster's,
//! `loadBalancerName`, a configuration's or a VM set's. It may itself end in `-internal`, so a name
//! says what kind a load balancer is only while it has no frontend.

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, FrontendAddress, LoadBalancer},
};

use crate::load_balancer::{
    names::{self, INTERNAL_SUFFIX},
    plan::{Action, world::World},
};

/// Azure does not mix private and public frontends on one load balancer.
fn are_private(frontends: &[Frontend]) -> Option<bool> {
    frontends.iter().find_map(|frontend| match frontend.address {
        FrontendAddress::Private { .. } => Some(true),
        FrontendAddress::Public(_) => Some(false),
        FrontendAddress::Other => None,
    })
}

impl<'a> World<'a> {
    pub fn balancer_id(&self, stem: &str, internal: bool) -> ResourceId {
        let list = self.azure.balancer_list();
        let usual = list.join(&names::balancer(stem, internal));
        let is_taken = match self.has_private_frontends(&usual) {
            Some(is_internal) if is_internal == internal => return usual,
            Some(_) => true,
            None => !internal && self.configured_stem(&usual, true).is_some(),
        };
        let spare = list.join(&names::spare_balancer(stem, internal));
        if is_taken || self.balancer(&spare).is_some() { spare } else { usual }
    }

    pub fn is_internal(&self, balancer: &ResourceId) -> bool {
        let by_config =
            || [true, false].into_iter().find(|&kind| self.configured_stem(balancer, kind).is_some());
        self.has_private_frontends(balancer)
            .or_else(by_config)
            .unwrap_or_else(|| balancer.name().to_lowercase().ends_with(INTERNAL_SUFFIX))
    }

    /// In lower case.
    pub fn stem_of(&self, balancer: &ResourceId) -> String {
        let internal = self.is_internal(balancer);
        if let Some(stem) = self.configured_stem(balancer, internal) {
            return stem.to_lowercase();
        }
        let name = balancer.name().to_lowercase();
        name.strip_suffix(INTERNAL_SUFFIX).filter(|_| internal).unwrap_or(&name).to_owned()
    }

    pub fn is_named_ours(&self, balancer: &LoadBalancer) -> bool {
        let stem = self.stem_of(balancer.id());
        self.configured_stems().any(|name| name.eq_ignore_ascii_case(&stem))
    }

    /// `None` while it has no frontend, and none is being written.
    fn has_private_frontends(&self, id: &ResourceId) -> Option<bool> {
        let being_written = || match &self.engine.in_flight.get(id)?.action {
            Action::EditLoadBalancer(edit) => are_private(&edit.frontends.put),
            _ => None,
        };
        self.balancer(id).and_then(|balancer| are_private(&balancer.frontends)).or_else(being_written)
    }

    fn configured_stems(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let entries = self.config.load_balancer.entries.iter().map(|entry| entry.name.as_str());
        entries.chain([self.default_stem(), self.cluster_name])
    }

    /// The stem in the config that gives this name to a load balancer of this kind.
    fn configured_stem(&self, balancer: &ResourceId, internal: bool) -> Option<&'a str> {
        [names::balancer, names::spare_balancer].into_iter().find_map(|name_for| {
            self.configured_stems()
                .find(|stem| name_for(stem, internal).eq_ignore_ascii_case(balancer.name()))
        })
    }
}
