//! The cloud config, `azure.json`.

mod access;
mod cloud_config;
mod document;
mod endpoints;
pub mod keys;
mod load;
mod load_balancer;
mod syntax;
#[cfg(test)]
mod tests;

pub use access::{Access, Credential, Proof, VaultSecret};
pub use cloud_config::{CloudConfig, VmType};
pub(crate) use endpoints::https_url;
pub use endpoints::{Cloud, Endpoints};
pub use load::{Environment, Loaded, process_environment};
pub use load_balancer::{
    ExtendedLocation, LoadBalancerConfig, LoadBalancerEntry, PoolType, SharedProbe, Sku,
};
pub use syntax::read_file;
