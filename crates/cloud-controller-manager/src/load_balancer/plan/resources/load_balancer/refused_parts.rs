//! Heals a load balancer that an earlier process left `Failed`, whose last good state is not known.
//!
//! It still shows the setting that Azure could not apply, and every write would repeat it. So the rule, probe
//! or new frontend that Azure's error names is taken out. Nothing else of its Service is, and never an address
//! that the status shows.

use std::collections::HashSet;

use azure_cloud::{
    arm::ResourceId,
    network::{Frontend, Rule},
};

use super::{builder::LoadBalancerBuilder, treatment::Treatment};
use crate::load_balancer::plan::{blocker::Failure, inputs::Quarantine};

impl LoadBalancerBuilder<'_, '_> {
    pub(super) fn withdraw_refused_parts(&mut self) {
        let observed = self.observed;
        if !observed.azure.was_found_failed(self.id) {
            return;
        }
        for index in self.services_with(|treatment| treatment == Treatment::Keep) {
            let service = self.decisions[index].service;
            let (Some(Quarantine::Refused(failure) | Quarantine::NarrowingRefused(failure)), Some(children)) =
                (observed.engine.quarantined.get(&service.uid), service.children_on(self.id))
            else {
                continue;
            };
            let Failure::WriteFailed { error, .. } = failure else { continue };
            if service.is_paused() {
                continue;
            }
            let message = error.message.to_lowercase();
            let words = message.split(|letter: char| !(letter.is_alphanumeric() || ".-_".contains(letter)));
            let words: HashSet<_> = words.map(|word| word.trim_end_matches('.')).collect();
            let is_named = |name: &str| words.contains(name.to_lowercase().as_str());

            let is_unpublished = |frontend: &Frontend| {
                let address = observed.azure.address_of(frontend);
                address
                    .is_ok_and(|address| address.is_none_or(|address| !service.published.contains(&address)))
            };
            let (frontends, staying): (Vec<&Frontend>, Vec<_>) =
                children.frontends.iter().partition(|frontend| {
                    is_named(frontend.id.name())
                        && is_unpublished(frontend)
                        && !observed.is_shared(frontend, service)
                });
            // A Service's only frontend goes by the treatment of a Service that never had an address.
            let frontends = if staying.is_empty() { Vec::new() } else { frontends };

            // The rules of one port have the same settings in both families.
            let is_at_fault = |rule: &&&Rule| {
                is_named(&rule.name) || rule.probe.as_ref().is_some_and(|id| is_named(id.name()))
            };
            let port_of = |rule: &Rule| (rule.protocol, rule.frontend_port);
            let ports: Vec<_> = children.rules.iter().filter(is_at_fault).map(|rule| port_of(rule)).collect();
            let (rules, staying): (Vec<&Rule>, Vec<_>) = children.rules.iter().partition(|rule| {
                ports.contains(&port_of(rule))
                    || frontends.iter().any(|frontend| frontend.id == rule.frontend)
            });
            if rules.is_empty() && frontends.is_empty() {
                continue;
            }
            let in_use: HashSet<&ResourceId> =
                staying.iter().filter_map(|rule| rule.probe.as_ref()).collect();
            let probes = children
                .probes
                .iter()
                .filter(|probe| !in_use.contains(&self.id.child("probes", &probe.name)));
            self.edit.probes.remove.extend(probes.map(|probe| probe.name.clone()));
            self.edit.rules.remove.extend(rules.iter().map(|rule| rule.name.clone()));
            self.edit.frontends.remove.extend(frontends.iter().map(|frontend| frontend.id.name().into()));
            self.affected.insert(index);
        }
    }
}
