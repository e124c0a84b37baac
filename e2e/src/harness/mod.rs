//! A real control plane, the simulator and the two real binaries, all on loopback.

mod assets;
mod binaries;
mod chart;
mod cluster;
mod components;
mod control_plane;
mod helm;
mod launch;
mod nodes;
mod objects;
mod process;
mod rbac;
mod review;
mod services;
mod serving;

use std::path::{Path, PathBuf};

pub use assets::kubernetes_binaries;
pub use binaries::Binaries;
pub use chart::{IMAGE_REPOSITORY, manifests, output_of, parse_yaml, render_chart};
pub use cluster::Cluster;
pub use components::kubernetes_component;
pub use control_plane::{ControlPlane, User};
pub use helm::{find_on_path, helm_program};
pub use launch::Launch;
pub use nodes::{UNINITIALISED, condition, has_taint};
pub use objects::Objects;
pub use process::{Exit, Process, free_port};
pub use services::{ServiceSpec, annotation};

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is inside the workspace")
}

/// Holds the Kubernetes binaries, and the files of running and failed clusters.
fn cache() -> std::io::Result<PathBuf> {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let cache = workspace().join(target).join("e2e");
    std::fs::create_dir_all(&cache)?;
    Ok(cache)
}
