//! The end state of one Service. The controller may give up on it only for a reason that is seen here too.

use std::net::IpAddr;

use super::spec::Origin;
use super::view::{address_of, arm_protocol};
use super::{Checker, Rule, Verdict, View, broken, require};
use crate::histories::keys::*;
use crate::histories::story::{Family, Pools};
use crate::histories::world::estate::{FRONTENDS, OUTBOUND_BALANCER, RULES, cluster_name};
use crate::histories::world::kubernetes::Service;
use crate::json::Json;
use crate::simulator::{GROUP, Id, Kind, PrivateLink};

/// What the controller says of a Service.
#[derive(Debug)]
pub enum Standing {
    Ready,
    Failed(String),
    Waiting(String),
    Absent,
}

impl Checker {
    pub fn has_converged(&self, view: &View<'_>, service: &Service, standing: Standing) -> Verdict {
        let name = service.key();
        if !service.is_live() {
            require!(!service.has_finalizer, Rule::Converges, "{name} keeps its finalizer: {standing:?}");
            return Ok(());
        }
        let is_invalid = service.is_invalid(view.setup);
        match standing {
            Standing::Ready if !is_invalid => self.matches_spec(view, service),
            Standing::Failed(_) if is_invalid || self.is_obstructed(view, service) => {
                self.fails_closed(view, service)
            }
            Standing::Failed(why) | Standing::Waiting(why) => {
                broken(Rule::Converges, format!("{name} is stuck with no cause: {why}"))
            }
            _ => broken(Rule::Converges, format!("{name} is {standing:?}, and is invalid: {is_invalid}")),
        }
    }

    fn fails_closed(&self, view: &View<'_>, service: &Service) -> Verdict {
        let is_open_by_hand = service.is_on(NO_SECURITY_RULES) || !service.has_bad_range();
        let own = service
            .addresses()
            .filter(|address| !is_open_by_hand && !self.is_shared(view, service, *address));
        for connection in own.flat_map(|address| service.connections(address)) {
            let is_outsider =
                !service.allows(connection.client) && !super::spec::is_private(connection.client);
            let is_let_in = is_outsider && view.connect(&connection).is_ok();
            require!(
                !is_let_in,
                Rule::ClosedStaysClosed,
                "{} has a bad range, and lets in {connection:?}",
                service.key()
            );
        }
        Ok(())
    }

    /// Whether something outside a valid Service, or a spec that may be read either way, stands in its way.
    fn is_obstructed(&self, view: &View<'_>, service: &Service) -> bool {
        let is_pinned = |family: &Family| {
            !matches!(service.origin(*family), Origin::Made { .. } | Origin::Private { pin: None, .. })
        };
        let is_several = view.setup.pools == Pools::SeveralBalancers;
        let has_unused_typo = service
            .annotations
            .values()
            .any(|value| ["nonsense", "1", "many", "no_good"].contains(&value.as_str()));
        let shared: Vec<_> =
            view.claims(service).into_iter().filter(|own| self.is_shared(view, service, *own)).collect();
        has_unused_typo
            || (!service.is_on(INTERNAL) && service.ports.iter().any(|port| port.protocol == "SCTP"))
            || service.families.iter().any(|family| lacks_address(view, service, *family))
            || shared.iter().any(|address| port_is_taken(view, service, *address))
            || (is_several && service.get(CONFIGURATIONS).is_some() && service.families.iter().any(is_pinned))
            // Frontends that others use cannot move, nor can one Service be on two load balancers.
            || (is_several && !shared.is_empty() && (service.get(CONFIGURATIONS).is_some() || service.families.len() > 1))
            || label_is_taken(view, service, !shared.is_empty())
            || link_is_obstructed(view, service, !shared.is_empty())
            || all_ports_are_taken(view, service)
            || is_over_limit(view, service)
    }
}

fn lacks_address(view: &View<'_>, service: &Service, family: Family) -> bool {
    let version = if family == Family::V4 { "IPv4" } else { "IPv6" };
    let ips = |group: Option<String>| {
        view.azure.documents(Kind::PublicIp).filter(move |(id, ip)| {
            id.group().eq_ignore_ascii_case(group.as_deref().unwrap_or(GROUP))
                && ip.text("/properties/publicIPAddressVersion") == version
        })
    };
    match service.origin(family) {
        Origin::Named { group, name } => !ips(group).any(|(id, _)| id.name().eq_ignore_ascii_case(&name)),
        Origin::Pinned { group, address } => {
            !ips(group).any(|(_, ip)| address_of(ip) == address.parse().ok())
        }
        Origin::Made { prefix, .. } => {
            prefix.is_some_and(|prefix| prefix.ends_with('6') != (family == Family::V6))
        }
        Origin::Private { pin: None, .. } => false,
        Origin::Private { pin: Some(pin), subnet } => {
            let starts = if subnet.as_deref() == Some("other") {
                ["10.225.", "fd00:224:0:1:"]
            } else {
                ["10.224.", "fd00:224::"]
            };
            let holders = [Kind::Nic, Kind::InstanceNic, Kind::PrivateLinkService]
                .map(|kind| view.azure.documents(kind));
            let mut taken = holders
                .into_iter()
                .flatten()
                .flat_map(|(_, holder)| holder.items("/properties/ipConfigurations"));
            subnet.as_deref() == Some(MISSING)
                || !starts.iter().any(|start| pin.starts_with(start))
                || taken.any(|configuration| configuration.text("/properties/privateIPAddress") == pin)
        }
    }
}

