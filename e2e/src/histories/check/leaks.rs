//! Checks that a deleted Service leaves nothing behind, beyond the limits that `docs/reliability.md` lists.

use std::net::IpAddr;

use serde_json::Value;

use super::checker::ForceDeleted;
use super::view::{address_of, managed_destinations};
use super::{CheckResult, Checker, Rule, View, require};
use crate::histories::environment::azure::{
    FRONTENDS, LINKED_FRONTEND, PROBES, RULES, is_foreign_ip, nsg_id,
};
use crate::histories::environment::kubernetes::Service;
use crate::histories::environment::other_cluster;
use crate::json::Json;
use crate::simulator::{Id, Kind};

impl Checker {
    /// Notes what a Service has at the moment when its finalizer is removed by hand.
    pub fn service_force_deleted(&mut self, view: &View<'_>, service: &Service, is_seen: bool) {
        let mut rules = Vec::new();
        if !is_seen && view.azure.is_at_rest() {
            let own = view.children_of(&service.prefix(), RULES);
            rules.extend(own.into_iter().filter_map(|rule| Id::at(rule, "")));
        }
        let ips = view.azure.documents(Kind::PublicIp);
        let tagged = ips.filter(|(_, ip)| tagged_services(ip).any(|user| user == service.key()));
        self.force_deleted.push(ForceDeleted {
            service: service.clone(),
            claims: view.claims(service),
            is_known_to_controller: is_seen,
            rules,
            tagged_ips: tagged.map(|(id, _)| id.clone()).collect(),
        });
    }

    pub fn controller_stopped(&mut self) {
        self.has_restarted = true;
        self.overruled_tags.forget_attempts();
        for deleted in &mut self.force_deleted {
            deleted.is_known_to_controller = false;
        }
    }

    /// Notes what a new controller has no way to find, and so cannot be expected to clean up.
    pub fn controller_started(&mut self, view: &View<'_>) {
        // Nothing ties us to a user's IP that the NSG opened for a Service which gave it up before it had a
        // frontend.
        let users_ips = view.azure.documents(Kind::PublicIp).filter(|(id, _)| is_foreign_ip(id.name()));
        self.untraceable_destinations.extend(users_ips.filter_map(|(_, ip)| address_of(ip)).filter(
            |address| {
                view.nsg_names(*address)
                    && view.frontend_at(*address).is_none()
                    && view.services().all(|service| !view.claims(service).contains(address))
            },
        ));
    }

    /// Only the rules are checked, since Azure keeps a frontend and a public IP while a rule refers to them.
    pub(super) fn orphans_are_intact(&self, view: &View<'_>, being_deleted: Option<&Id>) -> CheckResult {
        if self.has_drifted {
            return Ok(());
        }
        for rule in self.force_deleted.iter().flat_map(|deleted| &deleted.rules) {
            let stays =
                view.azure.stored(rule).is_some() && being_deleted.is_none_or(|id| !id.contains(rule));
            require!(
                stays,
                Rule::OrphansAreLeftAlone,
                "rule {} is removed, and nobody saw its Service go",
                rule.name()
            );
        }
        Ok(())
    }

    /// Whether another Service claims the address, even one that was force-deleted.
    fn is_wanted_by_others(&self, view: &View<'_>, service: &Service, address: Option<IpAddr>) -> bool {
        address.is_some_and(|address| {
            view.sharers(service, address).next().is_some()
                || self.force_deleted.iter().any(|deleted| deleted.claims.contains(&address))
        })
    }

