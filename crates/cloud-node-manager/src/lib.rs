//! The parts of `cloud-node-manager`.

pub mod flags;
