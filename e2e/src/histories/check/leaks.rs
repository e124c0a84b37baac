//! What may be left when a Service has gone, and what must be.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::Value;

use super::view::{address_of, managed_destinations};
use super::{Checker, Rule, Verdict, View, require};
use crate::histories::keys::{IP_GROUP, NO_FLOATING_IP};
use crate::histories::world::estate::{
    self, FRONTENDS, OTHER_CLUSTERS_ADDRESS, PROBES, RULES, is_foreign_ip,
};
use crate::histories::world::kubernetes::Service;
use crate::json::Json;
use crate::simulator::{GROUP, Id, Kind};

/// A Service whose finalizer was removed by hand.
pub struct Orphan {
    pub service: Service,
    pub claims: BTreeSet<IpAddr>,
    /// The running controller saw it go, and so must clean up.
    pub is_remembered: bool,
    /// The rules that it had, if no controller saw it go.
    rules: Vec<Id>,
    /// Public IPs whose tag names it. Only its clean-up takes the name off, even where it has moved away.
    tagged: Vec<Id>,
}

impl Checker {
    pub fn finalizer_stripped(&mut self, view: &View<'_>, service: &Service, is_seen: bool) {
        let rules =
            view.children_of(&service.prefix(), RULES).into_iter().filter_map(|rule| Id::at(rule, ""));
        let rules = rules.filter(|_| !is_seen && view.azure.is_at_rest()).collect();
        let tagged = view
            .azure
            .documents(Kind::PublicIp)
            .filter(|(_, ip)| users(ip).any(|user| user == service.key()));
        self.orphans.push(Orphan {
            tagged: tagged.map(|(id, _)| id.clone()).collect(),
            service: service.clone(),
            claims: view.claims(service),
            is_remembered: is_seen,
            rules,
        });
    }

    pub fn controller_stopped(&mut self) {
        self.has_restarted = true;
        self.overruled_tags.forget_attempts();
        self.orphans.iter_mut().for_each(|orphan| orphan.is_remembered = false);
    }

    /// A documented limit: nothing leads to an unattached IP in a group that its Services no longer name.
    pub fn controller_started(&mut self, view: &View<'_>) {
        for (id, ip) in
            view.azure.documents(Kind::PublicIp).filter(|(id, _)| !id.group().eq_ignore_ascii_case(GROUP))
        {
            let users = ip["tags"]["k8s-azure-service"].text("");
            let is_named = view
                .services()
                .any(|service| users.contains(&service.key()) && service.get(IP_GROUP) == Some(id.group()));
            let is_attached = view
                .children(FRONTENDS)
                .any(|frontend| Id::at(frontend, "/properties/publicIPAddress").as_ref() == Some(id));
            self.strays.extend((!is_named && !is_attached).then(|| id.clone()));
        }
        // Nor to a user's IP that was opened for a Service which stopped asking before it had a frontend.
        let users_ips = view.azure.documents(Kind::PublicIp).filter(|(id, _)| is_foreign_ip(id.name()));
        self.stray_destinations.extend(users_ips.filter_map(|(_, ip)| address_of(ip)).filter(|address| {
            view.security_group_names(*address)
                && view.frontend_at(*address).is_none()
                && view.services().all(|service| !view.claims(service).contains(address))
        }));
    }

    pub(super) fn forgotten(&self) -> impl Iterator<Item = &Orphan> {
        self.orphans.iter().filter(|orphan| !orphan.is_remembered)
    }

    /// Azure keeps a frontend and a public IP for as long as a rule refers to them.
    pub(super) fn orphans_are_intact(&self, view: &View<'_>, deleted: Option<&Id>) -> Verdict {
        for rule in self.orphans.iter().flat_map(|orphan| &orphan.rules).filter(|_| !self.is_tampered) {
            let stays =
                view.azure.stored(rule).is_some() && deleted.is_none_or(|deleted| !deleted.contains(rule));
            require!(
                stays,
                Rule::OrphansAreLeftAlone,
                "rule {} is removed, and nobody saw its Service go",
                rule.name()
            );
        }
        Ok(())
    }

    /// Whether an address is there for another Service's sake, be that one an orphan.
    fn is_wanted_by_others(&self, view: &View<'_>, service: &Service, address: Option<IpAddr>) -> bool {
        address.is_some_and(|address| {
            view.sharers(service, address).next().is_some()
                || self.orphans.iter().any(|orphan| orphan.claims.contains(&address))
        })
    }

