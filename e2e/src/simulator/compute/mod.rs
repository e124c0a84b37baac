//! Microsoft.Compute: VMs, scale sets and their instances. A machine is a VM or a scale set instance.
//!
//! It may use `model`, `state` and `validation`, and has `network` check the interfaces that it makes.

mod admission;
mod instance_view;
mod instances;
mod machines;
mod scale_set;
mod spec;

pub use machines::Machine;
pub(super) use machines::NICS;
pub use spec::{MachineKind, MachineSpec};
