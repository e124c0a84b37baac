//! Writes a Service's finalizer, addresses, record of public IPs and `LoadBalancerReady` condition.
//!
//! `patch` and `condition` say what a Service should show, `condition_timers` says when the condition is worth
//! a patch of its own, and `patcher` sends the patches. All go to `services/status`, which is what existing
//! clusters' roles allow. This folder reads the engine's outcomes and never calls Azure.

mod condition;
mod condition_timers;
mod patch;
mod patcher;
#[cfg(test)]
mod tests;

pub use condition::condition_patch;
pub use patch::{add_condition, patch_for};
pub(super) use patcher::{Patched, Patcher};
