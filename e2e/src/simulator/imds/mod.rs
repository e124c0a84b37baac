//! The instance metadata service (IMDS). It reads what `compute` and `network` have stored.

mod documents;
mod scheduled_events;
