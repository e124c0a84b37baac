//! The part of the demo that shows `plan`, `explain` and the repair of drift.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use e2e::harness::{Cluster, Launch, annotation};
use e2e::json::Json;
use e2e::simulator::{Kind, cluster_resource};
use serde_json::json;

use crate::commands::progress::Step;

/// The Service that all three are shown on.
pub struct Example<'a> {
    pub cluster: &'a Cluster,
    pub name: &'a str,
    pub address: IpAddr,
    pub port: u16,
}

impl<'a> Example<'a> {
    pub async fn plan(&self, controller: impl Fn() -> Launch<'a>) -> Result<()> {
        let step =
            Step::begin(&format!("plan -f: what if {} moved to port 8443, with a DNS name?", self.name));
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": self.name, "annotations": {annotation("azure-dns-label-name"): "shop"}},
            "spec": {"type": "LoadBalancer", "ports": [{"name": "https", "port": 8443}]},
        });
        let file = self.cluster.write_file("service.json", manifest.to_string())?;
        let mark = self.cluster.azure().calls().len();
        let text = show(&step, controller().subcommand("plan").flag("filename", file.display()), 1).await?;
        ensure!(text.contains("port 8443") && text.contains("! TRAFFIC"), "the plan lacks the move");
        let exit = controller().subcommand("plan").run().await?;
        ensure!(exit.status.success() && exit.log == "No changes.\n", "without the manifest: {}", exit.log);
        ensure!(self.cluster.azure().calls().since(mark).writes().next().is_none(), "Azure was written");
        step.verified("nothing was written, and without the manifest the plan is \"No changes.\"");
        Ok(())
    }

    pub async fn explain(&self, controller: Launch<'_>) -> Result<()> {
        let step = Step::begin(&format!("explain: how do packets reach {}?", self.name));
        let text = show(&step, controller.subcommand("explain").argument(self.name), 0).await?;
        let flow = self.cluster.azure().trace(self.address, "Tcp", self.port.into())?;
        let mut addresses = flow.backends.iter().chain([&self.address]);
        ensure!(addresses.all(|address| text.contains(&format!("address {address}"))), "it lacks an address");
        step.verified("its address and nodes are those that the simulator sends a connection through");
        Ok(())
    }

    pub async fn repair(&self) -> Result<()> {
        let step = Step::begin(&format!("Deleting the rule of {} behind the controller's back", self.name));
        let (cluster, port) = (self.cluster, self.port.into());
        let rule = cluster.azure().trace(self.address, "Tcp", port)?.rule;
        {
            let mut azure = cluster.azure();
            azure.edit(&cluster_resource(Kind::LoadBalancer, "kubernetes"), |load_balancer| {
                load_balancer
                    .retain_items("/properties/loadBalancingRules", |other| other["name"] != rule["name"]);
            })?;
            step.note(&azure.trace(self.address, "Tcp", port).err().context("it still answers")?.to_string());
        }
        step.note(&cluster.event(self.name, "Warning", &["DriftRepaired"]).await?);
        cluster.until_azure("it answers again", |azure| azure.trace(self.address, "Tcp", port)).await?;
        step.verified("the rule is back, and an event on the Service says what had changed");
        Ok(())
    }
}

async fn show(step: &Step, launch: Launch<'_>, status: i32) -> Result<String> {
    let exit = launch.run().await?;
    exit.log.lines().for_each(|line| step.note(line));
    ensure!(exit.status.code() == Some(status), "it ended with {}", exit.status);
    Ok(exit.log)
}
