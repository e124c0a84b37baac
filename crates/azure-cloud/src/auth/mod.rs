//! Gets tokens for ARM from every kind of credential, and adds them to requests.
//!
//! `sign_in` fetches one token, `token_cache` keeps it fresh, and `policy` puts it on each request. The
//! credentials themselves are described in `config`.

mod certificate;
mod error;
mod login;
mod policy;
mod sign_in;
#[cfg(test)]
mod tests;
mod token_cache;
mod vault;

use self::error::SignInError;

pub(crate) use policy::AuthorizePolicy;
pub(crate) use sign_in::SignIn;
pub(crate) use token_cache::TokenCache;
