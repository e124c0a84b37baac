//! Azure access shared by `cloud-controller-manager` and `cloud-node-manager`.

pub mod arm;
pub mod auth;
pub mod backoff;
pub mod cloud;
pub mod compute;
pub mod config;
pub mod family;
pub mod imds;
#[cfg(feature = "models")]
pub mod network;
pub mod node;
pub mod process;
pub mod repair_backoff;
pub mod tags;
#[cfg(test)]
mod test_server;
