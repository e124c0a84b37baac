//! What a working Service is owed from then on, until its own spec asks for something else.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::spec::{Origin, is_private};
use super::view::{Connection, STOPPED, arm_protocol, public_ip_at};
use super::{Checker, Rule, Verdict, View, broken, require};
use crate::histories::keys::*;
use crate::histories::story::{Edit, Family, OtherWriter, Pools};
use crate::histories::world::estate::OTHER_SUBNET_PREFIXES;
use crate::histories::world::kubernetes::Service;
use crate::simulator::Id;

pub struct Promise {
    /// The Service when it last matched its spec.
    was: Service,
    pub addresses: Vec<IpAddr>,
    open: Vec<Connection>,
    closed: Vec<Connection>,
    /// Once open, and given up: whatever the load balancer still forwards must pass the security group.
    fading: Vec<Connection>,
    /// Writes that Azure has refused while it had a bad source range.
    refusals: usize,
}

impl Checker {
    /// Promises are made only while Azure is at rest, so that every later write is planned in knowledge of them.
    pub fn before_edit(&mut self, view: &View<'_>, edit: &Edit) {
        let settled = view.services().filter(|service| {
            view.azure.is_at_rest()
                && service.is_live()
                && !service.is_invalid(view.setup)
                && self.matches_spec(view, service).is_ok()
        });
        let promises: Vec<_> = settled.map(|service| (service.serial, Promise::of(view, service))).collect();
        self.promises.extend(promises);
        let is_tampering =
            matches!(edit, Edit::Other(OtherWriter::DropsOurRule | OtherWriter::DropsOurSecurityRule));
        self.is_tampered |= is_tampering;
        let moves_endpoints =
            matches!(edit, Edit::RemoveNode(_) | Edit::ExcludeNode(..) | Edit::SetEndpoints(..));
        let adds_member =
            matches!(edit, Edit::AddNode(_) | Edit::ExcludeNode(_, false) | Edit::SetEndpoints(..));
        for promise in self.promises.values_mut() {
            // Azure's default rules open a machine's ports to the virtual network, with or without a pool.
            promise.closed.retain(|it| !(adds_member && it.is_to_nodes && is_private(it.client)));
            if is_tampering || (moves_endpoints && promise.was.has_own_pool()) {
                promise.open.clear();
                promise.fading.clear();
            }
        }
    }

    pub fn after_edit(&mut self, view: &View<'_>) {
        self.promises.retain(|serial, promise| {
            let service = view.services().find(|service| service.serial == *serial && service.is_live());
            service.inspect(|service| promise.narrow(view, service)).is_some()
        });
    }

    /// A bad range must fail closed. Once Azure has refused both the Service's write and the one that would
    /// let in only its valid ranges, the only way left is to shut those out too.
    pub fn write_refused(&mut self, view: &View<'_>, is_security_group: bool) {
        for service in view.services().filter(|service| service.has_bad_range()) {
            let Some(promise) = self.promises.get_mut(&service.serial) else { continue };
            promise.refusals += 1;
            if promise.refusals > 1 && is_security_group {
                promise.open.clear();
            }
        }
    }

    pub fn after_change(&self, view: &View<'_>) -> Verdict {
        for Promise { was, addresses, open, closed, fading, .. } in self.promises.values() {
            for address in addresses.iter().filter(|address| !is_private(**address)) {
                let exists = public_ip_at(view.azure, *address).is_some();
                require!(exists, Rule::AddressIsKept, "s{} has lost {address}", was.number);
            }
            for connection in open {
                if let Err(why) = view.connect(connection) {
                    return broken(
                        Rule::TrafficFlows,
                        format!("s{} drops {connection:?}: {why}", was.number),
                    );
                }
            }
            for connection in fading {
                let is_stopped = view.connect(connection).is_err_and(|why| why == STOPPED);
                require!(
                    !is_stopped,
                    Rule::SecurityGroupClosesLast,
                    "s{} is closed too early to {connection:?}",
                    was.number
                );
            }
            for connection in closed {
                let is_open = view.connect(connection).is_ok();
                require!(!is_open, Rule::ClosedStaysClosed, "s{} lets in {connection:?}", was.number);
            }
        }
        Ok(())
    }

    pub(super) fn status_changed(&self, view: &View<'_>, old: &Service, new: &Service) -> Verdict {
        let name = new.key();
        for address in self.promises.get(&new.serial).iter().flat_map(|promise| &promise.addresses) {
            require!(
                new.published.contains(address),
                Rule::AddressIsKept,
                "{name} no longer shows {address}"
            );
        }
        require!(!new.published.is_empty(), Rule::StatusIsTrue, "the status of {name} is withdrawn");
        let may_lack_backends = new.has_own_pool() || new.is_barred_by_outbound_balancer();
        for address in new.addresses().filter(|address| !old.published.contains(address) && !self.is_tampered)
        {
            for connection in
                new.connections(address).iter().filter(|connection| new.allows(connection.client))
            {
                let port = &connection.port;
                let outcome = match view.azure.trace(address, arm_protocol(port), port.number) {
                    Ok(flow) if flow.backends.is_empty() && may_lack_backends => Ok(()),
                    _ => view.connect(connection),
                };
                if let Err(why) = outcome {
                    return broken(Rule::StatusIsTrue, format!("{name} shows {address} too early: {why}"));
                }
            }
        }
        Ok(())
    }
}

