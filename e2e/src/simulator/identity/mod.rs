//! Entra ID, AD FS and managed identities: sign-in, and the check of the bearer token on each ARM call.
//!
//! It may use `model` and the state in `Azure`.

mod assertion;
mod bearer;
mod gateway;
mod login;
mod managed_identity;
mod tokens;
