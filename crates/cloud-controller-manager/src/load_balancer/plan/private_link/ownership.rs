//! Whose a Private Link service is. Services that share a frontend share its link, and one of them sets it up.

use std::collections::HashMap;

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, PrivateLink},
};

use crate::load_balancer::{
    intent::{Goal, Service},
    plan::{case::Case, public_ip::CLUSTER, world::World},
};

pub const OWNER_TAG: &str = "k8s-azure-owner-service";

pub fn is_ours(world: &World<'_>, link: &PrivateLink) -> bool {
    let cluster = link.settings.tags.get(CLUSTER[0]);
    cluster.is_some_and(|cluster| cluster.trim().eq_ignore_ascii_case(world.cluster_name))
}

/// The `namespace/name` in its tag. That Service may have gone.
pub fn owner(link: &PrivateLink) -> &str {
    link.settings.tags.get(OWNER_TAG).unwrap_or_default().trim()
}

/// The keys of the Services that use each frontend.
pub struct FrontendUsers(HashMap<ResourceId, Vec<String>>);

impl FrontendUsers {
    pub fn of(cases: &[Case<'_>]) -> Self {
        let mut users = HashMap::<_, Vec<_>>::new();
        for case in cases.iter().filter(|case| case.service.goal != Goal::Foreign) {
            // A frontend keeps the name of a Service that has moved away, so a name alone counts only for
            // one whose wishes are not known.
            let kept = case.frontends().filter(|_| case.is_kept());
            let bound = case.bindings().iter().filter_map(|binding| binding.frontend());
            let ids = kept.chain(bound).map(|frontend| &frontend.id);
            for id in ids.chain(case.rules().map(|rule| &rule.frontend)) {
                users.entry(id.clone()).or_default().push(case.service.key());
            }
        }
        Self(users)
    }

    /// A Service that keeps an heir from the link: its owner or, for an heir from another namespace than the
    /// owner's, a user that is not of the heir's namespace. Its address is not the heir's to export.
    pub fn standing_before<'u>(
        &'u self,
        heir: &Service,
        link: &'u PrivateLink,
        frontend: &Frontend,
    ) -> Option<&'u str> {
        let users = || self.0.get(&frontend.id).into_iter().flatten().map(String::as_str);
        let is_neighbour = |key: &str| {
            key.split_once('/').is_some_and(|(namespace, _)| namespace.eq_ignore_ascii_case(&heir.namespace))
        };
        users()
            .find(|user| user.eq_ignore_ascii_case(owner(link)))
            .or_else(|| users().find(|user| !is_neighbour(user) && !is_neighbour(owner(link))))
    }
}
