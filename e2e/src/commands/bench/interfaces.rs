//! Upstream's default kind of pool, which every scale set and instance must be written to join.

use std::time::Instant;

use anyhow::{Result, ensure};
use e2e::harness::{Cluster, ServiceSpec};
use e2e::simulator::{Call, Kind, MachineSpec};
use serde_json::json;

use super::azure::{OPERATION_TIME, settings};
use super::table::Table;

const SCALE_SETS: [&str; 3] = ["red", "green", "blue"];
const INSTANCES: usize = 150;

pub async fn run(table: &mut Table) -> Result<()> {
    table.section("Interface pools: 150 instances in 3 scale sets");
    let cluster = Cluster::start(settings()).await?;
    let mut machines = Vec::new();
    for set in SCALE_SETS.iter().cycle().take(INSTANCES) {
        machines.push(cluster.add_node(MachineSpec::uniform(set)).await?);
    }
    let machines: Vec<_> = machines.iter().collect();
    let config = json!({"loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration"});
    let controller = cluster.controller().config(config).start()?;

    let started = Instant::now();
    let address = cluster.expose(ServiceSpec::new("first", 80)).await?;
    cluster.reaches(address, 80, &machines).await?;
    // The IP, the load balancer, the scale sets' models, and their instances.
    let over_floor = started.elapsed().div_duration_f64(4 * OPERATION_TIME);
    // The reads that follow so many writes are paced.
    cluster
        .until_azure("the calls have ended", |azure| {
            ensure!(
                azure.calls().last().is_some_and(|call| azure.now() > call.at + 2 * OPERATION_TIME),
                "they go on"
            );
            Ok(())
        })
        .await?;
    let calls = cluster.azure().calls().clone();
    table.at_most("scale set writes", calls.writes_to(Kind::ScaleSet) as f64, SCALE_SETS.len() as f64);
    table.at_most("instance writes", calls.writes_to(Kind::Instance) as f64, INSTANCES as f64);
    table.figure("the first Service reaches every node, times the floor", over_floor);

    let address = cluster.expose(ServiceSpec::new("second", 80)).await?;
    cluster.reaches(address, 80, &machines).await?;
    cluster.until_quiet().await?;
    let is_to_compute = |call: &&Call| call.path.contains("/Microsoft.Compute/");
    let compute_calls = cluster.azure().calls()[calls.len()..].iter().filter(is_to_compute).count();
    table.at_most("calls to Compute for a second Service", compute_calls as f64, 0.0);
    drop(controller);
    cluster.finish()
}
