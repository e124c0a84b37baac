//! More new Services than ARM's bucket of writes holds.

use std::time::Instant;

use anyhow::Result;
use e2e::harness::{Cluster, ServiceSpec};
use e2e::json::Json;
use e2e::simulator::{MachineSpec, Quota};

use super::azure::{OPERATION_TIME, settings};
use super::population::{create_services, until_addressed};
use super::table::Table;

const SERVICES: usize = 500;

pub async fn run(table: &mut Table) -> Result<()> {
    table.section("500 new Services under ARM's token buckets");
    let cluster = Cluster::start(settings()).await?;
    let machine = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let controller = cluster.controller().start()?;
    cluster.expose(ServiceSpec::new("old", 80)).await?;
    cluster.until_quiet().await?;

    let (first_call, started) = (cluster.azure().calls().len(), Instant::now());
    let services = (0..SERVICES).map(|index| ServiceSpec::new(&format!("new-{index}"), 80));
    tokio::try_join!(create_services(&cluster, services), until_addressed(&cluster, SERVICES + 1))?;
    let seconds = started.elapsed().as_secs_f64();
    for service in cluster.services().list().await? {
        if let Ok(address) = service.text("/status/loadBalancer/ingress/0/ip").parse() {
            cluster.reaches(address, 80, &[&machine]).await?;
        }
    }

    // The last IP waits for its token, is created, and is then put on the load balancer.
    let bucket = Quota::default().writes;
    let forced =
        (SERVICES as f64 - bucket.size) / bucket.refill_per_second + 2.0 * OPERATION_TIME.as_secs_f64();
    let calls = cluster.azure().calls().since(first_call);
    table.figure("the time that the buckets force, s", forced);
    table.at_most("until the last has its address, s", seconds, 1.3 * forced);
    table.figure("writes", calls.writes().count() as f64);
    table.at_most(
        "answers with status 429",
        calls.iter().filter(|call| call.status == 429).count() as f64,
        0.0,
    );
    drop(controller);
    cluster.finish()
}
