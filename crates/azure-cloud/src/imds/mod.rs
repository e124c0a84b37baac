//! The instance metadata service, through which a VM learns about itself without credentials.

mod client;
mod instance;

pub use client::{Imds, ImdsError};
pub use instance::{AddressPair, Instance};
