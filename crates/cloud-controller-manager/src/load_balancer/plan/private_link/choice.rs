//! Which Private Link service a Service may write, if any.

use std::collections::HashMap;

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, PrivateLink, fit_name, hashed_name},
};

use super::{
    lookup::is_unsupported,
    ownership::{FrontendUsers, is_ours, owner},
};
use crate::load_balancer::{
    intent::{
        PrivateLinkIntent,
        annotations::{LINK_CREATE, LINK_NAME, PREFIX},
    },
    notice::Notice,
    plan::{Blocker, case::Case, public_ip::CLUSTER, world::World},
    snapshot::Query,
};

pub struct Choice<'a> {
    pub id: ResourceId,
    pub existing: Option<&'a PrivateLink>,
}

pub struct Chooser<'w, 'a> {
    world: &'w World<'a>,
    users: FrontendUsers,
    /// The frontends and link ids that older Services in this plan are about to use, with their keys.
    claims: HashMap<ResourceId, String>,
}

impl<'w, 'a> Chooser<'w, 'a> {
    pub fn new(world: &'w World<'a>, cases: &[Case<'a>]) -> Self {
        Self { world, users: FrontendUsers::of(cases), claims: HashMap::new() }
    }

    /// `None` when it has nothing to write for now, as when it only shares another Service's link.
    pub fn choose(
        &mut self,
        case: &mut Case<'_>,
        wanted: &PrivateLinkIntent,
        frontend: &Frontend,
    ) -> Result<Option<Choice<'a>>, Blocker> {
        match self.world.azure.private_links(&self.list(case)) {
            Ok(mut links) => match links.find(|link| link.is_on(&frontend.id)) {
                Some(link) => self.existing_link(case, wanted, frontend, link),
                None => self.new_link(case, wanted, frontend),
            },
            Err(unread) if is_unsupported(&unread) => Err(Blocker::failed(LINK_CREATE.complaint(
                "true",
                "this Azure cloud has no Private Link services; remove the annotation to be served without one",
            ))),
            Err(unread) if unread.is_missing() => Err(self.refusal(case, String::new())),
            Err(unread) => Err(unread.into()),
        }
    }

    fn list(&self, case: &Case<'_>) -> ResourceId {
        self.world.azure.link_list(case.service.lenient.private_link_resource_group.as_deref())
    }

    fn refusal(&self, case: &Case<'_>, message: String) -> Blocker {
        self.world.azure.lacks(Query::List(self.list(case)), case.known.seen, message)
    }

    /// Once its owner has left the frontend, the oldest Service that states a setting takes the link over.
    /// Until one does, nothing is written, so an owner that comes back still has it.
    fn existing_link(
        &mut self,
        case: &mut Case<'_>,
        wanted: &PrivateLinkIntent,
        frontend: &Frontend,
        link: &'a PrivateLink,
    ) -> Result<Option<Choice<'a>>, Blocker> {
        let (key, name) = (case.service.key(), link.id().name());
        let is_owner = owner(link).eq_ignore_ascii_case(&key);
        if !is_ours(self.world, link) {
            // It was made for this Service, and a policy or a person has changed the other tag since.
            if is_owner {
                let message = format!(
                    "Private Link service {name} is neither changed nor deleted until its tag {} is {} again",
                    CLUSTER[0], self.world.cluster_name
                );
                case.notices.push(Notice::warning("TagsNotApplied", message));
                return Ok(None);
            }
            let complaint =
                format!("its frontend already has Private Link service {name}, which is not this cluster's");
            return Err(self.refusal(case, LINK_CREATE.complaint("true", &complaint)));
        }
        if !is_owner {
            let Some(setting) = wanted.stated.first() else { return Ok(None) };
            let heir = || self.claims.get(link.id()).map(String::as_str);
            if let Some(holder) = self.users.standing_before(case.service, link, frontend).or_else(heir) {
                let message = format!(
                    "annotation {PREFIX}{setting} cannot be used: Private Link service {name} is held by Service {holder}"
                );
                return Err(self.refusal(case, message));
            }
        }
        if let Some(new_name) = wanted.name.as_ref().filter(|new_name| !new_name.eq_ignore_ascii_case(name)) {
            let complaint = format!("a Private Link service cannot be renamed; expected {name}");
            return Err(self.refusal(case, LINK_NAME.complaint(new_name, &complaint)));
        }
        self.claims.insert(link.id().clone(), key);
        Ok(Some(Choice { id: link.id().clone(), existing: Some(link) }))
    }

    fn new_link(
        &mut self,
        case: &Case<'_>,
        wanted: &PrivateLinkIntent,
        frontend: &Frontend,
    ) -> Result<Option<Choice<'a>>, Blocker> {
        let (world, list, key) = (self.world, self.list(case), case.service.key());
        let stem = format!("pls-{}", frontend.id.name());
        let mut id = list.join(&wanted.name.clone().unwrap_or_else(|| fit_name(&stem, "")));
        let taken = |id: &ResourceId, holder: &str| {
            LINK_NAME.complaint(id.name(), &format!("the name is held by {holder}"))
        };
        if let Some(other) = world.azure.private_links(&list)?.find(|link| *link.id() == id) {
            // Its link on the frontend that it is leaving goes once its status has moved.
            let goes = |held: &Frontend| other.is_on(&held.id) && !world.is_shared(held, case);
            if is_ours(world, other) && case.frontends().any(goes) {
                return Ok(None);
            }
            if wanted.name.is_some() {
                let holder = match owner(other) {
                    "" => "another Private Link service".into(),
                    owner if owner.eq_ignore_ascii_case(&key) => "the link on an address that it left".into(),
                    owner => format!("Service {owner}"),
                };
                return Err(self.refusal(case, taken(&id, &holder)));
            }
            id = list.join(&hashed_name(&stem, frontend.id.as_str(), ""));
        }
        if self.claims.contains_key(&frontend.id) {
            return Err(Blocker::waiting("the Private Link service that it shares"));
        }
        if let Some(holder) = self.claims.get(&id) {
            return Err(Blocker::failed(taken(&id, &format!("Service {holder}"))));
        }
        self.claims.extend([(frontend.id.clone(), key.clone()), (id.clone(), key)]);
        Ok(Some(Choice { id, existing: None }))
    }
}
