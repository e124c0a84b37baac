//! What the choice of addresses looks up, and what it remembers from one Service to the next.

use std::{
    cell::{OnceCell, RefCell},
    collections::{HashMap, HashSet},
    net::IpAddr,
};

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, PublicIp},
};

use crate::load_balancer::plan::{
    decide::{dns_labels::DnsLabelClaims, pool_choice::PoolChooser},
    observed::Observed,
};

pub struct Binder<'o, 'a> {
    pub(super) observed: &'o Observed<'a>,
    /// The private frontends of the cluster's load balancers.
    pub(super) private_frontends: HashMap<IpAddr, &'a Frontend>,
    /// How many Services pin each public address or IP name.
    pub(super) pins: HashMap<String, usize>,
    pub(super) labels: DnsLabelClaims,
    pub(super) pool_chooser: PoolChooser<'o, 'a>,
    /// The public IPs that older Services in this plan are about to create.
    pub(super) new_ips: HashSet<ResourceId>,
    /// The addresses of Ready nodes, which most plans never need.
    pub(super) node_addresses: OnceCell<HashSet<IpAddr>>,
    /// Built on demand, for each resource group in which an address is pinned.
    pub(super) ips_by_address: RefCell<HashMap<ResourceId, HashMap<IpAddr, &'a PublicIp>>>,
}

impl<'o, 'a> Binder<'o, 'a> {
    pub fn new(observed: &'o Observed<'a>) -> Self {
        let ours = observed.load_balancers.iter().filter(|load_balancer| observed.is_ours(load_balancer));
        let frontends = ours.flat_map(|load_balancer| &load_balancer.frontends);
        let mut pins = HashMap::new();
        for lenient in observed.services.iter().map(|service| &service.lenient) {
            let names = lenient.ip_names.iter().map(|name| name.to_lowercase());
            names
                .chain(lenient.pinned_addresses.iter().map(IpAddr::to_string))
                .for_each(|pin| *pins.entry(pin).or_default() += 1);
        }
        let private_frontends =
            frontends.filter_map(|frontend| Some((frontend.private_address()?, frontend))).collect();
        Self {
            observed,
            private_frontends,
            pins,
            labels: DnsLabelClaims::default(),
            pool_chooser: PoolChooser::new(observed),
            new_ips: HashSet::new(),
            node_addresses: OnceCell::new(),
            ips_by_address: RefCell::default(),
        }
    }
}
