//! The steps of installing a program into the cache, from conda-forge or from an archive.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use ring::digest::{Algorithm, digest};

use super::paths;
use super::tools::{find_on_path, run_tool};

/// Returns the folder `<name>-<version>` of the cache, which `install` fills unless an earlier run did.
pub fn install_once(name: &str, version: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let cache = paths::cache()?;
    // Tests start side by side, and only one may install.
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    let prefix = cache.join(format!("{name}-{version}"));
    let installed = prefix.join("installed");
    if !installed.exists() {
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        install(&prefix)?;
        fs::write(installed, "")?;
    }
    Ok(prefix)
}

/// `micromamba` or `conda`, if either is on `PATH`.
pub fn find_conda() -> Option<PathBuf> {
    ["micromamba", "conda"].into_iter().find_map(find_on_path)
}

pub fn install_from_conda_forge(conda: &Path, prefix: &Path, packages: &[impl AsRef<OsStr>]) -> Result<()> {
    let mut command = Command::new(conda);
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
    run_tool(command.arg("--prefix").arg(prefix).args(packages))
}

pub fn download(url: &str, file: &Path) -> Result<()> {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--location", "--retry", "3", url, "--output"]);
    run_tool(curl.arg(file))
}

/// Unpacks a `.tar.gz` whose files lie `depth` folders deep.
pub fn extract(archive: &Path, depth: usize, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let mut tar = Command::new("tar");
    run_tool(tar.arg("-xzf").arg(archive).arg(format!("--strip-components={depth}")).arg("-C").arg(folder))
}

/// In hexadecimal.
pub fn checksum_of(file: &Path, algorithm: &'static Algorithm) -> Result<String> {
    Ok(digest(algorithm, &fs::read(file)?).as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}
