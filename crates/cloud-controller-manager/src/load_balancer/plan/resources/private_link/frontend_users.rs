//! Who may make or take over a Private Link service. Services that share a frontend share it, and one of them
//! sets it up.

use std::collections::HashMap;

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, PrivateLink},
};

use crate::load_balancer::{
    intent::{Goal, Service},
    plan::{blocker::Failure, decide::Decisions, observed::private_link_owner},
};

/// The Services that use each frontend.
pub struct FrontendUsers<'a>(HashMap<ResourceId, Vec<&'a Service>>);

impl<'a> FrontendUsers<'a> {
    pub fn of(decisions: &Decisions<'a>) -> Self {
        let mut users = HashMap::<_, Vec<_>>::new();
        for decision in decisions.iter().filter(|decision| decision.service.goal != Goal::Foreign) {
            // A frontend keeps the name of a Service that has moved away, so a name alone counts only for
            // one that is kept as it is.
            let kept = decision.service.frontends().filter(|_| decision.is_kept());
            let bound = decision.bindings().iter().filter_map(|binding| binding.frontend());
            let ids = kept.chain(bound).map(|frontend| &frontend.id);
            for id in ids.chain(decision.service.rules().map(|rule| &rule.frontend)) {
                users.entry(id.clone()).or_default().push(&*decision.service.known.service);
            }
        }
        Self(users)
    }

    fn on(&self, frontend: &Frontend) -> impl Iterator<Item = &'a Service> {
        self.0.get(&frontend.id).into_iter().flatten().copied()
    }

    /// A link exports every port of its frontend, so each user from another namespace must ask for it too.
    pub fn check_consent(&self, exporter: &Service, frontend: &Frontend) -> Result<(), Failure> {
        let objects =
            |user: &&Service| user.namespace != exporter.namespace && !user.lenient.wants_private_link;
        self.on(frontend)
            .find(objects)
            .map_or(Ok(()), |user| Err(Failure::WouldExport { service: user.key() }))
    }

    /// A Service that keeps an heir from taking over: its owner or, for an heir from another namespace than
    /// the owner's, a user that is not of the heir's namespace. Its address is not the heir's to export.
    pub fn prior_claimant(
        &self,
        heir: &Service,
        private_link: &PrivateLink,
        frontend: &Frontend,
    ) -> Option<String> {
        let users = || self.on(frontend).map(Service::key);
        let is_neighbour = |key: &str| {
            key.split_once('/').is_some_and(|(namespace, _)| namespace.eq_ignore_ascii_case(&heir.namespace))
        };
        users().find(|user| user.eq_ignore_ascii_case(private_link_owner(private_link))).or_else(|| {
            users().find(|user| !is_neighbour(user) && !is_neighbour(private_link_owner(private_link)))
        })
    }
}
