//! Who may set a DNS label. An IP has one, and a label is unique in its region and family.

use std::collections::HashMap;

use azure_cloud::{arm::ResourceId, family::Family, network::PublicIp};

use super::{Ownership, ownership::label_holder};
use crate::load_balancer::{
    intent::{Goal, Intent, Service, annotations::DNS_LABEL},
    plan::{Blocker, case::Case, world::World},
    snapshot::Query,
};

/// What older Services in this plan have claimed.
#[derive(Default)]
pub struct Labels {
    by_ip: HashMap<ResourceId, (String, String)>,
    by_label: HashMap<(String, Family), String>,
}

pub enum Availability {
    Free,
    /// It is on an IP that the Service is giving up.
    Soon(ResourceId),
}

fn held_by(label: &str, holder: &str) -> Blocker {
    Blocker::failed(DNS_LABEL.complaint(label, &format!("{holder} holds the DNS label")))
}

fn uses(service: &Service, ip: &PublicIp) -> bool {
    service.goal != Goal::Remove && ip.address.is_some_and(|address| service.published.contains(&address))
}

impl Labels {
    /// Fails if another Service decides the label of this IP.
    pub fn check_shared(
        &mut self,
        world: &World<'_>,
        case: &Case<'_>,
        intent: &Intent,
        ip: &PublicIp,
    ) -> Result<(), Blocker> {
        let Some(label) = &intent.dns_label else { return Ok(()) };
        let (key, current) = (case.service.key(), ip.dns_label.as_deref().unwrap_or_default());
        let tagged = label_holder(ip).filter(|_| !current.is_empty());
        let is_settled = label.eq_ignore_ascii_case(current)
            && tagged.is_none_or(|holder| holder.eq_ignore_ascii_case(&key));
        // A tag that outlived its label, or its Service, holds nothing.
        let holds = |other: &&Service| match (tagged, &other.goal) {
            (Some(holder), _) => other.key().eq_ignore_ascii_case(holder),
            (None, Goal::Serve(intent)) => {
                !current.is_empty()
                    && intent.dns_label.as_ref().is_some_and(|its| its.eq_ignore_ascii_case(current))
            }
            (None, _) => false,
        };
        let others = world
            .cluster
            .services
            .values()
            .map(|known| &*known.service)
            .filter(|other| other.uid != case.service.uid);
        if !is_settled && let Some(holder) = others.filter(|other| uses(other, ip)).find(holds) {
            return Err(held_by(
                label,
                &format!("on public IP {}, Service {}", ip.id().name(), holder.key()),
            ));
        }
        match self.by_ip.entry(ip.id().clone()).or_insert((label.clone(), key)) {
            (claimed, holder) if claimed != label => {
                Err(held_by(label, &format!("on public IP {}, Service {holder}", ip.id().name())))
            }
            _ => Ok(()),
        }
    }

    pub fn for_new_ip(
        &mut self,
        world: &World<'_>,
        case: &Case<'_>,
        intent: &Intent,
        family: Family,
        id: &ResourceId,
    ) -> Result<Option<String>, Blocker> {
        let Some(label) = intent.dns_label.as_ref().filter(|label| !label.is_empty()) else {
            return Ok(None);
        };
        Ok(matches!(self.claim(world, case, label, family, id)?, Availability::Free).then(|| label.clone()))
    }

    /// Fails if an IP other than `id` has the label. Azure still has the last word, for the rest of the region.
    pub fn claim(
        &mut self,
        world: &World<'_>,
        case: &Case<'_>,
        label: &str,
        family: Family,
        id: &ResourceId,
    ) -> Result<Availability, Blocker> {
        let lists = [world.azure.ip_list(None)]
            .into_iter()
            .chain(&case.used_resources.ip_lists | &case.known.used_resources.ip_lists);
        let mut ips = lists.filter_map(|list| world.azure.public_ips(&list).ok()).flatten();
        let has_label = |ip: &&PublicIp| {
            ip.id() != id
                && ip.family == family
                && ip.dns_label.as_ref().is_some_and(|its| its.eq_ignore_ascii_case(label))
        };
        if let Some(other) = ips.find(has_label) {
            let is_tagged =
                Ownership::of(world, other).is_some_and(|ownership| ownership.lists(case.service));
            if is_tagged || other.address.is_some_and(|address| case.addresses().contains(&address)) {
                return Ok(Availability::Soon(other.id().clone()));
            }
            let holder = label_holder(other).map_or(String::new(), |holder| format!(" of Service {holder}"));
            let message = DNS_LABEL
                .complaint(label, &format!("public IP {}{holder} holds the DNS label", other.id().name()));
            return Err(world.azure.lacks(Query::Get(other.id().clone()), case.known.seen, message));
        }
        let key = case.service.key();
        match self.by_label.entry((label.into(), family)).or_insert(key.clone()) {
            holder if *holder != key => Err(held_by(label, &format!("Service {holder}"))),
            _ => Ok(Availability::Free),
        }
    }
}
