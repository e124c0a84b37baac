//! Which Private Link service a Service may write, if any.

use std::collections::{BTreeSet, HashMap};

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, PrivateLink, fit_name, hashed_name},
};

use super::frontend_users::FrontendUsers;
use crate::load_balancer::{
    intent::PrivateLinkIntent,
    notice::Notice,
    plan::{
        blocker::{Blocker, Failure, PrivateLinkNameUser, WaitingOn},
        decide::Decisions,
        findings::Findings,
        observed::{
            CLUSTER_TAG, Observed, ObservedService, address_users, find_private_link, is_our_private_link,
            is_unsupported, private_link_owner,
        },
    },
    snapshot::Query,
};

pub struct PrivateLinkChoice<'a> {
    pub id: ResourceId,
    pub existing: Option<&'a PrivateLink>,
}

pub struct PrivateLinkChooser<'o, 'a> {
    observed: &'o Observed<'a>,
    users: FrontendUsers<'a>,
    /// The frontends and Private Link service ids that older Services in this plan are about to use, with
    /// their keys.
    claims: HashMap<ResourceId, String>,
}

impl<'o, 'a> PrivateLinkChooser<'o, 'a> {
    pub fn new(observed: &'o Observed<'a>, decisions: &Decisions<'a>) -> Self {
        Self { observed, users: FrontendUsers::of(decisions), claims: HashMap::new() }
    }

