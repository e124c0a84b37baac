//! The cloud config, `azure.json`.

mod cloud_config;
mod load_balancer;

pub use cloud_config::{CloudConfig, VmType};
pub use load_balancer::{
    ExtendedLocation, LoadBalancerConfig, LoadBalancerEntry, PoolType, SharedProbe, Sku,
};
