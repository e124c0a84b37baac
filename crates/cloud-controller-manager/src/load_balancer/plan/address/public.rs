//! Finding or creating the public IP of each family.

use std::net::IpAddr;

use azure_cloud::{
    arm::{ProvisioningState, ResourceId},
    config::Sku,
    network::{Frontend, FrontendAddress, NewPublicIp, PublicIp, PublicIpEdit, Site},
    tags::Tags,
};

use super::{Binder, managed::Found};
use crate::load_balancer::{
    intent::{AddressChoice, FamilyIntent, Intent, annotations::IP_TAGS},
    notice::Notice,
    plan::{
        Action, Blocker, Write,
        case::{Case, Target},
        public_ip::Ownership,
    },
    snapshot::Query,
};

impl<'a> Binder<'_, 'a> {
    /// One entry for each stack. `None` is an IP that must be deleted and made again.
    pub(super) fn public_ips(
        &mut self,
        case: &mut Case<'a>,
        intent: &Intent,
        writes: &mut Vec<Write>,
    ) -> Result<Vec<Option<&'a PublicIp>>, Blocker> {
        // Nothing is created until every family is known to be possible.
        let found: Vec<_> = intent
            .per_family
            .iter()
            .map(|family_intent| self.find_ip(case, family_intent))
            .collect::<Result<_, _>>()?;
        let (mut ips, mut needed) = (Vec::new(), Vec::new());
        let mut outcome = Ok(());
        for (family_intent, found) in intent.per_family.iter().zip(found) {
            match found {
                Found::Existing(ip) => {
                    case.used_resources.addresses.extend(ip.address);
                    self.warn_of_other_prefix(case, family_intent, ip);
                    self.labels.check_shared(self.world, case, intent, ip)?;
                    if self.must_replace(case, intent, family_intent, ip) {
                        case.wait_for(format!("public IP {} to be replaced", ip.id().name()));
                        ips.push(None);
                        continue;
                    }
                    outcome = outcome.and(self.prepare(case, intent, ip, &mut needed));
                    ips.push(Some(ip));
                }
                Found::Missing(id) => {
                    self.new_ips.insert(id.clone());
                    needed.push(Write::new(
                        &id,
                        Action::CreateIp(self.new_ip(case, intent, family_intent, &id)?),
                        [case.uid()],
                    ));
                    outcome =
                        outcome.and(Err(Blocker::waiting(format!("public IP {} to be created", id.name()))));
                }
            }
        }
        writes.extend(needed);
        outcome.map(|()| ips)
    }

    fn find_ip(&self, case: &Case<'a>, family_intent: &FamilyIntent) -> Result<Found<'a>, Blocker> {
        let azure = self.world.azure;
        let list = azure.ip_list(case.service.lenient.ip_resource_group.as_deref());
        if let Err(unread) = azure.require(Query::List(list.clone()), 0) {
            // The group may have been made, or the role given, since it was read.
            return Err(if unread.is_missing() {
                azure.lacks(Query::List(list), case.known.seen, String::new())
            } else {
                unread.into()
            });
        }
        if family_intent.address.is_pin() {
            self.pinned_ip(case, family_intent).map(Found::Existing)
        } else {
            self.managed_ip(case, family_intent, &list)
        }
    }

    /// The frontend of its own IP, if guests kept that while it was away. They cannot follow it elsewhere.
    pub(super) fn frontend_left_to_guests(
        &self,
        case: &Case<'a>,
        family_intent: &FamilyIntent,
    ) -> Option<&'a Frontend> {
        let is_left = |frontend: &&Frontend| {
            case.rules().all(|rule| rule.frontend != frontend.id) && self.world.is_shared(frontend, case)
        };
        case.frontends().filter(is_left).find(|frontend| {
            matches!(self.find_ip(case, family_intent), Ok(Found::Existing(ip)) if frontend.public_ip() == Some(ip.id()))
        })
    }

    pub(super) fn pinned_ip(
        &self,
        case: &Case<'a>,
        family_intent: &FamilyIntent,
    ) -> Result<&'a PublicIp, Blocker> {
        let azure = self.world.azure;
        let list = azure.ip_list(case.service.lenient.ip_resource_group.as_deref());
        let (ip, wanted) = match &family_intent.address {
            AddressChoice::Named(name) => (azure.public_ip(&list.join(name))?, format!("is named {name:?}")),
            AddressChoice::Pinned(address) => {
                (self.ip_at(&list, *address)?, format!("has the address {address}"))
            }
            _ => (None, "is pinned".into()),
        };
        let message = match ip {
            Some(ip) if ip.family == family_intent.names.family => return Ok(ip),
            Some(ip) => format!(
                "public IP {} is {}, but is asked for as {}",
                ip.id().name(),
                ip.family,
                family_intent.names.family
            ),
            None => format!(
                "no public IP in resource group {} {wanted}, as {} asks",
                list.resource_group(),
                family_intent.pin_field()
            ),
        };
        Err(azure.lacks(Query::List(list), case.known.seen, message))
    }

    fn ip_at(&self, list: &ResourceId, address: IpAddr) -> Result<Option<&'a PublicIp>, Blocker> {
        let (ips, mut indexes) = (self.world.azure.public_ips(list)?, self.ips_by_address.borrow_mut());
        let index = indexes
            .entry(list.clone())
            .or_insert_with(|| ips.filter_map(|ip| Some((ip.address?, ip))).collect());
        Ok(index.get(&address).copied())
    }

    fn new_ip(
        &mut self,
        case: &Case<'a>,
        intent: &Intent,
        family_intent: &FamilyIntent,
        id: &ResourceId,
    ) -> Result<NewPublicIp, Blocker> {
        let (world, sku) = (self.world, self.world.config.load_balancer.sku);
        let dns_label = self.labels.for_new_ip(world, case, intent, family_intent.names.family, id)?;
        let ownership = Ownership::of_new_ip(world, case.service, dns_label.is_some());
        let none = Tags::default();
        let wanted = ownership.tags(&world.config.tags, &none, &intent.tags);
        Ok(NewPublicIp {
            site: Site::of(world.config),
            sku,
            family: family_intent.names.family,
            zones: world.azure.zones()?,
            prefix: family_intent.address.prefix().filter(|_| sku == Sku::Standard).cloned(),
            dns_label,
            ip_tags: intent.ip_tags.as_ref().map(|wanted| wanted.tags.clone()).unwrap_or_default(),
            tags: (world.engine.tag_history(id).to_write(&none, &wanted))
                .unwrap_or_else(|| ownership.only_own_tags(&none)),
        })
    }

    /// IP tags are fixed at creation, so a change of them costs the address.
    fn must_replace(
        &self,
        case: &mut Case<'a>,
        intent: &Intent,
        family_intent: &FamilyIntent,
        ip: &PublicIp,
    ) -> bool {
        let world = self.world;
        let Some(wanted) = intent.ip_tags.as_ref().filter(|wanted| wanted.tags != ip.ip_tags) else {
            return false;
        };
        let Some(ownership) = Ownership::of(world, ip).filter(|_| !world.config.load_balancer.mutate_ip_tags)
        else {
            return false;
        };
        let is_pinned = [ip.address.map(|address| address.to_string()), Some(ip.id().name().to_lowercase())]
            .iter()
            .flatten()
            .any(|pin| self.pins.contains_key(pin));
        let is_shared = ownership.users.len() > 1
            || world.frontend_of_ip(ip.id()).is_some_and(|frontend| world.is_shared(frontend, case));
        let why_not =
            if family_intent.address.is_pin() || is_pinned || is_shared || !ownership.lists(case.service) {
                "the IP is pinned or shared"
            } else if wanted.is_doubtful {
                "part of the annotation is malformed"
            } else if wanted.tags.iter().all(|(kind, tag)| ip.ip_tags.get(kind) == Some(tag)) {
                "it has all of them, and a policy may have added the others"
            } else if world.engine.new_ips.contains_key(ip.id()) {
                "Azure did not keep them when the IP was created"
            } else {
                return true;
            };
        let message = format!(
            "public IP {} differs from the IP tags of {}, and is not replaced because {why_not}",
            ip.id().name(),
            IP_TAGS.full_key()
        );
        case.notices.push(Notice::warning("IgnoredAnnotation", message));
        false
    }

    /// Fails until an IP that no frontend has yet is fit to be given one.
    fn prepare(
        &self,
        case: &Case<'a>,
        intent: &Intent,
        ip: &PublicIp,
        writes: &mut Vec<Write>,
    ) -> Result<(), Blocker> {
        let world = self.world;
        let needs_upgrade = ip.sku == Sku::Basic && world.config.load_balancer.sku == Sku::Standard;
        if world.frontend_of_ip(ip.id()).is_some() || world.outside_holder(ip).is_some() {
            return Ok(());
        }
        if ip.resource.state.is_busy() {
            world.azure.recheck(Query::Get(ip.id().clone()));
        } else if needs_upgrade || ip.resource.state == ProvisioningState::Failed {
            let mut edit = PublicIpEdit { upgrade_to_standard: needs_upgrade, ..Default::default() };
            // Its creation failed, perhaps over a setting that has been corrected since.
            if ip.address.is_none()
                && Ownership::of(world, ip).is_some_and(|ownership| ownership.lists(case.service))
            {
                edit.dns_label = Some(intent.dns_label.clone().unwrap_or_default());
                edit.ip_tags =
                    Some(intent.ip_tags.as_ref().map(|wanted| wanted.tags.clone()).unwrap_or_default());
            }
            writes.push(Write::new(ip.id(), Action::EditIp(edit), [case.uid()]));
        } else if !world
            .engine
            .in_flight
            .get(ip.id())
            .is_some_and(|write| matches!(write.action, Action::Delete))
        {
            return Ok(());
        }
        Err(Blocker::waiting(format!("public IP {} to be ready", ip.id().name())))
    }

    pub(super) fn public_target(
        &self,
        case: &Case<'a>,
        ip: &PublicIp,
        balancer: &ResourceId,
    ) -> Result<Target<'a>, Blocker> {
        let world = self.world;
        let (holder, query) = match world.frontend_of_ip(ip.id()) {
            Some(frontend) if frontend.id.is_within(balancer) => return Ok(Target::Existing(frontend)),
            Some(frontend) if case.frontends().any(|held| held.id == frontend.id) => (None, None),
            Some(frontend) => (Some(&frontend.id), Some(Query::List(world.azure.balancer_list()))),
            None => (world.outside_holder(ip), Some(Query::Get(ip.id().clone()))),
        };
        match holder.zip(query) {
            Some((holder, query)) => Err(world.azure.lacks(
                query,
                case.known.seen,
                format!("public IP {} is in use by {holder}", ip.id().name()),
            )),
            None => Ok(Target::New { address: FrontendAddress::Public(ip.id().clone()), zones: Vec::new() }),
        }
    }
}
