//! Azure access shared by `cloud-controller-manager` and `cloud-node-manager`.

pub mod arm;
pub mod backoff;
pub mod config;
pub mod family;
pub mod tags;