    /// Checks that a Service has nothing left in Azure at the moment when it loses its finalizer.
    pub(super) fn is_cleaned_up(&self, view: &View<'_>, service: &Service) -> CheckResult {
        let (prefix, name) = (service.prefix(), service.key());
        for (id, stored) in view.azure.documents(Kind::LoadBalancer) {
            for load_balancer in [stored].into_iter().chain(view.azure.in_effect(id)) {
                let mut children =
                    [RULES, PROBES, FRONTENDS].into_iter().flat_map(|list| load_balancer.items(list));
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
                || tagged_services(ip).any(|user| user != name)
                || self.is_unmarked(id);
            require!(is_needed, Rule::FinalizerGoesLast, "{name} is let go before public IP {}", id.name());
        }
        for address in service.addresses().filter(|address| view.nsg_names(*address)) {
            let is_needed = self.is_wanted_by_others(view, service, Some(address));
            require!(is_needed, Rule::FinalizerGoesLast, "{name} is let go while the NSG names {address}");
        }
        Ok(())
    }

    /// The last check of a history, once every Service has been deleted.
    pub fn nothing_is_left(&self, view: &View<'_>) -> CheckResult {
        self.no_load_balancer_is_left(view)?;
        self.no_public_ip_is_left(view)?;
        for (id, link) in view.azure.documents(Kind::PrivateLinkService) {
            let frontend = Id::at(link, LINKED_FRONTEND).and_then(|id| view.azure.stored(&id));
            let is_orphan =
                frontend.is_some_and(|it| self.is_orphan(it.text("/name"), view.frontend_address(it)));
            require!(is_orphan, Rule::NothingLeaks, "{} is left", id.name());
        }
        let nsg = view.azure.in_effect(&nsg_id()).unwrap_or(&Value::Null);
        for (rule, destination) in managed_destinations(nsg) {
            let may_stay = self.may_stay_open(view, rule, destination);
            require!(may_stay, Rule::NothingLeaks, "{} still names {destination}", rule.text("/name"));
        }
        Ok(())
    }

    fn no_load_balancer_is_left(&self, view: &View<'_>) -> CheckResult {
        for child in [RULES, FRONTENDS, PROBES].into_iter().flat_map(|list| view.children(list)) {
            let name = child.text("/name");
            let is_foreign = ["out", "theirs", other_cluster::FRONTEND].contains(&name);
            let may_stay = is_foreign
                || self.is_orphan(name, view.frontend_address(child))
                || (name.starts_with("cluster-service-shared") && has_rule(view, "/properties/probe", child));
            require!(may_stay, Rule::NothingLeaks, "{} is left", child.text("/id"));
        }
        for (id, load_balancer) in view.azure.documents(Kind::LoadBalancer) {
            let may_stay = !load_balancer.items(FRONTENDS).is_empty();
            require!(may_stay, Rule::NothingLeaks, "load balancer {} is left", id.name());
            for pool in load_balancer.items("/properties/backendAddressPools") {
                let name = pool.text("/name");
                let may_stay = !name.starts_with("default-")
                    || has_rule(view, "/properties/backendAddressPool", pool)
                    || self.unknown_deletions().any(|deleted| is_pool_of(name, &deleted.service));
                require!(may_stay, Rule::NothingLeaks, "pool {name} is left");
            }
        }
        Ok(())
    }

    fn no_public_ip_is_left(&self, view: &View<'_>) -> CheckResult {
        for (id, ip) in view.azure.documents(Kind::PublicIp) {
            let is_claimed = |user: &str| {
                self.unknown_deletions()
                    .any(|deleted| deleted.service.key() == user && deleted.tagged_ips.contains(id))
            };
            let may_stay = tagged_services(ip).all(is_claimed)
                || is_foreign_ip(id.name())
                || self.is_unmarked(id)
                || id.name().starts_with(other_cluster::NAME)
                || self.is_orphan(id.name(), address_of(ip));
            require!(may_stay, Rule::NothingLeaks, "public IP {} is left, tagged {}", id.name(), ip["tags"]);
        }
        Ok(())
    }

    /// Whether a resource has the name or the address of a Service that the controller does not know of.
    fn is_orphan(&self, name: &str, address: Option<IpAddr>) -> bool {
        self.unknown_deletions().any(|deleted| {
            name.contains(&deleted.service.prefix())
                || address.is_some_and(|own| deleted.claims.contains(&own))
        })
    }

    /// Whether this destination may be left in one of our NSG rules once every Service has gone.
    fn may_stay_open(&self, view: &View<'_>, rule: &Value, destination: &str) -> bool {
        let Ok(address) = destination.parse::<IpAddr>() else { return false };
        let node = view.kubernetes.nodes.iter().find(|node| node.addresses().any(|own| own == address));
        // An address that was given up while no controller ran looks like another cluster's. It is pruned
        // only when the NSG has to be written anyway.
        let is_untraceable = destination.starts_with("198.51.100.") || node.is_some_and(|node| node.is_gone);
        other_cluster::addresses(view.azure).contains(&address)
            || (self.has_restarted && is_untraceable)
            || self.untraceable_destinations.contains(&address)
            || self.unknown_deletions().any(|deleted| {
                deleted.claims.contains(&address)
                    || view.frontend_at(address).is_some()
                    || (node.is_some() && names_node_port(rule, &deleted.service))
            })
    }
}

/// Whether a load balancing rule refers to this child. The rules that are left are checked by themselves.
fn has_rule(view: &View<'_>, reference: &str, child: &Value) -> bool {
    view.children(RULES).any(|rule| Id::at(rule, reference) == Id::at(child, ""))
}

/// A long name is cut short and ends in a hash, so only its start tells whose it is.
fn is_pool_of(name: &str, service: &Service) -> bool {
    let stem = name.trim_end_matches("-ipv6").split('_').next().unwrap_or(name);
    service.key().replace('/', "-").starts_with(stem)
}

/// Whether the security rule names a node port that the Service has, or once had.
fn names_node_port(rule: &Value, service: &Service) -> bool {
    let several = rule.items("/properties/destinationPortRanges").iter();
    let ports = several.chain(rule.pointer("/properties/destinationPortRange"));
    ports.filter_map(|port| port.as_str()?.parse().ok()).any(|port| service.node_ports().contains(&port))
}

/// The Services that the tag of a public IP names. An IP without the tag gives one empty name.
fn tagged_services(ip: &Value) -> impl Iterator<Item = &str> {
    ip["tags"]["k8s-azure-service"].text("").split(',')
}
