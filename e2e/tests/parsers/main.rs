//! Whatever comes in as text: nothing panics, and no name can alter a URL's path or query.

mod annotations;
mod config;
mod hostile;
mod ids;
mod recorder;
mod replies;
