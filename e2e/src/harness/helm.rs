//! Finds or installs Helm.

use std::env::consts;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ring::digest::SHA256;

use super::install::{checksum_of, download, extract, find_conda, install_from_conda_forge, install_once};
use super::tools::find_on_path;

const VERSION: &str = "4.2.0";
const RELEASES: &str = "https://get.helm.sh";

/// The one on `PATH`, or else one of our own.
pub fn helm_program() -> Result<PathBuf> {
    if let Some(found) = find_on_path("helm") {
        return Ok(found);
    }
    let prefix = install_once("helm", VERSION, |prefix| {
        install(prefix).context("cannot install Helm; put `helm` on PATH")
    })?;
    Ok(prefix.join("bin/helm"))
}

fn install(prefix: &Path) -> Result<()> {
    if let Some(installer) = find_conda() {
        eprintln!("Installing Helm into {} with {}", prefix.display(), installer.display());
        return install_from_conda_forge(&installer, prefix, &[format!("kubernetes-helm={VERSION}")]);
    }
    let system = consts::OS.replace("macos", "darwin");
    let processor = consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    let url = format!("{RELEASES}/helm-v{VERSION}-{system}-{processor}.tar.gz");
    eprintln!("Downloading {url}");
    fs::create_dir_all(prefix)?;
    let (archive, checksum) = (prefix.join("archive"), prefix.join("checksum"));
    download(&url, &archive)?;
    download(&format!("{url}.sha256sum"), &checksum)?;
    unpack(&archive, &fs::read_to_string(checksum)?, &prefix.join("bin"))
}

fn unpack(archive: &Path, checksum_line: &str, folder: &Path) -> Result<()> {
    let found = checksum_of(archive, &SHA256)?;
    ensure!(checksum_line.starts_with(&found), "the archive's SHA-256 is {found}, not {checksum_line}");
    extract(archive, 1, folder)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::harness::tools::run_tool;

    #[test]
    fn helm_is_unpacked_only_if_its_checksum_matches() -> Result<()> {
        let scratch = tempfile::tempdir()?;
        fs::create_dir(scratch.path().join("linux-amd64"))?;
        fs::write(scratch.path().join("linux-amd64/helm"), "program")?;
        run_tool(Command::new("tar").current_dir(&scratch).args(["-czf", "archive", "linux-amd64"]))?;
        let (archive, folder) = (scratch.path().join("archive"), scratch.path().join("bin"));

        assert!(unpack(&archive, "0123  helm.tar.gz", &folder).is_err());
        assert!(!folder.exists());

        unpack(&archive, &format!("{}  helm.tar.gz\n", checksum_of(&archive, &SHA256)?), &folder)?;
        assert_eq!(fs::read_to_string(folder.join("helm"))?, "program");
        Ok(())
    }
}
