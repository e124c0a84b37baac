//! Orphans that were made together, and that are spared or deleted together.

use std::{collections::BTreeSet, net::IpAddr};

use azure_cloud::{
    arm::ResourceId,
    network::{Child, Frontend, LoadBalancer, Pool, Probe, PublicIp, Rule, SecurityRule},
};

use super::orphan::OrphanKind;

/// An address with all that serves it, or a piece that has been left by itself.
#[derive(Default)]
pub struct OrphanSet<'a> {
    pub load_balancer: Option<&'a LoadBalancer>,
    pub frontend: Option<&'a Frontend>,
    pub rules: Vec<&'a Rule>,
    pub probes: Vec<&'a Probe>,
    pub pools: Vec<&'a Pool>,
    pub ip: Option<&'a PublicIp>,
    pub address: Option<IpAddr>,
    pub legacy_rules: Vec<&'a SecurityRule>,
    /// Of the Services that it was made for.
    pub prefixes: BTreeSet<String>,
    pub spared_because: Option<&'static str>,
}

impl OrphanSet<'_> {
    /// The first reason is the one that is told.
    pub fn spare_if(&mut self, applies: bool, reason: &'static str) {
        self.spared_because = self.spared_because.or(applies.then_some(reason));
    }

    pub fn parts(&self, security_group: &ResourceId) -> Vec<(ResourceId, OrphanKind)> {
        fn within<C: Child>(
            parent: &ResourceId,
            children: &[&C],
            kind: OrphanKind,
        ) -> Vec<(ResourceId, OrphanKind)> {
            children.iter().map(|child| (parent.child(C::COLLECTION, child.name()), kind)).collect()
        }
        let mut parts = Vec::from_iter(self.ip.map(|ip| (ip.id().clone(), OrphanKind::PublicIp)));
        if let Some(load_balancer) = self.load_balancer.map(LoadBalancer::id) {
            parts.extend(within(load_balancer, self.frontend.as_slice(), OrphanKind::Frontend));
            parts.extend(within(load_balancer, &self.rules, OrphanKind::Rule));
            parts.extend(within(load_balancer, &self.probes, OrphanKind::Probe));
            parts.extend(within(load_balancer, &self.pools, OrphanKind::Pool));
        }
        parts.extend(within(security_group, &self.legacy_rules, OrphanKind::SecurityRule));
        parts
    }
}
