//! The controllers of `cloud-controller-manager`.

pub mod cluster;
pub mod context;
pub mod progress;
