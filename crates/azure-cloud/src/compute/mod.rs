//! Plain VMs, uniform and flexible scale sets behind one [`Machine`] view.

mod by_name;
mod interface;
mod machine;
mod machines;
#[cfg(feature = "models")]
mod pool_member;
mod shared_reads;
#[cfg(test)]
mod tests;
mod views;

pub use interface::Interface;
pub use machine::Machine;
pub use machines::Machines;
#[cfg(feature = "models")]
pub use pool_member::{MemberKind, MembershipEdit, PoolMember, ScaleSet};
pub(crate) use views::lenient;
