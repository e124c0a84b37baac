//! Keeps each Service's guarantee up to date, and checks its traffic and its status against it.

use super::bystanders::Bystanders;
use super::guarantee::Guarantee;
use super::spec::is_private;
use super::view::{STOPPED_BY_NSG, arm_protocol, public_ip_at};
use super::{CheckResult, Checker, Rule, View, require, violation};
use crate::histories::environment::kubernetes::Service;
use crate::histories::{Edit, OtherWriter};

impl Checker {
    /// Gives a guarantee to each Service that works, and relaxes those that this edit may disturb. New ones
    /// are given only while Azure is at rest, so that no write which was planned earlier can break them.
    pub fn before_edit(&mut self, view: &View<'_>, edit: &Edit) {
        let settled = view.services().filter(|service| {
            view.azure.is_at_rest()
                && service.is_live()
                && !service.is_invalid(view.setup)
                && self.matches_spec(view, service).is_ok()
        });
        let guarantees: Vec<_> =
            settled.map(|service| (service.serial, Guarantee::of(view, service))).collect();
        self.guarantees.extend(guarantees);
        let is_drift =
            matches!(edit, Edit::Other(OtherWriter::DropsOurRule | OtherWriter::DropsOurSecurityRule));
        self.has_drifted |= is_drift;
        let moves_endpoints =
            matches!(edit, Edit::RemoveNode(_) | Edit::ExcludeNode(..) | Edit::SetEndpoints(..));
        for guarantee in self.guarantees.values_mut() {
            if is_drift || (moves_endpoints && guarantee.service.has_own_pool()) {
                guarantee.open.clear();
                guarantee.closing.clear();
            }
        }
    }

    /// Narrows each guarantee to what its Service still asks for, and drops those of deleted Services.
    pub fn after_edit(&mut self, view: &View<'_>) {
        if self.bystanders.is_outdated(view) {
            self.bystanders = Bystanders::of(view);
        }
        self.guarantees.retain(|serial, guarantee| {
            let service = view.services().find(|service| service.serial == *serial && service.is_live());
            if let Some(service) = service {
                guarantee.narrow(view, service);
            }
            service.is_some()
        });
    }

    /// A bad range must fail closed. Once Azure has refused both the Service's write and the one that would
    /// let in only its valid ranges, the only way left is to shut those out too.
    pub fn write_refused(&mut self, view: &View<'_>, is_nsg: bool) {
        for service in view.services().filter(|service| service.has_bad_range()) {
            let Some(guarantee) = self.guarantees.get_mut(&service.serial) else { continue };
            guarantee.refusals += 1;
            if guarantee.refusals > 1 && is_nsg {
                guarantee.open.clear();
            }
        }
    }

    /// Checks every guarantee, after an operation has finished in Azure.
    pub fn after_operation(&self, view: &View<'_>) -> CheckResult {
        for Guarantee { service, addresses, open, closed, closing, .. } in self.guarantees.values() {
            for address in addresses.iter().filter(|address| !is_private(**address)) {
                let exists = public_ip_at(view.azure, *address).is_some();
                require!(exists, Rule::AddressIsKept, "s{} has lost {address}", service.number);
            }
            for connection in open {
                if let Err(why) = view.connect(connection) {
                    return violation(
                        Rule::TrafficFlows,
                        format!("s{} drops {connection:?}: {why}", service.number),
                    );
                }
            }
            for connection in closing {
                let is_stopped = view.connect(connection).is_err_and(|why| why == STOPPED_BY_NSG);
                require!(
                    !is_stopped,
                    Rule::NsgClosesLast,
                    "s{} is closed too early to {connection:?}",
                    service.number
                );
            }
            for connection in closed {
                let is_open = view.connect(connection).is_ok();
                require!(!is_open, Rule::ClosedStaysClosed, "s{} lets in {connection:?}", service.number);
            }
        }
        self.live_probes_stay(view)
    }

    pub(super) fn status_changed(&self, view: &View<'_>, old: &Service, new: &Service) -> CheckResult {
        let name = new.key();
        for address in self.guarantees.get(&new.serial).iter().flat_map(|guarantee| &guarantee.addresses) {
            require!(
                new.published.contains(address),
                Rule::AddressIsKept,
                "{name} no longer shows {address}"
            );
        }
        require!(!new.published.is_empty(), Rule::StatusIsTrue, "the status of {name} is withdrawn");
        let may_lack_backends = new.has_own_pool() || new.is_blocked_by_outbound_load_balancer();
        for address in new.addresses().filter(|address| !old.published.contains(address) && !self.has_drifted)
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
                    return violation(Rule::StatusIsTrue, format!("{name} shows {address} too early: {why}"));
                }
            }
        }
        Ok(())
    }
}
