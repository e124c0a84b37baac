//! One client for Azure Resource Manager: ids, errors, paging, operations, ETags and throttling.

mod api_version;
mod body;
mod call;
mod client;
mod conditional_write;
mod connections;
mod error;
mod hold;
mod id;
mod network_quota;
mod operation;
mod pace;
mod permissions;
mod precondition;
mod provisioning;
mod reply;
mod resource;
mod scale_set;
mod stack;
#[cfg(test)]
mod tests;
mod throttle;
mod undo;

pub use body::Body;
pub use call::{Call, Observer};
pub use client::{ArmClient, ArmOptions};
pub(crate) use connections::Connections;
pub use error::{ArmError, ErrorKind};
pub use id::{ResourceId, ResourceType};
pub use permissions::Permissions;
pub use precondition::Precondition;
pub use resource::{ProvisioningState, Reference, Resource, null_as_default};
pub use undo::Undo;
