//! Follows Services and Nodes, and remembers those that have gone until they are cleaned up.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use azure_cloud::arm::ResourceId;

use super::Engine;
use crate::{
    cluster::NodeInfo,
    load_balancer::{
        intent::{Goal, Service, Uid},
        plan::{Blocker, EndpointNodes, KnownNode, KnownService, Migration, Outcome, State, UsedResources},
        snapshot::Item,
    },
};

/// Long enough for a deleted Node to leave its pools and rules through any ordinary outage.
const NODE_MEMORY: Duration = Duration::from_secs(3600);
const MIGRATION_PATIENCE: Duration = Duration::from_secs(600);

/// A Service that no longer asks for anything, and has no finalizer or status of ours to patch.
fn departed(service: &Service) -> Arc<Service> {
    Arc::new(Service {
        goal: Goal::Remove,
        version: String::new(),
        has_finalizer: false,
        condition: None,
        notices: Vec::new(),
        ..service.clone()
    })
}

impl Engine {
    /// Takes the whole list. One that is missing from it is left alone, unless it was being deleted.
    pub fn observe_services<'s>(&mut self, services: impl IntoIterator<Item = &'s Arc<Service>>) {
        let mut listed = HashMap::new();
        for service in services {
            if !self.cluster.listed.get(&service.uid).is_some_and(|last| Arc::ptr_eq(last, service)) {
                self.observe_service(service);
            }
            listed.insert(service.uid.clone(), service.clone());
        }
        for uid in std::mem::replace(&mut self.cluster.listed, listed).into_keys() {
            match self.cluster.services.get_mut(&uid) {
                _ if self.cluster.listed.contains_key(&uid) => {}
                Some(known) if known.service.goal == Goal::Remove => known.service = departed(&known.service),
                _ => self.forget_service(&uid),
            }
        }
    }

    /// For a deletion that was seen to happen. With its finalizer gone, only this process knows of it.
    pub fn service_deleted(&mut self, uid: &str) {
        if let Some(known) =
            self.cluster.services.get(uid).filter(|known| known.service.goal != Goal::Foreign)
        {
            self.track(departed(&known.service));
        }
    }

    fn observe_service(&mut self, service: &Arc<Service>) {
        let was_ours =
            self.cluster.services.get(&service.uid).filter(|known| known.service.goal != Goal::Foreign);
        match was_ours {
            Some(known) if service.goal == Goal::Foreign => self.track(departed(&known.service)),
            None if service.goal == Goal::Foreign
                && service.published.is_empty()
                && service.lenient.additional_ips.is_empty() =>
            {
                self.forget_service(&service.uid);
            }
            _ => self.track(service.clone()),
        }
    }

    fn track(&mut self, service: Arc<Service>) {
        let uid = service.uid.clone();
        let last = self.cluster.services.remove(&uid);
        let mut seen = last.as_ref().filter(|last| last.service.asks_same_as(&service)).map(|last| last.seen);
        let seen = *seen.get_or_insert_with(|| {
            self.forgive(&uid);
            self.tick()
        });
        if last.as_ref().is_some_and(|last| last.service.is_paused()) && !service.is_paused() {
            self.memory.resumed.insert(uid.clone(), seen);
        }
        let used_resources = last
            .filter(|_| service.goal != Goal::Foreign)
            .map(|last| last.used_resources)
            .unwrap_or_default();
        self.cluster.services.insert(uid, KnownService { service, seen, used_resources });
    }

    fn forgive(&mut self, uid: &Uid) {
        self.holds.release(uid);
        self.memory.new_ips.retain(|_, owner| owner != uid);
    }

    fn forget_service(&mut self, uid: &Uid) {
        if self.cluster.services.remove(uid).is_some() {
            self.memory.resumed.remove(uid);
            self.forgive(uid);
        }
    }

    pub(super) fn follow(&mut self, uid: &Uid, outcome: &Outcome) {
        let Some(known) = self.cluster.services.get_mut(uid) else { return };
        if outcome.is_settled {
            known.used_resources = UsedResources::default();
        }
        // One that never settles would otherwise hide the drift of its pool for good.
        if outcome.is_settled || matches!(outcome.state, State::Blocked(Blocker::Failed(_))) {
            self.memory.resumed.remove(uid);
        }
        known.used_resources.addresses.extend(&outcome.used_resources.addresses);
        known.used_resources.ip_lists.extend(outcome.used_resources.ip_lists.iter().cloned());
        known
            .used_resources
            .private_link_lists
            .extend(outcome.used_resources.private_link_lists.iter().cloned());
        // Nobody can end the pause of a Service that has gone, so what it had is left as orphans.
        if (outcome.state == State::Removed || known.service.is_paused()) && known.service.version.is_empty()
        {
            self.finished.push(uid.clone());
        }
    }

    /// One step late, so that the caller can still look up the Service behind each outcome.
    pub(super) fn forget_finished(&mut self) {
        for uid in std::mem::take(&mut self.finished) {
            if self.cluster.services.get(&uid).is_some_and(|known| known.service.version.is_empty()) {
                self.forget_service(&uid);
                // It may live on under another controller, with addresses to protect.
                self.cluster.listed.get(&uid).cloned().inspect(|service| self.observe_service(service));
            }
        }
    }

    pub fn observe_nodes<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Arc<NodeInfo>>, now: Instant) {
        let (tick, mut present) = (self.tick(), HashSet::new());
        let is_start = self.cluster.nodes.is_empty();
        for node in nodes {
            present.insert(&node.name);
            let last = self.cluster.nodes.get(&node.name);
            if last.is_some_and(|last| !last.is_deleted && Arc::ptr_eq(&last.node, node)) {
                continue;
            }
            // A Node that turns Ready may be a VM that has just been started, which can now be written.
            let is_same_machine = |last: &&KnownNode| {
                (&last.node.uid, &last.node.provider_id) == (&node.uid, &node.provider_id)
                    && (last.node.ready || !node.ready)
            };
            let seen = last.filter(is_same_machine).map_or(tick, |last| last.seen);
            self.node_added_at = self.node_added_at.max((seen == tick).then_some(now));
            let mut known = KnownNode::new(node.clone(), seen);
            known.had_role_at_start = last.map_or(is_start, |last| {
                last.had_role_at_start && !last.is_deleted && last.role == known.role
            });
            self.cluster.nodes.insert(node.name.clone(), known);
            self.nodes_deleted.remove(&node.name);
        }
        for (name, known) in
            self.cluster.nodes.iter_mut().filter(|(name, known)| !known.is_deleted && !present.contains(name))
        {
            (known.is_deleted, known.seen) = (true, tick);
            self.nodes_deleted.insert(name.clone(), now);
        }
    }

    pub fn observe_endpoints(&mut self, endpoints: EndpointNodes) {
        self.cluster.endpoints = endpoints;
    }

    pub fn observe_unready_endpoint_nodes(&mut self, hosts: EndpointNodes) {
        self.cluster.unready_endpoint_nodes = hosts;
    }

    pub(super) fn expire(&mut self, now: Instant) {
        for (name, _) in self.nodes_deleted.extract_if(|_, at| now >= *at + NODE_MEMORY) {
            self.cluster.nodes.remove(&name);
        }
        let has_ended = |pool: &ResourceId, at: &mut Instant| {
            let Some(Item::LoadBalancer(balancer)) = self.snapshot.item(&pool.top()) else { return true };
            let count = balancer.pool(pool).map_or(usize::MAX, |pool| pool.addresses.len());
            now >= *at + MIGRATION_PATIENCE
                || !matches!(self.memory.migrations.get(pool), Some(Migration::Running { members }) if count < *members)
        };
        let ended: Vec<_> = self.migrations_started.extract_if(has_ended).collect();
        self.memory.migrations.extend(ended.into_iter().map(|(pool, _)| (pool, Migration::Ended)));
    }
}
