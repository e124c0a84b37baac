//! What the engine tells the planner.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::IpAddr,
};

use azure_cloud::{arm::ResourceId, family::Family, tags::TagHistory};

use crate::load_balancer::{
    intent::Uid,
    plan::{EngineState, Migration, Quarantine, Write},
    snapshot::Tick,
};

/// What this process has learnt from its own writes. A restart may safely forget all of it.
#[derive(Default)]
pub struct Memory {
    /// Writes that are running, or whose result has not been read yet, by the resource that they change.
    pub in_flight: BTreeMap<ResourceId, Write>,
    pub quarantined: BTreeMap<Uid, Quarantine>,
    /// Pools that we created and have not filled yet.
    pub new_pools: BTreeSet<ResourceId>,
    /// IPs that we created for a Service's present spec. Creating them again would change nothing.
    pub new_ips: BTreeMap<ResourceId, Uid>,
    pub migrations: BTreeMap<ResourceId, Migration>,
    /// Services whose pause has ended, until they are settled. Only later reads show what was done by hand.
    pub resumed: BTreeMap<Uid, Tick>,
    /// Orphans whose grace period is over, and since when.
    pub due_orphans: BTreeMap<ResourceId, Tick>,
    /// Load balancers whose last write Azure refused because of a failed resource that they refer to.
    pub refused_for_failed_reference: BTreeSet<ResourceId>,
    /// Set while another writer has changed the security group: when it was last read without that change.
    pub nsg_intact_at: Option<Tick>,
    /// Of the resources whose tags Azure has overridden or refused.
    pub tags: HashMap<ResourceId, TagHistory>,
    /// The same for the `ipTags` of public IPs.
    pub ip_tags: HashMap<ResourceId, TagHistory>,
    /// Public IPs whose DNS label could not be removed at the last try.
    pub stuck_dns_labels: BTreeSet<ResourceId>,
    /// The private addresses in a Service's status that Azure says something else has.
    pub taken_addresses: BTreeSet<(Uid, IpAddr)>,
    /// The public IP prefix that each Service asked for when it was first seen, or last settled.
    pub settled_prefixes: HashMap<(Uid, Family), Option<ResourceId>>,
}

impl Memory {
    pub fn view(&self) -> EngineState<'_> {
        EngineState {
            in_flight: &self.in_flight,
            quarantined: &self.quarantined,
            new_pools: &self.new_pools,
            new_ips: &self.new_ips,
            migrations: &self.migrations,
            resumed: &self.resumed,
            due_orphans: &self.due_orphans,
            refused_for_failed_reference: &self.refused_for_failed_reference,
            nsg_intact_at: self.nsg_intact_at,
            tags: &self.tags,
            ip_tags: &self.ip_tags,
            stuck_dns_labels: &self.stuck_dns_labels,
            taken_addresses: &self.taken_addresses,
            settled_prefixes: &self.settled_prefixes,
        }
    }
}
