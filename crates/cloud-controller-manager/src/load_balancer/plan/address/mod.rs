//! Ties each family of a Service to the frontend that it has, or to the one that it needs.

mod guests;
mod managed;
mod private;
mod public;

use std::{
    cell::{OnceCell, RefCell},
    collections::{HashMap, HashSet},
    net::IpAddr,
};

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, FrontendAddress, PublicIp},
};

pub use guests::may_share;

use super::{
    Blocker, Write,
    case::{Binding, Case, Target},
    public_ip::Labels,
    world::World,
};
use crate::load_balancer::intent::{AddressChoice, FamilyIntent, Intent};

pub struct Binder<'w, 'a> {
    world: &'w World<'a>,
    /// The private frontends of the cluster's load balancers.
    private: HashMap<IpAddr, &'a Frontend>,
    /// How many Services pin each public address or IP name.
    pins: HashMap<String, usize>,
    labels: Labels,
    /// The public IPs that older Services in this plan are about to create.
    new_ips: HashSet<ResourceId>,
    /// Most plans never need them.
    node_addresses: OnceCell<HashSet<IpAddr>>,
    /// For each list that an address is pinned in.
    ips_by_address: RefCell<HashMap<ResourceId, HashMap<IpAddr, &'a PublicIp>>>,
}

impl<'w, 'a> Binder<'w, 'a> {
    pub fn new(world: &'w World<'a>, cases: &[Case<'a>]) -> Self {
        let ours = world.balancers.iter().filter(|balancer| world.is_ours(balancer));
        let frontends = ours.flat_map(|balancer| &balancer.frontends);
        let mut pins = HashMap::new();
        for lenient in cases.iter().map(|case| &case.service.lenient) {
            let names = lenient.ip_names.iter().map(|name| name.to_lowercase());
            names
                .chain(lenient.pinned_addresses.iter().map(IpAddr::to_string))
                .for_each(|pin| *pins.entry(pin).or_default() += 1);
        }
        let private =
            frontends.filter_map(|frontend| Some((frontend.private_address()?, frontend))).collect();
        Self {
            world,
            private,
            pins,
            labels: Labels::default(),
            new_ips: HashSet::new(),
            node_addresses: OnceCell::new(),
            ips_by_address: RefCell::default(),
        }
    }

    /// The frontend, on one of the cluster's load balancers, that has an address which the Service pins or
    /// comes back to.
    pub fn pinned_frontend(&self, case: &Case<'a>, intent: &Intent) -> Option<&'a Frontend> {
        let world = self.world;
        let of_stack = |family_intent: &FamilyIntent| match family_intent.address {
            AddressChoice::Pinned(address) if intent.internal => self.private.get(&address).copied(),
            _ if family_intent.address.is_pin() => {
                world.frontend_of_ip(self.pinned_ip(case, family_intent).ok()?.id())
            }
            _ if intent.internal => None,
            _ => self.frontend_left_to_guests(case, family_intent),
        };
        let is_usable = |id: ResourceId| {
            world.is_internal(&id) == intent.internal
                && world.balancer(&id).is_some_and(|balancer| world.is_ours(balancer))
        };
        intent.per_family.iter().filter_map(of_stack).find(|frontend| is_usable(frontend.id.top()))
    }

    /// Plans the IPs that are missing, and fails until all of them exist.
    pub fn bind(
        &mut self,
        case: &mut Case<'a>,
        intent: &'a Intent,
        balancer: &ResourceId,
        writes: &mut Vec<Write>,
    ) -> Result<Vec<Binding<'a>>, Blocker> {
        let world = self.world;
        let ips = if intent.internal {
            vec![None; intent.per_family.len()]
        } else {
            self.public_ips(case, intent, writes)?
        };
        let mut bindings = Vec::new();
        for (family_intent, ip) in intent.per_family.iter().zip(ips) {
            let target = match ip {
                Some(ip) => self.public_target(case, ip, balancer)?,
                None if intent.internal => self.private_target(case, intent, family_intent, balancer)?,
                // Its IP is being replaced, so this family is taken off the load balancer.
                None => continue,
            };
            let pool = world.pool_for(case, intent, family_intent.names.family, balancer);
            bindings.push(Binding { family_intent, target, ip, pool });
        }
        Ok(bindings)
    }
}

impl Binding<'_> {
    /// Whether its new frontend is to have the address that `other` has now.
    pub fn takes_address_of(&self, other: &Frontend) -> bool {
        matches!(&self.target, Target::New { address, .. } if is_same_address(address, &other.address))
    }
}

pub fn is_same_address(one: &FrontendAddress, other: &FrontendAddress) -> bool {
    AddressKey::of(one).is_some_and(|one| Some(one) == AddressKey::of(other))
}

/// What makes two frontends rivals.
#[derive(PartialEq, Eq, Hash)]
pub enum AddressKey {
    Public(ResourceId),
    Private(IpAddr),
}

impl AddressKey {
    /// `None` for an address that Azure has yet to choose.
    pub fn of(address: &FrontendAddress) -> Option<Self> {
        match address {
            FrontendAddress::Public(id) => Some(Self::Public(id.clone())),
            FrontendAddress::Private { address, .. } => address.map(Self::Private),
            FrontendAddress::Other => None,
        }
    }
}
