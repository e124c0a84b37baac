//! Parses a Service into an [`Intent`], or into the reason why it is invalid. The planner sees only these
//! typed values, never annotation text. Nothing here does I/O or knows what Azure has.
//!
//! # Adding an annotation
//!
//! 1. Add a row to the table in `annotations.rs`, with a syntax from `syntax/`. The warnings for misspelt
//!    keys and odd values follow from it.
//! 2. Read it with `input.annotations.get(&NAME)?`, or `is_on` for a flag, into a field of the type that it
//!    affects:
//!
//!    | It affects | File |
//!    |---|---|
//!    | Which address the Service gets | `address.rs` |
//!    | Load balancing rules | `rules.rs` |
//!    | Health probes | `probes.rs` |
//!    | Who may connect | `access.rs` |
//!    | The Private Link service | `private_link.rs` |
//!    | Cleaning up, so that it is needed even for an invalid Service | `lenient_spec.rs` |
//!    | Anything else | `service_intent.rs` |
//!
//! 3. Use that field in `plan/`.
//! 4. Run `UPDATE_DOCS=1 cargo test`, which rewrites `docs/annotations.md` and the chart's admission policy.

mod access;
mod address;
#[cfg(test)]
mod admission_policy;
mod annotation_values;
pub mod annotations;
mod condition;
mod input;
mod lenient_spec;
mod port;
mod private_link;
mod probes;
#[cfg(test)]
mod reference_page;
mod rules;
mod service;
mod service_intent;
pub mod syntax;
mod warnings;

pub use self::{
    access::Access,
    address::AddressChoice,
    condition::{CONDITION, Condition},
    lenient_spec::LenientSpec,
    port::Port,
    private_link::PrivateLinkIntent,
    rules::RuleIntent,
    service::{FINALIZER, Goal, Service, Uid},
    service_intent::{FamilyIntent, Intent, IpTagsIntent},
};
