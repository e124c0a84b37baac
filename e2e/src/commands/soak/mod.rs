//! `cargo e2e soak`: two replicas under steady churn, random kills and a failing Azure.

mod churn;
mod memory;

use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use e2e::harness::{Cluster, Process, ServiceSpec};
use e2e::histories::random::Random;
use e2e::simulator::{Effect, Fault, Kind, MachineSpec, Method, Refusal, Settings};
use tokio::time::sleep;

use self::{churn::Churn, memory::Samples};

#[derive(clap::Args)]
pub struct Options {
    /// How long the churn goes on
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Seconds between two edits of Services or Nodes
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=10))]
    pace: u32,
    /// Fixes the edits and kills; default: the time
    #[arg(long)]
    seed: Option<u64>,
}

/// One edit in this many comes with a kill.
const EDITS_PER_KILL: u32 = 5;
const BECAME_LEADER: &str = "became the leader";
const LOST_LEASE: &str = "lost the Lease";

pub async fn run(options: Options) -> Result<()> {
    let seed = options.seed.unwrap_or(SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
    println!("Soaking for {} min with seed {seed}", options.minutes);
    let cluster = Cluster::start(Settings::default()).await?;
    let node = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let mut replicas = vec![replica(&cluster)?, replica(&cluster)?];
    let steady = cluster.expose(ServiceSpec::new("steady", 80)).await?;
    cluster.reaches(steady, 80, &[&node]).await?;
    cluster.forbid_outage(steady, 80);
    let first_call = inject_faults(&cluster);

    let (mut random, mut churn, mut samples) = (Random::new(seed), Churn::default(), Samples::default());
    let (started, length) = (Instant::now(), Duration::from_secs(60) * options.minutes);
    let (mut edits, mut kills) = (0, 0);
    while started.elapsed() < length {
        churn.edit(&cluster, &mut random).await?;
        edits += 1;
        // A kill resets the memory, so in the second half the leader is spared and measured.
        let (is_measuring, leader) = (started.elapsed() > length / 2, leader(&replicas));
        if let Some(leader) = leader.filter(|_| is_measuring) {
            samples.take(&replicas[leader])?;
        }
        let to_kill = match leader {
            Some(leader) if is_measuring => Some(1 - leader),
            Some(leader) if kills == 0 => Some(leader),
            _ => (!is_measuring).then(|| random.below(2)),
        };
        if let Some(to_kill) = to_kill.filter(|_| edits % EDITS_PER_KILL == 0) {
            replicas[to_kill] = replica(&cluster)?;
            kills += 1;
        }
        sleep(Duration::from_secs(options.pace.into())).await;
        // A replica that is starved of CPU loses its Lease and exits, as it should.
        for slot in
            replicas.iter_mut().filter(|replica| replica.check_alive().is_err() && has_lost_lease(replica))
        {
            *slot = replica(&cluster)?;
        }
        cluster.check_alive()?;
    }
    let (calls, failed) = {
        let mut azure = cluster.azure();
        azure.clear_faults();
        (azure.calls().len() - first_call, azure.faults_taken())
    };
    println!("{edits} edits and {kills} kills; {failed} of {calls} Azure calls met a fault");
    ensure!(kills > 0 && failed > 0, "the run was too short to test anything");

    churn.converge(&cluster, &node).await?;
    ensure!(cluster.addresses("steady").await? == [steady], "the steady Service changed its address");
    cluster.azure().stop_watching_flows();
    churn.delete_services(&cluster).await?;
    cluster.delete_service("steady").await?;
    for kind in [Kind::LoadBalancer, Kind::PublicIp] {
        let left = cluster.azure().resources(kind);
        ensure!(left.is_empty(), "this has leaked: {}", left[0]["id"]);
    }
    let nsg = cluster.azure().resources(Kind::SecurityGroup).remove(0);
    let rules = &nsg["properties"]["securityRules"];
    ensure!(rules.as_array().is_none_or(Vec::is_empty), "security rules have leaked: {rules}");
    println!("{}", samples.check_flat()?);
    drop(replicas);
    cluster.finish()?;
    println!("Every Service converged, the steady one never dropped a connection, and nothing leaked");
    Ok(())
}

fn replica(cluster: &Cluster) -> Result<Rc<Process>> {
    let launch = cluster.controller().flag("leader-elect", true).flag("leader-elect-retry-period", "1s");
    launch.flag("leader-elect-lease-duration", "10s").flag("leader-elect-renew-deadline", "8s").start()
}

/// A replica leads from when it says so until it exits.
fn leader(replicas: &[Rc<Process>]) -> Option<usize> {
    replicas.iter().position(|replica| replica.log().contains(BECAME_LEADER))
}

fn has_lost_lease(replica: &Process) -> bool {
    replica.log().contains(LOST_LEASE)
}

/// A tenth of all calls fail, and some more writes fail after Azure has accepted them.
fn inject_faults(cluster: &Cluster) -> usize {
    let mut azure = cluster.azure();
    azure.inject(Fault::refuse(Refusal::unavailable()).percent(5));
    azure.inject(Fault::refuse(Refusal::throttled(1)).percent(3));
    azure.inject(Fault::new(Effect::LoseReply).percent(2));
    azure.inject(Fault::new(Effect::FailOperation(Refusal::internal())).method(Method::PUT).percent(3));
    azure.calls().len()
}
