//! The folders that the harness reads and writes.

use std::path::{Path, PathBuf};

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is inside the workspace")
}

/// Holds the Kubernetes binaries, and the files of running and failed clusters.
pub fn cache() -> std::io::Result<PathBuf> {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let cache = workspace().join(target).join("e2e");
    std::fs::create_dir_all(&cache)?;
    Ok(cache)
}
