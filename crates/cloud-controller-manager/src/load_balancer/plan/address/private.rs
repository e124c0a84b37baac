//! Private addresses, which exist only as frontends.

use std::net::IpAddr;

use azure_cloud::{
    arm::ResourceId,
    family::Family,
    network::{Frontend, FrontendAddress, Subnet},
};

use super::Binder;
use crate::load_balancer::{
    intent::{AddressChoice, FamilyIntent, Intent},
    notice::Notice,
    plan::{
        Blocker,
        case::{Case, Target},
        private_link::{Attached, attached_to},
    },
    snapshot::Query,
};

fn subnet_and_family(frontend: &Frontend) -> Option<(&ResourceId, Family)> {
    if let FrontendAddress::Private { subnet, family, .. } = &frontend.address {
        Some((subnet, *family))
    } else {
        None
    }
}

fn published_in(case: &Case<'_>, family: Family, subnet: &Subnet) -> Option<IpAddr> {
    case.service.published.iter().copied().find(|address| {
        Family::of(*address) == family
            && subnet.contains(*address)
            && !case.service.lenient.additional_ips.contains(address)
    })
}

impl<'a> Binder<'_, 'a> {
    pub(super) fn private_target(
        &self,
        case: &mut Case<'a>,
        intent: &Intent,
        family_intent: &FamilyIntent,
        balancer: &ResourceId,
    ) -> Result<Target<'a>, Blocker> {
        let (world, family) = (self.world, family_intent.names.family);
        let pinned =
            if let AddressChoice::Pinned(address) = family_intent.address { Some(address) } else { None };
        let is_its_own =
            |frontend: &Frontend| case.owns(frontend.id.name()) && !world.is_shared(frontend, case);
        // A frontend that has only its name may be one that it left to others.
        let is_in_use = |frontend: &Frontend| {
            !world.is_shared(frontend, case)
                || case.rules().any(|rule| rule.frontend == frontend.id)
                || frontend.private_address().is_some_and(|address| case.service.published.contains(&address))
        };
        let mut held: Vec<_> = case
            .frontends()
            .filter(|frontend| {
                subnet_and_family(frontend).is_some_and(|(_, its)| its == family) && is_in_use(frontend)
            })
            .collect();
        held.sort_by_key(|frontend| !frontend.id.is_within(balancer));
        let current = match pinned {
            Some(address) => self.private.get(&address).copied(),
            None => held.first().copied(),
        };
        let fits = |frontend: &&Frontend| {
            let is_in_subnet = |name: &String| {
                subnet_and_family(frontend)
                    .is_some_and(|(subnet, _)| subnet.name().eq_ignore_ascii_case(name))
            };
            let is_guest = pinned.is_some() && !case.owns(frontend.id.name());
            frontend.id.is_within(balancer) && (is_guest || intent.subnet.as_ref().is_none_or(is_in_subnet))
        };
        if let Some(frontend) = current.filter(fits) {
            let needs_new_name =
                is_its_own(frontend) && !family_intent.names.fits_frontend(frontend.id.name());
            if !needs_new_name || matches!(attached_to(world, case, frontend)?, Attached::Foreign) {
                return Ok(Target::Existing(frontend));
            }
        }

        let subnet_name = intent.subnet.as_ref().unwrap_or(&world.config.subnet_name);
        let subnet = world.azure.subnet(subnet_name, case.known.seen)?;
        let subnet_id = subnet.resource.id.clone();
        if let Some(address) = pinned.filter(|address| !subnet.contains(*address)) {
            let prefixes: Vec<_> = subnet.prefixes.iter().map(ToString::to_string).collect();
            let message = format!(
                "the pinned address {address} is not in subnet {subnet_name} ({})",
                prefixes.join(", ")
            );
            return Err(world.azure.lacks(Query::Get(subnet_id), case.known.seen, message));
        }
        let kept = (held.iter().filter_map(|frontend| frontend.private_address()))
            .find(|address| subnet.contains(*address));
        let published = published_in(case, family, subnet).filter(|_| pinned.or(kept).is_none());
        let taken = published.filter(|address| self.is_taken(case, *address, &subnet_id));
        let address = pinned.or(kept).or(published.filter(|_| taken.is_none()));
        // With no address to keep, it goes back to a frontend of its own that others have kept meanwhile.
        let was_its_own = |frontend: &&Frontend| {
            frontend.id.is_within(balancer)
                && subnet_and_family(frontend) == Some((&subnet_id, family))
                && family_intent.names.fits_frontend(frontend.id.name())
        };
        if let Some(frontend) = case.frontends().find(was_its_own).filter(|_| address.is_none()) {
            return Ok(Target::Existing(frontend));
        }
        let zones =
            match held.first().filter(|frontend| frontend.id.is_within(balancer) && is_its_own(frontend)) {
                Some(replaced) => replaced.zones.clone(),
                None => world.azure.zones()?,
            };
        if let Some(taken) = taken {
            let message =
                format!("its frontend is gone and something else has {taken}, so it gets a new address");
            case.notices.push(Notice::warning("AddressInUse", message));
        }
        Ok(Target::New { address: FrontendAddress::Private { subnet: subnet_id, family, address }, zones })
    }

    /// A status can outlive its frontend, and Azure then gives the address to whatever comes next.
    fn is_taken(&self, case: &Case<'a>, address: IpAddr, subnet: &ResourceId) -> bool {
        let world = self.world;
        let is_anothers = |frontend: &Frontend| {
            frontend.private_address() == Some(address)
                && subnet_and_family(frontend).is_some_and(|(its, _)| its == subnet)
                && case.frontends().all(|held| held.id != frontend.id)
        };
        // The address of a Node that is not Ready may be as stale as the Service's.
        let node_addresses = self.node_addresses.get_or_init(|| {
            let nodes = world.cluster.nodes.values().filter(|known| !known.is_deleted && known.node.ready);
            nodes.flat_map(|known| &known.internal_ips).copied().collect()
        });
        world.engine.taken_addresses.contains(&(case.uid(), address))
            || node_addresses.contains(&address)
            || world.balancers.iter().flat_map(|balancer| &balancer.frontends).any(is_anothers)
    }
}
