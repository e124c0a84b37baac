//! Finds the public IP that a Service pins by its address or its name.

use azure_cloud::network::PublicIp;

use super::binder::Binder;
use crate::load_balancer::{
    intent::{AddressChoice, FamilyIntent},
    plan::{
        blocker::{Blocker, Failure},
        observed::ObservedService,
    },
    snapshot::Query,
};

impl<'a> Binder<'_, 'a> {
    pub(super) fn pinned_ip(
        &self,
        service: &ObservedService<'a>,
        family_intent: &FamilyIntent,
    ) -> Result<&'a PublicIp, Blocker> {
        let (azure, list) = (self.observed.azure, self.observed.named_ip_list(service));
        let in_list = match &family_intent.address {
            AddressChoice::Named(name) => azure.public_ip(&list.join(name)),
            AddressChoice::Pinned(address) => self.observed.ip_at(&list, *address),
            _ => Ok(None),
        };
        let ip = match (in_list, self.followed_pin(service, family_intent)) {
            (_, Some(ip)) if ip.id().collection() == list => Some(ip),
            (_, Some(ip)) if matches!(family_intent.address, AddressChoice::Pinned(_)) => Some(ip),
            (Ok(Some(ip)), _) => Some(ip),
            // A name can stand for another IP in the resource group that the Service names, so that comes first.
            (_, Some(ip)) => match azure.require(Query::List(list.clone()), service.known.seen) {
                Err(unread) if !unread.is_out_of_reach() => return Err(unread.into()),
                _ => Some(ip),
            },
            (_, None) => {
                self.require_named_list(service)?;
                None
            }
        };
        let requested = family_intent.names.family;
        let failure = match ip {
            Some(ip) if ip.family == requested => return Ok(ip),
            Some(ip) => Failure::WrongIpFamily { ip: ip.id().clone(), actual: ip.family, requested },
            None => Failure::PinnedIpMissing {
                resource_group: list.resource_group().into(),
                pin: family_intent.address.clone(),
                field: family_intent.pin_field(),
            },
        };
        Err(azure.fail_after_reread(Query::List(list), service.known.seen, failure))
    }

    /// The IP that the Service has and still pins, wherever it is by now.
    fn followed_pin(
        &self,
        service: &ObservedService<'a>,
        family_intent: &FamilyIntent,
    ) -> Option<&'a PublicIp> {
        self.observed.live_ips_of(service).into_iter().find(|ip| match &family_intent.address {
            AddressChoice::Named(name) => ip.id().name().eq_ignore_ascii_case(name),
            AddressChoice::Pinned(address) => ip.address == Some(*address),
            _ => false,
        })
    }
}
