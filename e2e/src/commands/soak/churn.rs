//! The edits of a soak, and the end state that they call for.

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Result, ensure};
use e2e::harness::{Cluster, ServiceSpec};
use e2e::histories::random::Random;
use e2e::simulator::{Machine, MachineSpec};
use serde_json::json;

const SERVICES: usize = 8;
const NODES: usize = 3;

struct ChurnService {
    name: String,
    port: u16,
    /// The first address that it showed, which it must keep.
    address: Option<IpAddr>,
}

#[derive(Default)]
pub struct Churn {
    services: BTreeMap<usize, ChurnService>,
    nodes: BTreeMap<usize, Machine>,
    names_used: usize,
}

impl Churn {
    pub async fn edit(&mut self, cluster: &Cluster, random: &mut Random) -> Result<()> {
        if random.percent(15) {
            return self.edit_nodes(cluster, random.below(NODES)).await;
        }
        let (slot, port) = (random.below(SERVICES), random.pick(&[80, 443, 8080]));
        let Some(mut service) = self.services.remove(&slot) else {
            self.names_used += 1;
            let name = format!("churn-{}", self.names_used);
            let spec = ServiceSpec::new(&name, port);
            let spec = match random.below(4) {
                0 => spec.internal(),
                1 => spec.local(),
                _ => spec,
            };
            cluster.create_service(spec).await?;
            self.services.insert(slot, ChurnService { name, port, address: None });
            return Ok(());
        };
        service.check_address(cluster).await?;
        if random.percent(40) {
            return cluster.services().delete(&service.name).await;
        }
        cluster
            .services()
            .patch(&service.name, json!({"spec": {"ports": [{"name": "main", "port": port}]}}))
            .await?;
        self.services.insert(slot, ChurnService { port, ..service });
        Ok(())
    }

    async fn edit_nodes(&mut self, cluster: &Cluster, slot: usize) -> Result<()> {
        if let Some(machine) = self.nodes.remove(&slot) {
            cluster.nodes().delete(&machine.node_name).await?;
            cluster.azure().delete_machine(&machine.id);
        } else {
            self.nodes.insert(slot, cluster.add_node(MachineSpec::uniform("pool")).await?);
        }
        Ok(())
    }

    pub async fn converge(&mut self, cluster: &Cluster, permanent_node: &Machine) -> Result<()> {
        let nodes: Vec<_> = self.nodes.values().chain([permanent_node]).collect();
        for service in self.services.values_mut() {
            cluster.reaches(cluster.address(&service.name).await?, service.port.into(), &nodes).await?;
            service.check_address(cluster).await?;
        }
        Ok(())
    }

    /// Also waits for those whose deletion began earlier.
    pub async fn delete_services(&self, cluster: &Cluster) -> Result<()> {
        for service in self.services.values() {
            cluster.services().delete(&service.name).await?;
        }
        let are_gone = async || {
            let services = cluster.services().list().await?;
            let left = services.iter().filter_map(|service| service["metadata"]["name"].as_str());
            let left: Vec<_> = left.filter(|name| name.starts_with("churn-")).collect();
            ensure!(left.is_empty(), "{left:?} stay");
            Ok(())
        };
        cluster.until("the Services are gone", are_gone).await
    }
}

impl ChurnService {
    async fn check_address(&mut self, cluster: &Cluster) -> Result<()> {
        let shown = cluster.addresses(&self.name).await?.first().copied();
        ensure!(
            self.address.is_none() || shown == self.address,
            "{} went from {:?} to {shown:?}",
            self.name,
            self.address
        );
        self.address = shown;
        Ok(())
    }
}
