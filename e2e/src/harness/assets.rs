//! Finds or installs `etcd`, `kube-apiserver` and `kubectl`.

use std::env::{self, consts};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ring::digest::SHA512;

use super::install::{checksum_of, download, extract, find_conda, install_from_conda_forge, install_once};

const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];
const CONDA_PACKAGES: [&str; 3] = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"];
const ENVTEST: &str = "envtest-v1.34.1";
const ENVTEST_RELEASES: &str = "https://github.com/kubernetes-sigs/controller-tools/releases/download";

/// The folder that holds the three programs.
pub fn kubernetes_binaries() -> Result<PathBuf> {
    if let Some(given) = env::var_os("KUBEBUILDER_ASSETS").filter(|given| !given.is_empty()) {
        return with_every_program(std::path::absolute(given)?)
            .context("KUBEBUILDER_ASSETS is set, but cannot be used");
    }
    let prefix = install_once("kubernetes", "1.34", |prefix| {
        install(prefix).with_context(|| {
            format!("cannot install Kubernetes; set KUBEBUILDER_ASSETS to a folder with {PROGRAMS:?}")
        })
    })?;
    with_every_program(prefix.join("bin"))
}

fn with_every_program(folder: PathBuf) -> Result<PathBuf> {
    for program in PROGRAMS {
        ensure!(folder.join(program).is_file(), "{} has no {program}", folder.display());
    }
    Ok(folder)
}

fn install(prefix: &Path) -> Result<()> {
    if let Some(installer) = find_conda() {
        eprintln!("Installing Kubernetes into {} with {}", prefix.display(), installer.display());
        return install_from_conda_forge(&installer, prefix, &CONDA_PACKAGES);
    }
    let (platform, checksum) = envtest_archive()?;
    let url = format!("{ENVTEST_RELEASES}/{ENVTEST}/{ENVTEST}-{platform}.tar.gz");
    eprintln!("Downloading {url}");
    fs::create_dir_all(prefix)?;
    let archive = tempfile::NamedTempFile::new_in(prefix)?;
    download(&url, archive.path())?;
    unpack(archive.path(), checksum, &prefix.join("bin"))
}

/// This platform's name in the release, and the SHA-512 that controller-tools publishes for it.
fn envtest_archive() -> Result<(&'static str, &'static str)> {
    Ok(match (consts::OS, consts::ARCH) {
        ("linux", "x86_64") => (
            "linux-amd64",
            "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0\
             f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
        ),
        ("linux", "aarch64") => (
            "linux-arm64",
            "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63\
             d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
        ),
        ("macos", "x86_64") => (
            "darwin-amd64",
            "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651\
             b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
        ),
        ("macos", "aarch64") => (
            "darwin-arm64",
            "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffc\
             af759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
        ),
        (os, arch) => bail!("there is no envtest archive for {os} on {arch}"),
    })
}

fn unpack(archive: &Path, checksum: &str, folder: &Path) -> Result<()> {
    let found = checksum_of(archive, &SHA512)?;
    ensure!(found == checksum, "the archive's SHA-512 is {found}, not {checksum}");
    // The programs lie in `controller-tools/envtest/`.
    extract(archive, 2, folder)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::harness::tools::run_tool;

    #[test]
    fn an_archive_is_unpacked_only_if_its_checksum_matches() -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let source = scratch.path().join("controller-tools/envtest");
        fs::create_dir_all(&source)?;
        PROGRAMS.iter().try_for_each(|program| fs::write(source.join(program), program))?;
        run_tool(Command::new("tar").current_dir(&scratch).args(["-czf", "archive", "controller-tools"]))?;
        let (archive, folder) = (scratch.path().join("archive"), scratch.path().join("bin"));

        let refusal = unpack(&archive, envtest_archive()?.1, &folder).unwrap_err();
        assert!(refusal.to_string().contains("SHA-512"), "{refusal}");
        assert!(!folder.exists());

        unpack(&archive, &checksum_of(&archive, &SHA512)?, &folder)?;
        with_every_program(folder).map(drop)
    }
}
