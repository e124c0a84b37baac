//! The rules that must always hold. Nothing here uses the product's code: it reads the Services and Azure.

mod excuses;
mod leaks;
mod matching;
mod pools;
mod promises;
mod spec;
mod tags;
mod view;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

pub use excuses::Standing;
pub use pools::no_pool_is_left_empty;
pub use view::{View, public_ip_at};

use super::world::estate::Mark;
use crate::simulator::{Azure, Id, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// A write changes only what is ours, and never a scale set's size.
    OthersAreLeftAlone,
    UpdatesAreConditional,
    NoNeedlessWrite,
    /// A controller sends tags that a policy overrules only once.
    TagWritesEnd,
    InstanceListsAreSpared,
    OrphansAreLeftAlone,
    /// A pool that has rules is not emptied, or left empty, while a usable node exists.
    PoolsHaveMembers,
    /// A connection that the spec still asks for, or that an invalid spec used to, never fails.
    TrafficFlows,
    /// A client that the spec keeps out is never let in.
    ClosedStaysClosed,
    /// A port that a Service gives up stays open until the load balancer has dropped it.
    SecurityGroupClosesLast,
    AddressIsKept,
    AddressLeavesSecurityGroupFirst,
    FinalizerGoesLast,
    StatusIsTrue,
    /// Every Service ends as its spec asks, unless it is at fault itself.
    Converges,
    NothingLeaks,
    NoPanic,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub rule: Rule,
    pub detail: String,
}

pub type Verdict = Result<(), Violation>;

pub fn broken(rule: Rule, detail: String) -> Verdict {
    Err(Violation { rule, detail })
}

macro_rules! require {
    ($condition:expr, $rule:expr, $($detail:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return $crate::histories::check::broken($rule, format!($($detail)+));
        }
    };
}
pub(super) use require;

pub fn instance_lists_are_spared(azure: &Azure) -> Verdict {
    let mut reads = azure.calls().iter().filter(|call| !call.is_write() && call.kind == Some(Kind::Instance));
    match reads.find(|call| call.error_code == "OperationNotAllowed") {
        Some(call) => broken(Rule::InstanceListsAreSpared, format!("a bucket is used up: {call}")),
        None => Ok(()),
    }
}

#[derive(Default)]
pub struct Checker {
    pub marks: Vec<Mark>,
    /// By the Service's serial.
    promises: BTreeMap<i64, promises::Promise>,
    orphans: Vec<leaks::Orphan>,
    /// Another writer has removed something of ours, which the controller learns only at its next refresh.
    is_tampered: bool,
    has_restarted: bool,
    /// Public IPs that a new controller had no way to find.
    strays: Vec<Id>,
    /// Addresses in the security group that a new controller could not tell from another cluster's.
    stray_destinations: Vec<IpAddr>,
    /// By pool, as last seen with no write running.
    usable_members: BTreeMap<Id, BTreeSet<IpAddr>>,
    pub overruled_tags: tags::OverruledTags,
}
