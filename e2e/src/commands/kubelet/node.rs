//! containerd and a kubelet, inside the namespaces that `scripts/isolate` makes.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;

use anyhow::Result;
use e2e::harness::{Cluster, Process, User, kubernetes_component, output_of};
use e2e::simulator::Machine;
use serde_json::{Value, json};

use super::images::SANDBOX;
use crate::commands::files::files_in;

pub const METRICS_PORT: u16 = 10255;
const POD_LOGS: &str = "/var/log/pods";

pub async fn start_containerd(cluster: &Cluster, images: &Path) -> Result<Rc<Process>> {
    // No pod has a network of its own, but without a config the Node would never be Ready.
    let network = json!({"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]});
    cluster.write_file("cni/none.conflist", network.to_string())?;
    let config = format!(
        r#"
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{SANDBOX}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        disable_hugetlb_controller = true
        containerd.snapshotter = "native"
        cni.conf_dir = {:?}
        "#,
        cluster.folder().join("cni")
    );
    let mut command = with_path(Command::new("containerd"));
    command.arg("--config").arg(cluster.write_file("containerd.toml", config)?);
    let containerd = cluster.start_component("containerd", &command)?;
    for archive in files_in(images, &["tar"])? {
        let import = async || {
            let mut ctr = Command::new("ctr");
            ctr.args(["--namespace=k8s.io", "images", "import", "--snapshotter=native"]).arg(&archive);
            output_of(ctr).await
        };
        cluster.until(&format!("{} is imported", archive.display()), import).await?;
    }
    Ok(containerd)
}

pub async fn start_kubelet(cluster: &Cluster, machine: &Machine, static_pod: &Value) -> Result<Rc<Process>> {
    // Probes go to the address that the node manager publishes.
    let mut ip = Command::new("ip");
    ip.args(["address", "add", &machine.private_ip.to_string(), "dev", "lo"]);
    output_of(ip).await?;

    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": "127.0.0.1",
        "readOnlyPort": METRICS_PORT,
        "staticPodPath": cluster.write_file("static-pod.json", static_pod.to_string())?,
        "resolvConf": cluster.write_file("resolv.conf", "nameserver 127.0.0.1\n")?,
        "volumePluginDir": cluster.folder().join("volume-plugins"),
        "podLogsDir": POD_LOGS,
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "makeIPTablesUtilChains": false,
        "localStorageCapacityIsolation": false,
        "failSwapOn": false,
        "evictionHard": {"memory.available": "1Mi"},
        "featureGates": {"KubeletInUserNamespace": true},
    });
    let mut command = with_path(Command::new(kubernetes_component("kubelet")?));
    command.arg("--config").arg(cluster.write_file("kubelet.json", config.to_string())?);
    command.arg("--kubeconfig").arg(cluster.control_plane.kubeconfig(User::Admin));
    command.args(["--cloud-provider=external", "--hostname-override", &machine.node_name]);
    cluster.start_component("kubelet", &command)
}

fn with_path(mut command: Command) -> Command {
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// Copies them to where the cluster's final checks and report look, since the originals end with the
/// namespaces.
pub fn keep_pod_logs(cluster: &Cluster) -> Result<()> {
    for pod in fs::read_dir(POD_LOGS)? {
        for container in fs::read_dir(pod?.path())? {
            let container = container?;
            for (attempt, log) in files_in(&container.path(), &["log"])?.iter().enumerate() {
                cluster.write_file(
                    &format!("{}-{attempt}.log", container.file_name().display()),
                    fs::read(log)?,
                )?;
            }
        }
    }
    Ok(())
}
