//! Environment variables, behind a function so that tests can supply their own.

/// Looks up an environment variable. An empty one counts as absent.
pub type EnvLookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
