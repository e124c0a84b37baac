//! The tags that say whose a public IP is. Its name alone never does.

use azure_cloud::{
    network::PublicIp,
    tags::{TagPolicy, Tags},
};

use super::service_prefix_in;
use crate::load_balancer::{intent::Service, plan::world::World};

/// Each tag, with the key that older releases used.
pub const USERS: [&str; 2] = ["k8s-azure-service", "service"];
pub const CLUSTER: [&str; 2] = ["k8s-azure-cluster-name", "kubernetes-cluster-name"];
const LABEL_HOLDER: [&str; 2] = ["k8s-azure-dns-label-service", "kubernetes-dns-label-service"];

fn non_empty(value: Option<&str>) -> Option<&str> {
    value.map(str::trim).filter(|value| !value.is_empty())
}

/// Whether this is `namespace/name`.
fn is_service_key(text: &str) -> bool {
    let is_label = |part: &str| {
        !part.is_empty() && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    text.trim().split_once('/').is_some_and(|(namespace, name)| is_label(namespace) && is_label(name))
}

/// Companies have tags called `Service` too, so an old key counts only in the exact form that upstream wrote.
fn legacy_services<'t>(tags: &'t Tags, legacy: &str) -> Option<&'t str> {
    let (_, value) = tags.iter().find(|(key, _)| *key == legacy)?;
    value.split(',').filter(|item| !item.trim().is_empty()).all(is_service_key).then_some(value)
}

/// The Service that set an IP's DNS label, by its tags.
pub fn label_holder(ip: &PublicIp) -> Option<&str> {
    non_empty(ip.tags.get(LABEL_HOLDER[0]).or_else(|| legacy_services(&ip.tags, LABEL_HOLDER[1])))
}

fn cluster(tags: &Tags) -> Option<&str> {
    non_empty(CLUSTER.iter().find_map(|key| tags.get(key)))
}

/// A value such as `n/a` has the form of a Service's name, so the old key needs something else to back it up.
fn legacy_users<'i>(world: &World<'_>, ip: &'i PublicIp) -> Option<&'i str> {
    let users = legacy_services(&ip.tags, USERS[1])?;
    let exists = |user: &str| {
        let mut services = world.cluster.services.values().map(|known| &known.service);
        services.any(|service| user.trim().split_once('/') == Some((&service.namespace, &service.name)))
    };
    let is_credible = cluster(&ip.tags).is_some()
        || service_prefix_in(world.cluster_name, ip.id().name()).is_some()
        || users.split(',').any(exists);
    is_credible.then_some(users)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ownership {
    /// `namespace/name`, in order of arrival.
    pub users: Vec<String>,
    pub cluster: Option<String>,
    pub label_holder: Option<String>,
}

impl Ownership {
    /// `None` for an IP that is the user's own, or another cluster's. Those are never tagged or deleted.
    pub fn of(world: &World<'_>, ip: &PublicIp) -> Option<Self> {
        let users = ip.tags.get(USERS[0]).or_else(|| legacy_users(world, ip))?;
        let users = users.split(',').map(str::trim).filter(|user| !user.is_empty());
        let (users, cluster): (Vec<_>, _) = (users.map(str::to_owned).collect(), cluster(&ip.tags));
        let is_ours =
            !users.is_empty() && cluster.is_none_or(|name| name.eq_ignore_ascii_case(world.cluster_name));
        is_ours.then(|| Self {
            users,
            cluster: cluster.map(str::to_owned),
            label_holder: label_holder(ip).map(str::to_owned),
        })
    }

    pub fn of_new_ip(world: &World<'_>, service: &Service, has_label: bool) -> Self {
        Self {
            users: vec![service.key()],
            cluster: Some(world.cluster_name.into()),
            label_holder: has_label.then(|| service.key()),
        }
    }

    pub fn lists(&self, service: &Service) -> bool {
        let key = service.key();
        self.users.iter().any(|user| user.eq_ignore_ascii_case(&key))
    }

    /// `current` with these tags, and no other change.
    pub fn only_own_tags(&self, current: &Tags) -> Tags {
        self.tags(&TagPolicy::default(), current, &Tags::default())
    }

    /// What `current` becomes. Neither the config nor an annotation can change whose the IP is.
    pub fn tags(&self, policy: &TagPolicy, current: &Tags, annotated: &Tags) -> Tags {
        let mut tags = policy.apply(current, annotated);
        let users = self.users.join(",");
        for ([key, legacy], value) in [
            (USERS, Some(&users)),
            (CLUSTER, self.cluster.as_ref()),
            (LABEL_HOLDER, self.label_holder.as_ref()),
        ] {
            let fold = |text: &str| text.replace(' ', "").to_lowercase();
            match (value, current.get(key)) {
                (Some(value), Some(held)) if fold(held) == fold(value) => tags.set(key, held),
                (Some(value), _) => tags.set(key, value),
                (None, Some(held)) if held.trim().is_empty() => tags.set(key, held),
                (None, _) => {
                    tags.remove(key);
                    // The old key would be read in its place.
                    if key == CLUSTER[0] || legacy_services(&tags, legacy).is_some() {
                        tags.remove(legacy);
                    }
                }
            }
        }
        tags
    }
}
