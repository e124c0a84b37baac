//! More of Kubernetes, for the commands that need pods to be placed or run.

use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::{Cluster, Process, User, find_on_path, kubernetes_binaries};
use crate::simulator::Machine;

/// A program that conda-forge's Kubernetes has, but the envtest archive lacks.
pub fn kubernetes_component(name: &str) -> Result<PathBuf> {
    let folder = kubernetes_binaries()?;
    Some(folder.join(name)).filter(|file| file.is_file()).or_else(|| find_on_path(name)).with_context(|| {
        format!(
            "{name} is neither in {} nor on PATH; conda-forge's kubernetes-server has it",
            folder.display()
        )
    })
}

impl Cluster {
    /// The process runs until the handle is dropped. If it ends before that, every wait fails.
    pub fn start_component(&self, name: &str, command: &Command) -> Result<Rc<Process>> {
        let process = Rc::new(Process::start(command, &self.folder().join(format!("{name}.out")))?);
        self.processes.borrow_mut().push(Rc::downgrade(&process));
        Ok(process)
    }

    /// kube-scheduler, and kube-controller-manager with only these controllers.
    pub fn start_scheduling(&self, controllers: &[&str]) -> Result<[Rc<Process>; 2]> {
        let start = |name: &str, flags: &[String]| {
            let mut command = Command::new(kubernetes_component(name)?);
            command.arg("--kubeconfig").arg(self.control_plane.kubeconfig(User::Admin));
            self.start_component(name, command.args(["--leader-elect=false", "--secure-port=0"]).args(flags))
        };
        let flags = [
            format!("--controllers={}", controllers.join(",")),
            format!("--root-ca-file={}", self.folder().join("authority.crt").display()),
            // It would create its default, which is outside our folder.
            format!("--flex-volume-plugin-dir={}", self.folder().join("volume-plugins").display()),
            "--pvclaimbinder-sync-period=1s".into(),
        ];
        Ok([start("kube-scheduler", &[])?, start("kube-controller-manager", &flags)?])
    }

    /// The URL of a machine's IMDS, for a program that something else starts.
    pub fn metadata_url(&self, machine: &Machine) -> Result<String> {
        self.simulator.serve_metadata(&machine.id)
    }
}
