//! Finds or installs `etcd`, `kube-apiserver` and `kubectl`.

use std::env::{self, consts};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use ring::digest::{SHA512, digest};

use super::process::run_tool;

const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];
const CONDA_PACKAGES: [&str; 3] = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"];
const ENVTEST: &str = "envtest-v1.34.1";
const ENVTEST_RELEASES: &str = "https://github.com/kubernetes-sigs/controller-tools/releases/download";

/// The folder that holds the three programs.
pub fn kubernetes_binaries() -> Result<PathBuf> {
    if let Some(given) = env::var_os("KUBEBUILDER_ASSETS").filter(|given| !given.is_empty()) {
        return complete(std::path::absolute(given)?)
            .context("KUBEBUILDER_ASSETS is set, but cannot be used");
    }
    let cache = super::cache()?;
    // Tests start side by side, and only one may install.
    let lock = File::create(cache.join("kubernetes.lock"))?;
    lock.lock()?;
    let prefix = cache.join("kubernetes-1.34");
    let installed = prefix.join("installed");
    if !installed.exists() {
        if prefix.exists() {
            fs::remove_dir_all(&prefix)?;
        }
        install(&prefix).with_context(|| {
            format!("cannot install Kubernetes; set KUBEBUILDER_ASSETS to a folder with {PROGRAMS:?}")
        })?;
        fs::write(installed, "")?;
    }
    complete(prefix.join("bin"))
}

fn complete(folder: PathBuf) -> Result<PathBuf> {
    for program in PROGRAMS {
        ensure!(folder.join(program).is_file(), "{} has no {program}", folder.display());
    }
    Ok(folder)
}

fn install(prefix: &Path) -> Result<()> {
    if let Some(installer) = ["micromamba", "conda"].into_iter().find(|program| is_on_path(program)) {
        eprintln!("Installing Kubernetes into {} with {installer}", prefix.display());
        let mut command = Command::new(installer);
        command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
        return run_tool(command.arg("--prefix").arg(prefix).args(CONDA_PACKAGES));
    }
    let (platform, checksum) = envtest_archive()?;
    let url = format!("{ENVTEST_RELEASES}/{ENVTEST}/{ENVTEST}-{platform}.tar.gz");
    eprintln!("Downloading {url}");
    fs::create_dir_all(prefix)?;
    let archive = tempfile::NamedTempFile::new_in(prefix)?;
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--location", "--retry", "3", &url, "--output"]);
    run_tool(curl.arg(archive.path()))?;
    unpack(archive.path(), checksum, &prefix.join("bin"))
}

fn is_on_path(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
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
    let found = sha512(archive)?;
    ensure!(found == checksum, "the archive's SHA-512 is {found}, not {checksum}");
    fs::create_dir_all(folder)?;
    // The programs lie in `controller-tools/envtest/`.
    run_tool(Command::new("tar").arg("-xzf").arg(archive).arg("--strip-components=2").arg("-C").arg(folder))
}

fn sha512(file: &Path) -> Result<String> {
    Ok(digest(&SHA512, &fs::read(file)?).as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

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

        unpack(&archive, &sha512(&archive)?, &folder)?;
        complete(folder).map(drop)
    }
}
