//! The tags and IP tags to write to a public IP of ours. No Service waits for them.

use azure_cloud::{
    network::{IpTags, PublicIp},
    tags::{TagPolicy, Tags},
};

use super::{planner::IpPlanner, users::IpUsers};
use crate::load_balancer::{intent::Intent, notice::Notice, plan::observed::IpOwnership};

impl<'a> IpPlanner<'_, 'a> {
    pub(super) fn new_tags(
        &mut self,
        ip: &PublicIp,
        users: &IpUsers,
        ownership: &IpOwnership,
    ) -> Option<Tags> {
        let (observed, intents) = (self.observed, self.intents(users));
        // The annotation of a user that is not being served is unknown, and may override or want any tag.
        let policy = if users.kept.is_empty() && !intents.is_empty() {
            &observed.config.tags
        } else {
            &TagPolicy::default()
        };
        let desired = ownership.tags(policy, &ip.tags, &annotated_tags(&intents, &ip.tags));
        let history = observed.engine.tag_history(ip.id());
        self.warn(ip, users, "tags", history.problem(&ip.tags, &desired));
        history
            .to_write(&ip.tags, &desired)
            .or_else(|| history.to_write(&ip.tags, &ownership.only_own_tags(&ip.tags)))
    }

    pub(super) fn new_ip_tags(&mut self, ip: &PublicIp, users: &IpUsers) -> Option<IpTags> {
        let intents = self.intents(users).into_iter();
        let asked: Vec<_> = intents.filter_map(|intent| Some(&intent.ip_tags.as_ref()?.tags)).collect();
        if !self.observed.config.load_balancer.mutate_ip_tags || asked.contains(&&ip.ip_tags) {
            return None;
        }
        let desired = *asked.first()?;
        let Some(history) = self.observed.engine.ip_tags.get(ip.id()) else { return Some(desired.clone()) };
        let (current, desired) = (Tags::from_iter(&ip.ip_tags), Tags::from_iter(desired));
        self.warn(ip, users, "IP tags", history.problem(&current, &desired));
        let tags = history.to_write(&current, &desired)?;
        Some(tags.iter().map(|(kind, tag)| (kind.to_owned(), tag.to_owned())).collect())
    }

    fn intents(&self, users: &IpUsers) -> Vec<&'a Intent> {
        users.bound.iter().filter_map(|&index| self.decisions[index].service.intent()).collect()
    }

    fn warn(&mut self, ip: &PublicIp, users: &IpUsers, what: &str, problem: Option<String>) {
        let Some(problem) = problem else { return };
        let message = format!("public IP {} lacks some of its {what}: {problem}", ip.id().name());
        for &index in &users.bound {
            self.findings.notify(index, Notice::warning("TagsNotApplied", &message));
        }
    }
}

/// Where the users of an IP disagree about a tag, the value that it has stays, else the oldest wins.
fn annotated_tags(intents: &[&Intent], current: &Tags) -> Tags {
    let pairs = || intents.iter().rev().flat_map(|intent| intent.tags.iter());
    let in_force = pairs()
        .filter(|(key, value)| current.get(key).is_some_and(|existing| existing.eq_ignore_ascii_case(value)));
    pairs().chain(in_force).collect()
}
