//! Finds the public IP that a Service pins by its address or its name.

use std::net::IpAddr;

use azure_cloud::{arm::ResourceId, network::PublicIp};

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
        let azure = self.observed.azure;
        let list = azure.ip_list(service.lenient.ip_resource_group.as_deref());
        let ip = match &family_intent.address {
            AddressChoice::Named(name) => azure.public_ip(&list.join(name))?,
            AddressChoice::Pinned(address) => self.ip_at(&list, *address)?,
            _ => None,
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

    fn ip_at(&self, list: &ResourceId, address: IpAddr) -> Result<Option<&'a PublicIp>, Blocker> {
        let (ips, mut indexes) = (self.observed.azure.public_ips(list)?, self.ips_by_address.borrow_mut());
        let index = indexes
            .entry(list.clone())
            .or_insert_with(|| ips.filter_map(|ip| Some((ip.address?, ip))).collect());
        Ok(index.get(&address).copied())
    }
}