fn port_is_taken(view: &View<'_>, service: &Service, address: IpAddr) -> bool {
    let theirs = view.children(RULES).filter(|rule| !rule.text("/name").starts_with(&service.prefix()));
    theirs.filter(|rule| view.rule_address(rule) == Some(address)).any(|rule| {
        let (protocol, number) = (rule.text("/properties/protocol"), rule.number("/properties/frontendPort"));
        let clashes = service.ruled_ports().any(|port| {
            number == Some(port.number)
                && (protocol == arm_protocol(port) || protocol == "All" || port.protocol == "SCTP")
        });
        clashes || number == Some(0) || service.has_ha_ports()
    })
}

/// Without floating IP, which a private IPv6 frontend never has, a pool takes only one HA ports rule.
fn all_ports_are_taken(view: &View<'_>, service: &Service) -> bool {
    let claims_pool = |family: &Family| {
        (*family == Family::V6 || service.is_on(NO_FLOATING_IP))
            && view.children(RULES).any(|rule| {
                !rule.text("/name").starts_with(&service.prefix())
                    && rule.number("/properties/frontendPort") == Some(0)
                    && !rule.flag("/properties/enableFloatingIP")
                    && view.rule_address(rule).map(Family::of) == Some(*family)
            })
    };
    service.has_ha_ports() && service.families.iter().any(claims_pool)
}

fn label_is_taken(view: &View<'_>, service: &Service, is_shared: bool) -> bool {
    let Some(label) = service.get(DNS_LABEL).filter(|_| !service.is_on(INTERNAL)) else { return false };
    view.azure.documents(Kind::PublicIp).any(|(id, ip)| {
        let holder = ip["tags"]["k8s-azure-dns-label-service"].text("");
        let is_others = !holder.is_empty() && holder != service.key();
        let is_own = id.name().contains(&service.prefix()) && !is_shared;
        (is_shared && is_others)
            || (!label.is_empty() && ip.text("/properties/dnsSettings/domainNameLabel") == label && !is_own)
    })
}

/// A link that cannot be made fails the Service, but need not stop its rules from following its spec.
fn link_is_obstructed(view: &View<'_>, service: &Service, is_shared: bool) -> bool {
    let subnet = service.get(LINK_SUBNET).or(service.get(SUBNET));
    let is_offered = match view.azure.settings.private_link {
        PrivateLink::WithoutIpPools => view.setup.pools == Pools::ByInterface,
        PrivateLink::Anywhere => true,
        PrivateLink::Unavailable => false,
    };
    let is_impossible = !is_offered
        || (!service.is_on(INTERNAL) && !service.is_on(NO_FLOATING_IP))
        || service.families == [Family::V6]
        || service.get(LINK_COUNT) == Some("9")
        || subnet == Some(MISSING)
        || (subnet == Some("other") && service.get(LINK_ADDRESSES).is_some());
    // A link can be neither renamed nor moved, and its name and static address may be another's.
    let is_in_the_way = |(id, _): (&Id, _)| {
        is_shared
            || service.get(LINK_NAME).or(service.get(LINK_ADDRESSES)).is_some()
            || !id.group().eq_ignore_ascii_case(service.get(LINK_GROUP).unwrap_or(GROUP))
    };
    service.is_on(LINK)
        && (is_impossible || view.azure.documents(Kind::PrivateLinkService).any(is_in_the_way))
}

/// Whether a load balancer of its kind has no room for it beside what the others have there.
fn is_over_limit(view: &View<'_>, service: &Service) -> bool {
    let (limits, families) = (&view.azure.settings.limits, service.families.len());
    let rules = families * service.ruled_ports().count();
    let kin = view.azure.documents(Kind::LoadBalancer).filter(|(id, _)| {
        let is_internal = id.name().ends_with("-internal") && id.name() != cluster_name(view.setup);
        is_internal == service.is_on(INTERNAL) && id.name() != OUTBOUND_BALANCER
    });
    rules > limits.rules
        || kin.into_iter().any(|(_, balancer)| {
            let is_own = |child: &&serde_json::Value| child.text("/name").starts_with(&service.prefix());
            let others = |list| balancer.items(list).iter().filter(|child| !is_own(child)).count();
            let left_to_others =
                view.others(service).any(|other| !view.claims(other).is_disjoint(&view.claims(service)));
            let frontends = if left_to_others { balancer.items(FRONTENDS).len() } else { others(FRONTENDS) };
            others(RULES) + rules > limits.rules || frontends + families > limits.frontends
        })
}