    /// `None` when it has nothing to write for now, as when it only shares another Service's Private Link
    /// service.
    pub fn choose(
        &mut self,
        service: &ObservedService<'_>,
        desired: &PrivateLinkIntent,
        frontend: &Frontend,
        findings: &mut Findings,
    ) -> Result<Option<PrivateLinkChoice<'a>>, Blocker> {
        if let Some(private_link) = find_private_link(self.observed, service, frontend)? {
            return self.choose_existing(service, desired, frontend, private_link, findings);
        }
        match self.observed.azure.private_links(&self.list(service)) {
            Ok(_) => self.choose_new(service, desired, frontend),
            Err(unread) if is_unsupported(&unread) => Err(Failure::PrivateLinkUnsupported.into()),
            Err(unread) if unread.is_missing() => Err(self.fail_after_reread(service, unread)),
            Err(unread) => Err(unread.into()),
        }
    }

    fn list(&self, service: &ObservedService<'_>) -> ResourceId {
        self.observed.azure.private_link_list(service.lenient.private_link_resource_group.as_deref())
    }

    fn fail_after_reread(&self, service: &ObservedService<'_>, failure: impl Into<Blocker>) -> Blocker {
        self.observed.azure.fail_after_reread(Query::List(self.list(service)), service.known.seen, failure)
    }

    /// Once its owner has left the frontend, the oldest Service that states a setting takes the Private Link
    /// service over. Until one does, nothing is written, so an owner that comes back still has it.
    fn choose_existing(
        &mut self,
        service: &ObservedService<'_>,
        desired: &PrivateLinkIntent,
        frontend: &Frontend,
        private_link: &'a PrivateLink,
        findings: &mut Findings,
    ) -> Result<Option<PrivateLinkChoice<'a>>, Blocker> {
        let (key, name) = (service.key(), private_link.id().name());
        let is_owner = private_link_owner(private_link).eq_ignore_ascii_case(&key);
        if !is_our_private_link(self.observed, private_link) {
            // It was made for this Service, and a policy or a person has changed the other tag since.
            if is_owner {
                let message = format!(
                    "Private Link service {name} is neither changed nor deleted until its tag {} is {} again",
                    CLUSTER_TAG[0], self.observed.cluster_name
                );
                findings.notify(service.index, Notice::warning("TagsNotApplied", message));
                return Ok(None);
            }
            return Err(
                self.fail_after_reread(service, Failure::ForeignPrivateLink(private_link.id().clone()))
            );
        }
        if !is_owner {
            let Some(&annotation) = desired.stated.first() else { return Ok(None) };
            let heir = || self.claims.get(private_link.id()).cloned();
            if let Some(claimant) = self.users.prior_claimant(service, private_link, frontend).or_else(heir) {
                let failure = Failure::PrivateLinkOwnedByAnother {
                    id: private_link.id().clone(),
                    annotation,
                    service: claimant,
                };
                return Err(self.fail_after_reread(service, failure));
            }
        }
        if let Some(new_name) = desired.name.as_ref().filter(|new_name| !new_name.eq_ignore_ascii_case(name))
        {
            let failure =
                Failure::PrivateLinkRenamed { id: private_link.id().clone(), new_name: new_name.clone() };
            let blocker = self.fail_after_reread(service, failure);
            if !is_owner {
                return Err(blocker);
            }
            // The name places only a new one, so the owner's other settings still apply.
            findings.block(service.index, blocker);
        }
        if admits_more(desired, private_link) {
            self.users.check_consent(service, frontend)?;
        }
        self.claims.insert(private_link.id().clone(), key);
        Ok(Some(PrivateLinkChoice { id: private_link.id().clone(), existing: Some(private_link) }))
    }

    fn choose_new(
        &mut self,
        service: &ObservedService<'_>,
        desired: &PrivateLinkIntent,
        frontend: &Frontend,
    ) -> Result<Option<PrivateLinkChoice<'a>>, Blocker> {
        let (observed, list, key) = (self.observed, self.list(service), service.key());
        let users = address_users(observed, observed.azure.cached_public_ip(frontend), Some(frontend));
        if let Some(holder) = users.first().filter(|holder| holder.namespace != service.namespace) {
            return Err(match self.claims.contains_key(&frontend.id) {
                true => WaitingOn::SharedPrivateLink.into(),
                false => Failure::WouldExport { service: holder.key() }.into(),
            });
        }
        self.users.check_consent(service, frontend)?;
        let default_name = format!("pls-{}", frontend.id.name());
        let mut id = list.join(&desired.name.clone().unwrap_or_else(|| fit_name(&default_name, "")));

        if let Some(other) =
            observed.azure.private_links(&list)?.find(|private_link| *private_link.id() == id)
        {
            // Its Private Link service on the frontend that it is leaving goes once its status has moved.
            let goes = |own: &Frontend| other.is_on(&own.id) && !observed.is_shared(own, service);
            if is_our_private_link(observed, other) && service.frontends().any(goes) {
                return Ok(None);
            }
            if desired.name.is_some() {
                let user = match private_link_owner(other) {
                    "" => PrivateLinkNameUser::Untagged,
                    owner if owner.eq_ignore_ascii_case(&key) => PrivateLinkNameUser::OldFrontend,
                    owner => PrivateLinkNameUser::Service(owner.into()),
                };
                return Err(self.fail_after_reread(service, Failure::PrivateLinkNameTaken { id, user }));
            }
            id = list.join(&hashed_name(&default_name, frontend.id.as_str(), ""));
        }
        if self.claims.contains_key(&frontend.id) {
            return Err(WaitingOn::SharedPrivateLink.into());
        }
        if let Some(claimant) = self.claims.get(&id) {
            let user = PrivateLinkNameUser::Service(claimant.clone());
            return Err(Failure::PrivateLinkNameTaken { id, user }.into());
        }
        self.claims.extend([(frontend.id.clone(), key.clone()), (id.clone(), key)]);
        Ok(Some(PrivateLinkChoice { id, existing: None }))
    }
}

/// Whether somebody could see it, or be approved, who cannot now.
fn admits_more(desired: &PrivateLinkIntent, private_link: &PrivateLink) -> bool {
    let adds = |desired: &BTreeSet<String>, existing: &BTreeSet<String>| {
        let existing: BTreeSet<_> = existing.iter().map(|item| item.to_lowercase()).collect();
        !existing.contains("*") && desired.iter().any(|item| !existing.contains(&item.to_lowercase()))
    };
    let existing = &private_link.settings;
    adds(&desired.visibility, &existing.visibility) || adds(&desired.auto_approval, &existing.auto_approval)
}
