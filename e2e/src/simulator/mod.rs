//! A strict model of the parts of Azure that the provider uses.
//!
//! [`Azure`] is a deterministic state machine: it has no sockets, and time passes only through
//! [`Azure::advance_to`]. [`front`] puts it on loopback. Where Azure's behaviour is unconfirmed,
//! the model takes the reading that is hardest on a client. It uses none of the product's code.

mod calls;
mod compute;
mod estate;
mod faults;
mod firewall;
pub mod front;
mod id;
mod identity;
mod imds;
mod inspect;
mod lag;
mod links;
mod message;
mod network;
mod operations;
mod permissions;
mod providers;
mod quota;
mod read;
mod references;
mod refusal;
mod render;
mod restrictions;
mod router;
mod scheduled_events;
mod settings;
mod shape;
mod store;
mod tag_policy;
#[cfg(test)]
mod tests;
mod traffic;
mod versions;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use serde_json::Value;

pub use calls::{Call, CallLog};
pub use compute::{Machine, MachineKind, MachineSpec, Power};
pub use estate::*;
pub use faults::{Effect, Fault, Surface};
pub use id::{Id, Kind};
pub use identity::{Application, Certificate, Federation, Login, Proof};
pub use message::{Method, Request, Response};
pub use refusal::Refusal;
pub use settings::{Bucket, Limits, PrivateLink, Quota, Settings, Timings};
pub use tag_policy::TagPolicy;
pub use traffic::Flow;
pub use versions::with_newest_version;

pub struct Azure {
    pub settings: Settings,
    pub application: Application,
    now: Duration,
    serial: u64,
    ordinals: BTreeMap<Id, u64>,
    public_blocks: u32,
    dynamic_ips: BTreeSet<Id>,
    groups: BTreeSet<String>,
    store: store::Store,
    operations: operations::Operations,
    lag: lag::Lag,
    /// When each scale set can accept its next instance update.
    accepting_until: BTreeMap<Id, Duration>,
    faults: Vec<Fault>,
    faults_taken: usize,
    stalled: Vec<Request>,
    usage: quota::Usage,
    network_usage: network::quota::NetworkUsage,
    compute_usage: compute::quota::ComputeUsage,
    logins: Vec<Login>,
    roles: permissions::Roles,
    scheduled_events: scheduled_events::ScheduledEvents,
    watched: traffic::Watched,
    calls: CallLog,
}

impl Azure {
    /// A subscription with nothing in it. See also [`Azure::with_cluster_network`].
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            now: Duration::ZERO,
            serial: 0,
            ordinals: BTreeMap::new(),
            public_blocks: 0,
            dynamic_ips: BTreeSet::new(),
            groups: BTreeSet::new(),
            store: Default::default(),
            operations: Default::default(),
            lag: Default::default(),
            accepting_until: BTreeMap::new(),
            faults: Vec::new(),
            faults_taken: 0,
            stalled: Vec::new(),
            usage: Default::default(),
            network_usage: Default::default(),
            compute_usage: Default::default(),
            application: Application::default(),
            logins: Vec::new(),
            roles: Default::default(),
            scheduled_events: Default::default(),
            watched: Default::default(),
            calls: Default::default(),
        }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    /// The group exists in every subscription.
    pub fn add_group(&mut self, name: &str) {
        self.groups.insert(name.to_lowercase());
    }

    /// Only its name goes: remove its resources first.
    pub fn remove_group(&mut self, name: &str) {
        self.groups.remove(&name.to_lowercase());
    }

    pub fn calls(&self) -> &CallLog {
        &self.calls
    }

    /// What a GET that does not lag would return, without counting as a call.
    pub fn resource(&self, id: &Id) -> Option<Value> {
        self.render(id)
    }

    /// Every resource of a kind, in all groups, without counting as a call.
    pub fn resources(&self, kind: Kind) -> Vec<Value> {
        self.store.ids(kind).iter().filter_map(|id| self.render(id)).collect()
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn next_guid(&mut self) -> String {
        guid(self.next_serial())
    }
}

fn guid(serial: u64) -> String {
    format!("00000000-0000-4000-8000-{serial:012x}")
}

/// A number that looks random, and is the same in every run.
fn scatter(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
