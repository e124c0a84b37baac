//! From a machine to its Node: provider ID, labels and addresses.

mod provider_id;

pub use provider_id::{provider_id_of, vm_of_provider_id};
