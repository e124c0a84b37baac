//! Finds the public IP that was made for a Service, or a name for a new one.
//!
//! A name only says where to look. It may have been cut, so the IP's family, tags and prefix decide.

use azure_cloud::{arm::ResourceId, config::Sku, network::PublicIp};

use super::Binder;
use crate::load_balancer::{
    intent::FamilyIntent,
    notice::Notice,
    plan::{
        Blocker,
        case::Case,
        public_ip::{IpNames, Ownership},
    },
};

pub enum Found<'a> {
    Existing(&'a PublicIp),
    Missing(ResourceId),
}

impl<'a> Binder<'_, 'a> {
    pub(super) fn managed_ip(
        &self,
        case: &Case<'a>,
        family_intent: &FamilyIntent,
        list: &ResourceId,
    ) -> Result<Found<'a>, Blocker> {
        let world = self.world;
        let names = IpNames::new(world.cluster_name, &family_intent.names, family_intent.address.prefix());
        let mut existing = Vec::new();
        for name in names.known() {
            existing.extend(world.azure.public_ip(&list.join(name))?);
        }
        let is_usable = |ip: &&PublicIp| {
            ip.family == family_intent.names.family
                && self.is_made_for(case, ip)
                && (self.has_its_prefix(case, family_intent, ip)
                    || !self.has_edited_prefix(case, family_intent))
        };
        // Upstream can leave a second IP of the family behind. The one that clients know wins.
        let rank = |ip: &&PublicIp| {
            let is_published = ip.address.is_some_and(|address| case.service.published.contains(&address));
            let is_stale =
                family_intent.address.prefix().is_some() && !self.has_its_prefix(case, family_intent, ip);
            (is_stale, !is_published, world.frontend_of_ip(ip.id()).is_none())
        };
        if let Some(ip) = existing.iter().copied().filter(is_usable).min_by_key(rank) {
            return Ok(Found::Existing(ip));
        }
        let is_free = |id: &ResourceId| {
            existing.iter().all(|ip| ip.id() != id)
                && !self.new_ips.contains(id)
                && world
                    .engine
                    .in_flight
                    .get(id)
                    .is_none_or(|write| write.services.contains(&case.service.uid))
        };
        let free = names.for_new_ip().map(|name| list.join(name)).find(is_free);
        free.map(Found::Missing).ok_or_else(|| {
            let names: Vec<_> = names.for_new_ip().collect();
            Blocker::failed(format!("other public IPs have the names {names:?}, one of which it needs"))
        })
    }

    /// An IP from another prefix than the Service names is kept, unless this process saw the edit. Upstream
    /// ignores a change that gives the same name, and taking over from it must not change a live address.
    pub(super) fn warn_of_other_prefix(
        &self,
        case: &mut Case<'a>,
        family_intent: &FamilyIntent,
        ip: &PublicIp,
    ) {
        if let Some(wanted) =
            family_intent.address.prefix().filter(|_| !self.has_its_prefix(case, family_intent, ip))
        {
            let message = format!(
                "public IP {} is not from prefix {}, and is kept so that the address does not change. \
                 To move to the prefix, remove its annotation, wait for the new address, and add it again",
                ip.id().name(),
                wanted.name()
            );
            case.notices.push(Notice::warning("IgnoredAnnotation", message));
        }
    }

    /// A long cluster name leaves too little of the Service's prefix in the IP's name to tell.
    fn is_made_for(&self, case: &Case<'a>, ip: &PublicIp) -> bool {
        ip.id().name().to_lowercase().contains(&case.service.prefix)
            || self.has_just_created(case, ip)
            || case.frontends().any(|frontend| frontend.public_ip() == Some(ip.id()))
            || Ownership::of(self.world, ip).is_some_and(|ownership| ownership.lists(case.service))
    }

    fn has_its_prefix(&self, case: &Case<'a>, family_intent: &FamilyIntent, ip: &PublicIp) -> bool {
        // Basic IPs have no prefixes.
        self.world.config.load_balancer.sku == Sku::Basic
            || ip.prefix.as_ref() == family_intent.address.prefix()
            || self.has_just_created(case, ip)
    }

    fn has_just_created(&self, case: &Case<'a>, ip: &PublicIp) -> bool {
        self.world.engine.new_ips.get(ip.id()) == Some(&case.service.uid)
    }

    fn has_edited_prefix(&self, case: &Case<'a>, family_intent: &FamilyIntent) -> bool {
        let settled = self.world.engine.settled_prefixes.get(&(case.uid(), family_intent.names.family));
        settled.is_some_and(|settled| settled.as_ref() != family_intent.address.prefix())
    }
}
