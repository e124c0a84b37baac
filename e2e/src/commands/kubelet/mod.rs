//! `e2e kubelet`: builds the two images, and has a real kubelet run them from the committed manifests.

mod images;
mod node;
mod scenario;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use e2e::harness::{find_on_path, kubernetes_binaries, kubernetes_component, output_of};

#[derive(clap::Args)]
pub struct Options {
    /// Holds the two binaries, statically linked
    binaries: PathBuf,
    /// They are debug builds, so the size of their images says nothing and is not checked
    #[arg(long)]
    unoptimised: bool,
    /// Set for the run inside the namespaces: the folder of the built images
    #[arg(long, hide = true)]
    images: Option<PathBuf>,
}

pub async fn run(options: Options) -> Result<()> {
    if let Some(images) = &options.images {
        ensure!(std::process::id() == 1, "--images is only for the run inside the namespaces");
        return scenario::run(images).await;
    }
    check_machine().await.context("this machine cannot run a kubelet")?;
    let binaries = options.binaries.canonicalize().context("cannot find the folder of the binaries")?;
    let images = tempfile::tempdir()?;
    images::build(&binaries, images.path(), !options.unoptimised).await?;

    let mut isolated = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/isolate"));
    isolated.arg(std::env::current_exe()?).arg("kubelet").arg(&binaries).arg("--images").arg(images.path());
    // Nothing can be built or installed in there.
    isolated.env("E2E_BINARIES", &binaries).env("KUBEBUILDER_ASSETS", kubernetes_binaries()?);
    ensure!(isolated.status()?.success(), "the run with the kubelet failed");
    Ok(())
}

async fn check_machine() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "it needs Linux");
    let mut id = Command::new("id");
    id.arg("-u");
    ensure!(output_of(id).await?.trim() == "0", "it needs root");
    let mut missing = vec!["buildah", "containerd", "ctr", "runc", "unshare", "ip", "rustc"];
    missing.retain(|program| find_on_path(program).is_none());
    ensure!(missing.is_empty(), "these are not on PATH: {}", missing.join(", "));
    for component in ["kubelet", "kube-scheduler", "kube-controller-manager"] {
        kubernetes_component(component)?;
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["-n", "-m", "-p", "-u", "-C", "-f", "--mount-proc", "true"]);
    output_of(unshare).await.map(drop).context("it must be allowed to make namespaces")
}
