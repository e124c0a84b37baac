//! Azure access shared by `cloud-controller-manager` and `cloud-node-manager`.

pub mod arm;
pub mod backoff;
pub mod compute;
pub mod config;
pub mod family;
pub mod node;
pub mod tags;
