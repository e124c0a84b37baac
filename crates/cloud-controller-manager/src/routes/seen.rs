//! The routes that this process has seen serve one of its Nodes. That is evidence which the table lacks; a
//! restart forgets it, and a route that is then in doubt is kept.

use std::{collections::HashMap, net::IpAddr};

use azure_cloud::network::Route;
use ipnet::IpNet;

#[derive(Debug, Default)]
pub struct SeenRoutes(HashMap<IpNet, Seen>);

#[derive(Debug)]
struct Seen {
    name: String,
    /// The last next hop that was the Node's own address.
    node_address: Option<IpAddr>,
}

impl SeenRoutes {
    fn get(&self, route: &Route) -> Option<&Seen> {
        self.0.get(&route.prefix?).filter(|seen| seen.name.eq_ignore_ascii_case(&route.name))
    }

    pub fn contains(&self, route: &Route) -> bool {
        self.get(route).is_some()
    }

    /// Whether the route still leads to where its Node once was.
    pub fn led_to_node(&self, route: &Route) -> bool {
        route.next_hop.is_some() && self.get(route).is_some_and(|seen| seen.node_address == route.next_hop)
    }

    pub fn add(&mut self, route: &Route, leads_to_node: bool) {
        let node_address =
            if leads_to_node { route.next_hop } else { self.get(route).and_then(|seen| seen.node_address) };
        self.0.extend(route.prefix.map(|prefix| (prefix, Seen { name: route.name.clone(), node_address })));
    }

    /// Forgets the routes that have left the table.
    pub fn retain(&mut self, routes: &[Route]) {
        let present: Vec<_> =
            routes.iter().filter(|route| self.contains(route)).filter_map(|route| route.prefix).collect();
        self.0 = present.iter().filter_map(|prefix| self.0.remove_entry(prefix)).collect();
    }
}
