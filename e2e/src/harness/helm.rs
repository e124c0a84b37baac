//! Finds or installs Helm.

use std::env::{self, consts};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ring::digest::{SHA256, digest};

use super::process::run_tool;

const VERSION: &str = "4.2.0";
const RELEASES: &str = "https://get.helm.sh";

pub fn find_on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// The one on `PATH`, or else one of our own.
pub fn helm_program() -> Result<PathBuf> {
    if let Some(found) = find_on_path("helm") {
        return Ok(found);
    }
    let cache = super::cache()?;
    // Tests start side by side, and only one may install.
    let lock = File::create(cache.join("helm.lock"))?;
    lock.lock()?;
    let prefix = cache.join(format!("helm-{VERSION}"));
    let installed = prefix.join("installed");
    if !installed.exists() {
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        install(&prefix).context("cannot install Helm; put `helm` on PATH")?;
        fs::write(installed, "")?;
    }
    Ok(prefix.join("bin/helm"))
}

fn install(prefix: &Path) -> Result<()> {
    if let Some(installer) = ["micromamba", "conda"].into_iter().find_map(find_on_path) {
        eprintln!("Installing Helm into {} with {}", prefix.display(), installer.display());
        let mut command = Command::new(installer);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
        return run_tool(command.arg("--prefix").arg(prefix).arg(format!("kubernetes-helm={VERSION}")));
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

fn download(url: &str, file: &Path) -> Result<()> {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--location", "--retry", "3", url, "--output"]);
    run_tool(curl.arg(file))
}

fn unpack(archive: &Path, checksum_line: &str, folder: &Path) -> Result<()> {
    let found = sha256(archive)?;
    ensure!(checksum_line.starts_with(&found), "the archive's SHA-256 is {found}, not {checksum_line}");
    fs::create_dir_all(folder)?;
    run_tool(Command::new("tar").arg("-xzf").arg(archive).arg("--strip-components=1").arg("-C").arg(folder))
}

fn sha256(file: &Path) -> Result<String> {
    Ok(digest(&SHA256, &fs::read(file)?).as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helm_is_unpacked_only_if_its_checksum_matches() -> Result<()> {
        let scratch = tempfile::tempdir()?;
        fs::create_dir(scratch.path().join("linux-amd64"))?;
        fs::write(scratch.path().join("linux-amd64/helm"), "program")?;
        run_tool(Command::new("tar").current_dir(&scratch).args(["-czf", "archive", "linux-amd64"]))?;
        let (archive, folder) = (scratch.path().join("archive"), scratch.path().join("bin"));

        assert!(unpack(&archive, "0123  helm.tar.gz", &folder).is_err());
        assert!(!folder.exists());

        unpack(&archive, &format!("{}  helm.tar.gz\n", sha256(&archive)?), &folder)?;
        assert_eq!(fs::read_to_string(folder.join("helm"))?, "program");
        Ok(())
    }
}
