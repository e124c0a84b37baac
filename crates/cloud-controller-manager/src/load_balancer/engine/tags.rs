//! Keeps the [`TagHistory`] of each resource, from which the planner knows what tags are worth writing.

use std::{collections::HashMap, time::Instant};

use azure_cloud::{
    arm::{ArmError, ProvisioningState, ResourceId},
    network::{LoadBalancerEdit, PrivateLinkSettings, PublicIpEdit, SecurityGroupEdit},
    tags::{TagHistory, Tags},
};

use super::Engine;
use crate::load_balancer::{
    intent::Goal,
    plan::{Action, Write},
    snapshot::Item,
};

/// The keys of the tags that say whose a resource is. Nothing is created without them.
const OWNERSHIP_KEYS: &str = "k8s-azure-";

fn tags_of(item: &Item) -> Option<&Tags> {
    match item {
        Item::LoadBalancer(balancer) => Some(&balancer.tags),
        Item::PublicIp(ip) => Some(&ip.tags),
        Item::SecurityGroup(group) => Some(&group.tags),
        Item::PrivateLink(link) => Some(&link.settings.tags),
        _ => None,
    }
}

fn ip_tags_of(item: &Item) -> Option<Tags> {
    if let Item::PublicIp(ip) = item { Some(Tags::from_iter(&ip.ip_tags)) } else { None }
}

/// The tags in a write's body. `None` for a write that has none.
fn sent_tags<'t>(action: &'t Action, before: &'t Tags) -> Option<&'t Tags> {
    match action {
        Action::CreateIp(ip) => Some(&ip.tags),
        Action::PutPrivateLink(settings) => Some(&settings.tags),
        Action::EditIp(PublicIpEdit { tags, .. })
        | Action::EditLoadBalancer(LoadBalancerEdit { tags, .. })
        | Action::EditSecurityGroup(SecurityGroupEdit { tags, .. }) => Some(tags.as_ref().unwrap_or(before)),
        _ => None,
    }
}

fn changes_only_tags(action: &Action, item: &Item) -> bool {
    match (action, item) {
        (Action::EditIp(edit), _) => {
            edit.dns_label.is_none() && !edit.upgrade_to_standard && *edit != PublicIpEdit::default()
        }
        (Action::EditLoadBalancer(edit @ LoadBalancerEdit { tags: Some(_), .. }), _) => {
            *edit == LoadBalancerEdit { tags: edit.tags.clone(), ..Default::default() }
        }
        (Action::EditSecurityGroup(edit @ SecurityGroupEdit { tags: Some(_), .. }), _) => {
            *edit == SecurityGroupEdit { tags: edit.tags.clone(), ..Default::default() }
        }
        (Action::PutPrivateLink(settings), Item::PrivateLink(link)) => {
            *settings == PrivateLinkSettings { tags: settings.tags.clone(), ..link.settings.clone() }
        }
        _ => false,
    }
}

impl Engine {
    /// Whether a write changes only tags that nothing waits for, and so may yield to any other.
    pub(super) fn is_only_for_tags(&self, write: &Write) -> bool {
        let is_leaving =
            |uid| self.cluster.services.get(uid).is_some_and(|known| known.service.goal == Goal::Remove);
        self.snapshot.item(&write.id).is_some_and(|item| {
            changes_only_tags(&write.action, item) && item.resource().state != ProvisioningState::Failed
        }) && !write.services.iter().any(is_leaving)
    }

    /// Call it before the snapshot takes in the read that followed the write.
    /// Returns whether Azure refused the tags, which the next plan then leaves out.
    pub(super) fn record_tags(&mut self, write: &Write, error: Option<&ArmError>, now: Instant) -> bool {
        let item = self.snapshot.item(&write.id);
        let is_alone = item.is_some_and(|item| changes_only_tags(&write.action, item));
        let record = |histories: &mut HashMap<ResourceId, TagHistory>, before: &Tags, sent: &Tags| {
            let history = histories.entry(write.id.clone()).or_default();
            let Some(error) = error else {
                history.succeeded(before, sent);
                return false;
            };
            let is_optional = item.is_some() || sent.iter().any(|(key, _)| !key.starts_with(OWNERSHIP_KEYS));
            sent != before && is_optional && history.failed(sent, error, is_alone, now)
        };
        let (before, mut is_refused) = (item.and_then(tags_of).cloned().unwrap_or_default(), false);
        if let Some(sent) = sent_tags(&write.action, &before) {
            is_refused |= record(&mut self.memory.tags, &before, sent);
        }
        if let Action::EditIp(PublicIpEdit { ip_tags: Some(sent), .. }) = &write.action {
            let before = item.and_then(ip_tags_of).unwrap_or_default();
            is_refused |= record(&mut self.memory.ip_tags, &before, &Tags::from_iter(sent));
        }
        is_refused
    }

    /// Compares what was written with what has been read since.
    pub(super) fn review_tags(&mut self, now: Instant) {
        let (memory, snapshot) = (&mut self.memory, &self.snapshot);
        let review = |id: &ResourceId, history: &mut TagHistory, read: fn(&Item) -> Option<Tags>| {
            history.expire(now);
            let item = snapshot.item(id);
            if memory.in_flight.contains_key(id) || item.is_some_and(|item| item.resource().state.is_busy()) {
                return true;
            }
            // Of a resource that does not exist, only the refusal of its creation is worth keeping.
            let Some(current) = item.and_then(read) else { return history.retry_at().is_some() };
            let keys = history.observe(&current);
            if !keys.is_empty() {
                tracing::info!(id = id.short(), ?keys, "leaving tags that Azure does not keep as written");
            }
            !history.is_empty()
        };
        memory.tags.retain(|id, history| review(id, history, |item| tags_of(item).cloned()));
        memory.ip_tags.retain(|id, history| review(id, history, ip_tags_of));
    }

    pub(super) fn next_tag_retry(&self) -> Option<Instant> {
        self.memory.tags.values().chain(self.memory.ip_tags.values()).filter_map(TagHistory::retry_at).min()
    }
}
