//! From a machine to its Node: provider ID, labels and addresses.

mod addresses;
mod disruption;
mod error;
mod facts;
mod labels;
mod provider_id;
mod role;
mod writer;

pub use addresses::PROVIDED_IP;
pub use disruption::SCHEDULED_EVENT;
pub use error::NodeError;
pub use facts::{Facts, Source};
pub use labels::GROUP_LABEL;
pub use provider_id::{is_canonical_provider_id, provider_id_of, vm_of_provider_id};
pub use role::Role;
pub use writer::{NodeWriter, Routing, UNINITIALISED, is_uninitialised};
