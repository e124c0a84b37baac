//! The rules, probes and pools of a load balancer.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use azure_cloud::{
    arm::ResourceId,
    network::{Pool, Probe, ProbeProtocol, Rule},
};

use super::{Composer, Role, frontends::Placed};
use crate::load_balancer::{
    intent::{
        RuleIntent, Uid,
        annotations::{PORT, PORT_PROBE_PROTOCOL, PROBE_PATH},
    },
    names::{SHARED_PROBE, prefix_of},
    notice::Notice,
    plan::pool::local_pool_family,
};

impl<'a> Composer<'_, 'a> {
    pub(super) fn compose_children(&mut self, frontends: &Placed, staged: &[(ResourceId, Uid)]) {
        let held_rules = self.existing.map_or(&[][..], |balancer| &balancer.rules);
        let held_probes: HashMap<_, _> = self
            .existing
            .iter()
            .flat_map(|balancer| &balancer.probes)
            .map(|probe| (probe.name.to_lowercase(), probe))
            .collect();
        let (mut superseded, mut probes_put) = (HashSet::new(), HashSet::new());
        for position in self.with_role(|role| role != Role::Stay) {
            let case = &self.cases[position];
            let mut held: HashMap<_, _> = case
                .holding(self.id)
                .iter()
                .flat_map(|holding| &holding.rules)
                .map(|rule| (rule.name.to_lowercase(), *rule))
                .collect();
            for (rule, wanted) in self.wanted_rules(position, frontends) {
                self.put_probe(position, wanted, &held_probes, &mut probes_put);
                let key = rule.name.to_lowercase();
                if held.remove(&key).is_none_or(|held| !rule.is_met_by(held)) {
                    self.involved.insert(position);
                    superseded.insert(key);
                    self.edit.rules.put.push(rule);
                }
            }
            for (key, rule) in BTreeMap::from_iter(held) {
                self.involved.insert(position);
                superseded.insert(key);
                self.edit.rules.remove.push(rule.name.clone());
            }
        }
        let staying = held_rules.iter().filter(|rule| !superseded.contains(&rule.name.to_lowercase()));
        let future = staying.chain(&self.edit.rules.put);
        let in_use: HashSet<_> =
            future.flat_map(|rule| [&rule.probe, &rule.pool]).flatten().cloned().collect();
        self.remove_probes(&in_use);
        self.compose_pools(&in_use, staged);
    }

    fn wanted_rules(&self, position: usize, frontends: &Placed) -> Vec<(Rule, &'a RuleIntent)> {
        let bindings = self.cases[position].bindings().iter();
        let placed =
            bindings.filter_map(|binding| Some((binding, frontends.get(&(position, binding.family()))?)));
        let rules = placed.flat_map(|(binding, frontend)| {
            binding.family_intent.rules.iter().map(move |wanted| {
                let probe = wanted.probe.as_ref().map(|probe| self.id.child("probes", &probe.probe.name));
                (
                    Rule {
                        frontend: frontend.clone(),
                        pool: Some(binding.pool.clone()),
                        probe,
                        ..wanted.rule.clone()
                    },
                    wanted,
                )
            })
        });
        rules.collect()
    }

    fn put_probe(
        &mut self,
        position: usize,
        wanted: &'a RuleIntent,
        held: &HashMap<String, &Probe>,
        put: &mut HashSet<&'a Probe>,
    ) {
        let Some(intent) = &wanted.probe else { return };
        let held = held.get(&intent.probe.name.to_lowercase());
        if held.is_some_and(|held| intent.is_met_by(held)) {
            return;
        }
        self.involved.insert(position);
        if put.insert(&intent.probe) {
            self.edit.probes.put.push(intent.probe.clone());
        }
        if let Some(port) = intent.inferred_for {
            let message = format!(
                "because of its appProtocol, port {port} is probed with GET / and gets traffic only while that answers 200. \
                 To change that, set {}, or {} to tcp",
                PROBE_PATH.full_key(),
                PORT_PROBE_PROTOCOL.full_key().replace(PORT, &port.to_string())
            );
            let replaces_tcp = held.is_some_and(|held| held.protocol == ProbeProtocol::Tcp);
            let notice = if replaces_tcp {
                Notice::warning("InferredProbe", message)
            } else {
                Notice::normal("InferredProbe", message)
            };
            self.cases[position].notices.push(notice);
        }
    }

    fn remove_probes(&mut self, in_use: &HashSet<ResourceId>) {
        let changing = self.with_role(|role| role != Role::Stay).into_iter().rev();
        let changing: HashMap<_, _> =
            changing.map(|at| (self.cases[at].service.prefix.as_str(), at)).collect();
        for probe in self.existing.iter().flat_map(|balancer| &balancer.probes) {
            if changing.is_empty() || in_use.contains(&self.id.child("probes", &probe.name)) {
                continue;
            }
            let owner = changing.get(prefix_of(&probe.name).as_str());
            if owner.is_some() || probe.name.eq_ignore_ascii_case(SHARED_PROBE) {
                self.involved.extend(owner);
                self.edit.probes.remove.push(probe.name.clone());
            }
        }
    }

    fn compose_pools(&mut self, in_use: &HashSet<ResourceId>, staged: &[(ResourceId, Uid)]) {
        let mut wanted = BTreeSet::new();
        for (&position, &role) in &self.roles {
            let case = &self.cases[position];
            let bound = case.bindings().iter().map(|binding| &binding.pool).filter(|_| role == Role::Serve);
            let staged =
                staged.iter().filter(|(pool, uid)| *uid == case.service.uid && pool.is_within(self.id));
            for pool in bound.chain(staged.map(|(pool, _)| pool)) {
                let is_missing = self.existing.is_none_or(|balancer| balancer.pool(pool).is_none());
                self.involved.extend(is_missing.then_some(position));
                if wanted.insert(pool) && is_missing {
                    self.edit.pools.put.push(Pool::empty(pool.clone()));
                }
            }
        }
        let Some(balancer) = self.existing else { return };
        let is_idle = |pool: &&Pool| {
            !in_use.contains(&pool.id)
                && !wanted.contains(&pool.id)
                && pool.interface_members.is_empty()
                && !balancer.used_by_others.contains(&pool.id)
        };
        for pool in balancer.pools.iter().filter(is_idle) {
            // Its name alone does not make a pool a Service's own, where Services have none.
            let is_owner = |at: &usize| {
                let case = &self.cases[*at];
                local_pool_family(self.world, case, &pool.id).is_some()
                    && (case.rules().any(|rule| rule.pool.as_ref() == Some(&pool.id))
                        || (self.world.has_several_balancers() && case.is_leaving()))
            };
            if let Some(owner) = self.with_role(|role| role != Role::Stay).into_iter().find(is_owner) {
                self.involved.insert(owner);
                self.edit.pools.remove.push(pool.id.name().into());
            }
        }
    }
}
