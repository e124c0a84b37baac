//! What the caller passes to one step of the engine, and what it gets back.

use std::{collections::BTreeMap, time::Instant};

use super::{azure_cache::Read, drift::Repair, write_task::WriteTask};
use crate::load_balancer::{
    intent::Uid,
    plan::{Orphan, Outcome},
};

/// Whether this process holds the Lease that writes need.
#[derive(Clone, Debug, PartialEq)]
pub enum LockState {
    Held,
    Pending,
    Refused(String),
}

pub struct Step {
    /// The reads to start now.
    pub reads: Vec<Read>,
    /// The writes to start now.
    pub tasks: Vec<WriteTask>,
    /// A write is running, or would start if the lock were held.
    pub needs_lock: bool,
    pub outcomes: BTreeMap<Uid, Outcome>,
    pub orphans: Vec<Orphan>,
    /// The repairs of drift that have finished since the last step.
    pub repairs: Vec<Repair>,
    /// The kind of each resource whose writes someone else keeps undoing.
    pub contested: Vec<&'static str>,
    /// When to step again if nothing else happens.
    pub wake_at: Option<Instant>,
}
