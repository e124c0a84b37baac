//! Plain VMs, uniform and flexible scale sets behind one [`Machine`] view.

mod machine;

pub use machine::Machine;
