//! Builds the writes for each kind of Azure resource from the `Decisions`, which it only reads.
//!
//! Each folder may use `observed/`, `decide/` and the results of those before it in this order: `pools`,
//! `nsg`, `load_balancer`, `private_link`, `public_ip`.

pub mod load_balancer;
pub mod nsg;
pub mod pools;
pub mod private_link;
pub mod public_ip;
