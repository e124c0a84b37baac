//! The instance metadata service (IMDS), through which a VM learns about itself without credentials.
//!
//! `client` makes the requests, and `instance` and `events` parse the replies.

mod client;
mod events;
mod instance;

pub use client::{Imds, ImdsError};
pub use events::{DISRUPTIONS, Disruption};
pub use instance::{AddressPair, Instance};
