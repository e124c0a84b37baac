//! The health probes of a load balancer.

use std::collections::{HashMap, HashSet};

use azure_cloud::{
    arm::ResourceId,
    network::{Probe, ProbeProtocol},
};

use super::{builder::LoadBalancerBuilder, treatment::Treatment};
use crate::load_balancer::{
    intent::{
        RuleIntent,
        annotations::{PORT, PORT_PROBE_PROTOCOL, PROBE_PATH},
    },
    names::{SHARED_PROBE, prefix_of},
    notice::Notice,
    plan::per_service::ServiceIndex,
};

impl<'a> LoadBalancerBuilder<'_, 'a> {
    /// `put` has those that are in the edit already, since rules can share a probe.
    pub(super) fn put_probe(
        &mut self,
        index: ServiceIndex,
        desired: &'a RuleIntent,
        existing: &HashMap<String, &Probe>,
        put: &mut HashSet<&'a Probe>,
    ) {
        let Some(intent) = &desired.probe else { return };
        let existing = existing.get(&intent.probe.name.to_lowercase());
        if existing.is_some_and(|existing| intent.is_satisfied_by(existing)) {
            return;
        }
        self.affected.insert(index);
        if put.insert(&intent.probe) {
            self.edit.probes.put.push(intent.probe.clone());
        }
        if let Some(port) = intent.inferred_for {
            let message = format!(
                "because of its appProtocol, port {port} is probed with GET / \
                 and gets traffic only while that answers 200. \
                 To change that, set {}, or {} to tcp",
                PROBE_PATH.full_key(),
                PORT_PROBE_PROTOCOL.full_key().replace(PORT, &port.to_string())
            );
            let replaces_tcp = existing.is_some_and(|existing| existing.protocol == ProbeProtocol::Tcp);
            let notice = if replaces_tcp {
                Notice::warning("InferredProbe", message)
            } else {
                Notice::normal("InferredProbe", message)
            };
            self.findings.notify(index, notice);
        }
    }

    pub(super) fn remove_probes(&mut self, in_use: &HashSet<ResourceId>) {
        let changing = self.services_with(|treatment| treatment != Treatment::Keep).into_iter().rev();
        let changing: HashMap<_, _> =
            changing.map(|index| (self.decisions[index].service.prefix.as_str(), index)).collect();
        for probe in self.existing.iter().flat_map(|load_balancer| &load_balancer.probes) {
            if changing.is_empty() || in_use.contains(&self.id.child("probes", &probe.name)) {
                continue;
            }
            let owner = changing.get(prefix_of(&probe.name).as_str());
            if owner.is_some() || probe.name.eq_ignore_ascii_case(SHARED_PROBE) {
                self.affected.extend(owner);
                self.edit.probes.remove.push(probe.name.clone());
            }
        }
    }
}
