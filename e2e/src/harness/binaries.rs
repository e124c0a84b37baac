//! The two programs under test.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::paths;

const CONTROLLER: &str = "cloud-controller-manager";
const NODE_MANAGER: &str = "cloud-node-manager";

pub struct Binaries {
    pub controller: PathBuf,
    pub node_manager: PathBuf,
}

impl Binaries {
    /// Those in the folder `E2E_BINARIES`, or else this checkout's, built once for the process.
    pub fn get() -> Result<&'static Self> {
        Self::get_or_build(Self::build_for_tests)
    }

    /// For benchmarks. It must come before the first cluster starts.
    pub fn use_release_builds() -> Result<()> {
        Self::get_or_build(Self::build_for_release).map(drop)
    }

    fn get_or_build(build: fn() -> Result<Self>) -> Result<&'static Self> {
        static BINARIES: OnceLock<Result<Binaries>> = OnceLock::new();
        let find = || env::var_os("E2E_BINARIES").map_or_else(build, |folder| Self::within(folder.as_ref()));
        BINARIES.get_or_init(find).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    fn within(folder: &Path) -> Result<Self> {
        let find =
            |name| folder.join(name).canonicalize().with_context(|| format!("E2E_BINARIES has no {name}"));
        Ok(Self { controller: find(CONTROLLER)?, node_manager: find(NODE_MANAGER)? })
    }

    fn build_for_tests() -> Result<Self> {
        // With `--workspace`, dependencies get the features that they were built with for this crate.
        let built = cargo_build(&["--workspace", "--bin", CONTROLLER, "--bin", NODE_MANAGER])?;
        Ok(Self {
            controller: executable(&built, CONTROLLER)?,
            node_manager: executable(&built, NODE_MANAGER)?,
        })
    }

    /// Each by itself, so that neither gets the other's features.
    fn build_for_release() -> Result<Self> {
        let build = |name| executable(&cargo_build(&["--release", "--package", name])?, name);
        Ok(Self { controller: build(CONTROLLER)?, node_manager: build(NODE_MANAGER)? })
    }
}

/// Returns cargo's messages. Cargo has let go of its lock by the time that it runs a test or a program.
fn cargo_build(selection: &[&str]) -> Result<Vec<Value>> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--quiet"]).args(selection);
    cargo.arg("--message-format=json-render-diagnostics").current_dir(paths::workspace());
    for (name, _) in env::vars_os() {
        // Build scripts such as ring's watch these, so passing ours on would rebuild half the tree.
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "the binaries do not build");
    Ok(serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?)
}

fn executable(messages: &[Value], name: &str) -> Result<PathBuf> {
    let of_target = messages.iter().filter(|message| message["target"]["name"] == name);
    let mut paths = of_target.filter_map(|message| message["executable"].as_str());
    paths.next().map(PathBuf::from).with_context(|| format!("cargo did not report {name}"))
}
