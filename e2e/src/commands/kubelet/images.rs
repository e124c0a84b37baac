//! The Dockerfile's final stages, built from binaries that exist, and a sandbox image. Nothing is pulled.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use e2e::harness::{IMAGE_REPOSITORY, manifests, output_of};

use crate::commands::progress::Step;

pub const SANDBOX: &str = "localhost/sandbox:local";
const SIZE_LIMIT: u64 = 25_000_000;
const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

/// Leaves a `*.tar` for each image in `folder`.
pub async fn build(binaries: &Path, folder: &Path, limits_size: bool) -> Result<()> {
    let step = Step::begin("Building the images");
    let programs = ["cloud-controller-manager", "cloud-node-manager"];
    let context = folder.join("context");
    fs::create_dir(&context)?;
    for file in programs.map(|program| binaries.join(program)).into_iter().chain([SYSTEM_ROOTS.into()]) {
        fs::copy(&file, context.join(file.file_name().unwrap_or_default()))
            .with_context(|| format!("cannot copy {}", file.display()))?;
    }
    for program in programs {
        let image = format!("{IMAGE_REPOSITORY}/azure-{program}:v{}", env!("CARGO_PKG_VERSION"));
        let size = export(folder, &manifests().join("../Dockerfile"), program, &image).await?;
        step.note(&format!("{image}: {:.1} MB, uncompressed", size as f64 / 1e6));
        ensure!(!limits_size || size < SIZE_LIMIT, "{image} has {size} bytes, and the limit is {SIZE_LIMIT}");
    }
    build_sandbox(folder).await?;
    step.verified(&match limits_size {
        true => format!("each is under {} MB", SIZE_LIMIT / 1_000_000),
        false => "both are built; their size is not checked, because of --unoptimised".into(),
    });
    Ok(())
}

/// A pod's sandbox only has to stay alive.
async fn build_sandbox(folder: &Path) -> Result<()> {
    let (source, dockerfile) = (folder.join("sandbox.rs"), folder.join("sandbox.Dockerfile"));
    fs::write(&source, "fn main() { loop { std::thread::park() } }")?;
    fs::write(&dockerfile, "FROM scratch AS sandbox\nCOPY sandbox /\nENTRYPOINT [\"/sandbox\"]\n")?;
    let mut rustc = Command::new("rustc");
    rustc.args(["-Ctarget-feature=+crt-static", "-Cstrip=symbols", "--out-dir"]);
    rustc.arg(folder.join("context")).arg(source);
    output_of(rustc).await?;
    export(folder, &dockerfile, "sandbox", SANDBOX).await.map(drop)
}

/// Returns the size of the archive.
async fn export(folder: &Path, dockerfile: &Path, target: &str, image: &str) -> Result<u64> {
    let buildah = || {
        let mut command = Command::new("buildah");
        command.arg("--storage-driver=vfs").arg("--root").arg(folder.join("storage"));
        command.arg("--runroot").arg(folder.join("run"));
        command
    };
    let mut build = buildah();
    build.args(["build", "--isolation=chroot", "--pull-never", "--build-arg=SOURCE=prebuilt"]);
    build.args(["--target", target, "--tag", image, "--file"]).arg(dockerfile).arg(folder.join("context"));
    output_of(build).await?;

    let archive = folder.join(format!("{target}.tar"));
    let mut push = buildah();
    push.args(["push", image, &format!("docker-archive:{}:{image}", archive.display())]);
    output_of(push).await?;
    Ok(archive.metadata()?.len())
}
