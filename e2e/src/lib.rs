//! Everything needed to run the provider without Azure: a simulator, and a real control plane.

pub mod harness;
pub mod histories;
pub mod json;
pub mod pki;
pub mod simulator;
