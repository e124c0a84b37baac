//! New Services, new ports and replaced nodes, several of each during every write of one load balancer.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use e2e::harness::{Cluster, ServiceSpec};
use e2e::json::Json;
use e2e::simulator::{Azure, Call, Kind};
use serde_json::json;
use tokio::time::interval;

use super::azure::{OPERATION_TIME, settings};
use super::population::{self, create_nodes, create_services, node, node_name, until_addressed};
use super::table::Table;

const NODES: usize = 100;
/// Enough that none is edited again before its last edit has been written.
const SERVICES: usize = 50;
const ROUNDS: usize = 150;
/// Each round makes one change of each kind.
const ROUND: Duration = Duration::from_millis(310);
const SAMPLES_PER_ROUND: u32 = 10;
const FIRST_PORT: usize = 1000;

/// What shows in the load balancer once a change has been written.
#[derive(PartialEq, Eq, Hash)]
enum Marker {
    Port(i64),
    Member(String),
}

struct Change {
    marker: Marker,
    made_at: Duration,
    /// The end of the name of a new Service's public IP, which must exist before its rule can be written.
    ip_name: Option<String>,
}

#[derive(Default)]
struct ChangeTracker {
    pending: Vec<Change>,
    seconds: Vec<f64>,
    writes_waited_for: Vec<f64>,
}

pub async fn run(table: &mut Table) -> Result<()> {
    table.section("Steady churn: ten changes a second on one load balancer");
    let cluster = Cluster::start(settings()).await?;
    create_nodes(&cluster, (0..NODES).map(|index| node(index, "pool"))).await?;
    create_services(&cluster, (0..SERVICES).map(|index| ServiceSpec::new(&format!("old-{index}"), 80)))
        .await?;
    let controller = cluster.controller().start()?;
    until_addressed(&cluster, SERVICES).await?;
    cluster.until_quiet().await?;

    let (mut tracker, mut samples) = (ChangeTracker::default(), interval(ROUND / SAMPLES_PER_ROUND));
    for round in 0..ROUNDS {
        tracker.pending.extend(make_changes(&cluster, round).await?);
        for _ in 0..SAMPLES_PER_ROUND {
            samples.tick().await;
            tracker.sample(&cluster.azure());
        }
    }
    cluster
        .until("every change is written", async || {
            tracker.sample(&cluster.azure());
            ensure!(tracker.pending.is_empty(), "{} are not", tracker.pending.len());
            Ok(())
        })
        .await?;
    until_addressed(&cluster, SERVICES + ROUNDS).await?;

    let ChangeTracker { mut seconds, writes_waited_for: mut writes, .. } = tracker;
    table.figure("writes before a change's own, median", percentile(&mut writes, 50));
    table.figure("writes before a change's own, 99th percentile", percentile(&mut writes, 99));
    table.at_most("writes before a change's own, most", percentile(&mut writes, 100), 2.0);
    table.figure("until a change is in force, median, s", percentile(&mut seconds, 50));
    table.figure("until a change is in force, 99th percentile, s", percentile(&mut seconds, 99));
    drop(controller);
    cluster.finish()
}

async fn make_changes(cluster: &Cluster, round: usize) -> Result<[Change; 3]> {
    let made = |marker, ip_name| Change { marker, made_at: cluster.azure().now(), ip_name };
    let [edited_port, new_port] = [0, 1].map(|offset| (FIRST_PORT + 2 * round + offset) as u16);

    let ports = json!({"spec": {"ports": [{"name": "moving", "port": edited_port}]}});
    cluster.services().patch(&format!("old-{}", round % SERVICES), ports).await?;
    let edit = made(Marker::Port(edited_port.into()), None);

    let service = cluster.create_service(ServiceSpec::new(&format!("new-{round}"), new_port)).await?;
    let uid: String = service.text("/metadata/uid").replace('-', "").chars().take(31).collect();
    let new_service = made(Marker::Port(new_port.into()), Some(uid));

    cluster.nodes().delete(&node_name(round)).await?;
    cluster.nodes().create(node(NODES + round, "pool")).await?;
    Ok([edit, new_service, made(Marker::Member(node_name(NODES + round)), None)])
}

impl ChangeTracker {
    /// Samples are far more frequent than writes, so a change that has appeared came with the latest write.
    fn sample(&mut self, azure: &Azure) {
        let load_balancers = azure.documents(Kind::LoadBalancer);
        let rules = load_balancers.flat_map(|(_, body)| body.items("/properties/loadBalancingRules"));
        let ports = rules.filter_map(|rule| rule.number("/properties/frontendPort")).map(Marker::Port);
        let members = population::pool_entries(azure).map(|entry| Marker::Member(entry.text("/name").into()));
        let markers: HashSet<_> = ports.chain(members).collect();

        let is_of_load_balancer = |call: &&Call| call.path.contains("/loadBalancers/");
        let starts: Vec<_> = azure.calls().writes().filter(is_of_load_balancer).map(|call| call.at).collect();
        let Some((own, earlier)) = starts.split_last() else { return };
        for change in self.pending.extract_if(.., |change| markers.contains(&change.marker)) {
            let ip_write = change
                .ip_name
                .and_then(|name| azure.calls().writes().find(|call| call.path.ends_with(&name)));
            let writable_at = ip_write.map_or(change.made_at, |call| call.at + OPERATION_TIME);
            let waited_for = earlier.iter().filter(|start| **start + OPERATION_TIME > writable_at);
            self.writes_waited_for.push(waited_for.count() as f64);
            self.seconds.push((*own + OPERATION_TIME).saturating_sub(change.made_at).as_secs_f64());
        }
    }
}

fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}
