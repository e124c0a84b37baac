//! Values that are random in Azure, and here are the same in every run.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

pub fn guid(serial: u64) -> String {
    format!("00000000-0000-4000-8000-{serial:012x}")
}

/// A number that looks random, and is the same in every run.
pub fn stable_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