    pub(super) fn has_left(&self, view: &View<'_>, service: &Service) -> Verdict {
        let (prefix, name) = (service.prefix(), service.key());
        for (id, stored) in view.azure.documents(Kind::LoadBalancer) {
            for balancer in [stored].into_iter().chain(view.azure.in_effect(id)) {
                let mut children =
                    [RULES, PROBES, FRONTENDS].into_iter().flat_map(|list| balancer.items(list));
                let left = children.find(|child| {
                    child.text("/name").starts_with(&prefix)
                        && !self.is_wanted_by_others(view, service, view.frontend_address(child))
                });
                let left = left.map(|child| child.text("/id"));
                require!(left.is_none(), Rule::FinalizerGoesLast, "{name} is let go before {left:?}");
            }
        }
        for (id, ip) in view.azure.documents(Kind::PublicIp).filter(|(id, _)| id.name().contains(&prefix)) {
            let is_needed = self.is_wanted_by_others(view, service, address_of(ip))
                || users(ip).any(|user| user != name)
                || self.strays.contains(id);
            require!(is_needed, Rule::FinalizerGoesLast, "{name} is let go before public IP {}", id.name());
        }
        for address in service.addresses().filter(|address| view.security_group_names(*address)) {
            let is_needed = self.is_wanted_by_others(view, service, Some(address));
            require!(is_needed, Rule::FinalizerGoesLast, "{name} is let go while the NSG names {address}");
        }
        Ok(())
    }

    pub fn nothing_is_left(&self, view: &View<'_>) -> Verdict {
        let is_orphans = |name: &str, address: Option<IpAddr>| {
            self.forgotten().any(|orphan| {
                name.contains(&orphan.service.prefix())
                    || address.is_some_and(|own| orphan.claims.contains(&own))
            })
        };
        for child in [RULES, FRONTENDS, PROBES].into_iter().flat_map(|list| view.children(list)) {
            let name = child.text("/name");
            let may_stay = ["out", "theirs"].contains(&name)
                || is_orphans(name, view.frontend_address(child))
                || (name.starts_with("cluster-service-shared") && self.forgotten().next().is_some());
            require!(may_stay, Rule::NothingLeaks, "{} is left", child.text("/id"));
        }
        for (id, balancer) in view.azure.documents(Kind::LoadBalancer) {
            let may_stay = !balancer.items(FRONTENDS).is_empty() || self.forgotten().next().is_some();
            require!(may_stay, Rule::NothingLeaks, "load balancer {} is left", id.name());
            for pool in
                balancer.items("/properties/backendAddressPools").iter().map(|pool| pool.text("/name"))
            {
                let may_stay = !pool.starts_with("default-") || self.forgotten().next().is_some();
                require!(may_stay, Rule::NothingLeaks, "pool {pool} is left");
            }
        }
        for (id, ip) in view.azure.documents(Kind::PublicIp) {
            let is_claimed = |user: &str| {
                self.forgotten().any(|orphan| orphan.service.key() == user && orphan.tagged.contains(id))
            };
            let may_stay = users(ip).all(is_claimed)
                || is_foreign_ip(id.name())
                || self.strays.contains(id)
                || is_orphans(id.name(), address_of(ip));
            require!(may_stay, Rule::NothingLeaks, "public IP {} is left, tagged {}", id.name(), ip["tags"]);
        }
        for (id, _) in view.azure.documents(Kind::PrivateLinkService) {
            require!(self.forgotten().next().is_some(), Rule::NothingLeaks, "{} is left", id.name());
        }
        let group = view.azure.in_effect(&estate::security_group()).unwrap_or(&Value::Null);
        for (rule, destination) in managed_destinations(group) {
            let may_stay = self.may_stay_open(view, rule, destination);
            require!(may_stay, Rule::NothingLeaks, "{} still names {destination}", rule.text("/name"));
        }
        Ok(())
    }

    fn may_stay_open(&self, view: &View<'_>, rule: &Value, destination: &str) -> bool {
        let Ok(address) = destination.parse::<IpAddr>() else { return false };
        let node = view.kubernetes.nodes.iter().find(|node| node.addresses().any(|own| own == address));
        // What went while no controller ran looks like another cluster's, and only a needed write prunes that.
        let is_untraceable = destination.starts_with("198.51.100.") || node.is_some_and(|node| node.is_gone);
        destination == OTHER_CLUSTERS_ADDRESS
            || (self.has_restarted && is_untraceable)
            || self.stray_destinations.contains(&address)
            || self.forgotten().any(|orphan| {
                orphan.claims.contains(&address)
                    || view.frontend_at(address).is_some()
                    || (node.is_some()
                        && (orphan.service.is_on(NO_FLOATING_IP) || opens_node_port(rule, &orphan.service)))
            })
    }
}

/// As it still does if floating IP was turned on just before the Service went.
fn opens_node_port(rule: &Value, service: &Service) -> bool {
    let opened = rule.items("/properties/destinationPortRanges");
    service.ports.iter().any(|port| opened.contains(&port.node_port.to_string().into()))
}

/// An IP without the tag has one user, with no name.
fn users(ip: &Value) -> impl Iterator<Item = &str> {
    ip["tags"]["k8s-azure-service"].text("").split(',')
}