impl Promise {
    fn of(view: &View<'_>, service: &Service) -> Self {
        let connections = service.addresses().flat_map(|address| service.connections(address));
        let (open, closed) = connections.partition(|connection| view.connect(connection).is_ok());
        let mut promise = Self {
            was: service.clone(),
            addresses: service.addresses().collect(),
            open,
            closed,
            fading: Vec::new(),
            refusals: 0,
        };
        promise.narrow(view, service);
        promise
    }

    /// Gives up what the Service, or a neighbour on its address, no longer leaves room for.
    fn narrow(&mut self, view: &View<'_>, now: &Service) {
        let was = &self.was;
        let is_shared = |connection: &Connection| view.sharers(now, connection.address).next().is_some();
        let is_denied = |connection: &Connection| {
            let mut deniers = view.others(now).filter(|other| other.denies_all());
            deniers.any(|other| connection.is_to_nodes || view.claims(other).contains(&connection.address))
        };
        let is_wanted = |connection: &Connection| {
            now.allows(connection.client) || (is_private(connection.client) && !now.denies_all())
        };
        self.open.retain(|connection| was.allows(connection.client) || !is_denied(connection));
        self.closed.retain(|connection| {
            !is_shared(connection) && (!is_private(connection.client) || was.denies_all())
        });
        // Even an invalid Service follows its source ranges if one of them cannot be read.
        if now.has_bad_range() || !now.is_invalid(view.setup) {
            self.open.retain(|connection| {
                is_wanted(connection) && (now.allows(connection.client) || !is_denied(connection))
            });
            self.closed.retain(|connection| !is_wanted(connection));
        }
        if now.is_invalid(view.setup) {
            self.fading.clear();
            return;
        }
        self.addresses.retain(|address| keeps(was, now, *address));
        let is_several = view.setup.pools == Pools::SeveralBalancers;
        // An address that another load balancer has takes the Service there, with its other family too.
        let frontends = view.claims(now).into_iter().filter_map(|address| view.frontend_at(address));
        let homes: BTreeSet<_> =
            frontends.filter_map(|frontend| Some(Id::at(frontend, "")?.root())).collect();
        let is_rerouted = (is_several && homes.len() > 1)
            || was.is_on(NO_FLOATING_IP) != now.is_on(NO_FLOATING_IP)
            || (is_several
                && (was.get(CONFIGURATIONS) != now.get(CONFIGURATIONS) || was.is_local != now.is_local));
        let stays = |connection: &Connection| {
            self.addresses.contains(&connection.address)
                && now.ruled_ports().any(|port| *port == connection.port)
                && !is_rerouted
        };
        self.fading.extend(self.open.extract_if(.., |connection| !stays(connection)));
        // A port that is asked for again opens beside its new rule, and either may come first.
        self.fading.retain(|connection| {
            let is_back =
                self.addresses.contains(&connection.address) && now.ports.contains(&connection.port);
            let is_same_kind = was.is_on(INTERNAL) == now.is_on(INTERNAL);
            let is_alone = view.sharers(now, connection.address).next().is_none();
            now.allows(connection.client)
                && !is_back
                && !is_rerouted
                && is_same_kind
                && is_alone
                && !was.has_ha_ports()
                && !now.has_ha_ports()
                && self.addresses.contains(&connection.address)
        });
        self.closed.retain(stays);
    }
}

fn keeps(was: &Service, now: &Service, address: IpAddr) -> bool {
    let (family, text) = (Family::of(address), address.to_string());
    now.families.contains(&family)
        && match (was.origin(family), now.origin(family)) {
            (Origin::Private { subnet: old, .. }, Origin::Private { subnet: new, pin }) => {
                // A guest that drops its pin goes to the subnet that it names.
                let is_in_other = OTHER_SUBNET_PREFIXES
                    .iter()
                    .any(|prefix| prefix.parse::<IpNet>().is_ok_and(|net| net.contains(&address)));
                old == new
                    && pin.map_or(new.is_none_or(|name| (name == "other") == is_in_other), |pin| pin == text)
            }
            (_, Origin::Pinned { address: pin, .. }) => pin == text,
            (old, new @ Origin::Made { .. }) => old == new && now.get(IP_TAGS).is_none(),
            (old, new) => old == new,
        }
}
