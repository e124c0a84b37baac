//! Plain VMs, uniform and flexible scale sets behind one [`Machine`] view.

mod by_name;
mod instance_lists;
mod interface;
mod machine;
mod machines;
mod node_name;
#[cfg(feature = "models")]
mod pool_member;
mod private_addresses;
mod shared_reads;
#[cfg(test)]
mod tests;
mod views;

pub use by_name::{ByName, split_instance_name};
pub use interface::Interface;
pub use machine::Machine;
pub use machines::Machines;
pub use node_name::{NameMatch, best_match, short_name};
#[cfg(feature = "models")]
pub use pool_member::{MemberKind, MembershipEdit, PoolMember, ScaleSet};
pub(crate) use views::lenient;
