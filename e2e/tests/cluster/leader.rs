//! Two replicas and one Lease.

use crate::support::*;

const LEASE: &str = "cloud-controller-manager";

fn replica(cluster: &Cluster) -> Launch<'_> {
    cluster.controller().flag("leader-elect", true).flag("leader-elect-retry-period", "200ms")
}

/// Waits until somebody other than `previous` holds the Lease.
async fn next_leader(cluster: &Cluster, previous: &str) -> Result<Value> {
    let check = async || {
        let spec = cluster.leases().get(LEASE).await?["spec"].take();
        ensure!(!["", previous].contains(&spec.text("/holderIdentity")), "{spec}");
        Ok(spec)
    };
    cluster.until("there is a new leader", check).await
}

#[tokio::test]
async fn a_standby_does_nothing_until_the_leader_hands_over() -> Result<()> {
    let cluster = cluster().await?;
    let node = cluster.add_node(MachineSpec::uniform("pool")).await?;
    // The Lease outlasts the test, so only a release can let the standby in.
    let patient = || {
        replica(&cluster).flag("leader-elect-lease-duration", "1h").flag("leader-elect-renew-deadline", "30m")
    };
    let leader = patient().start()?;
    let first = next_leader(&cluster, "").await?;
    let port = free_port()?;
    let _standby = patient().config(json!({"tags": "writer=standby"})).serving(port).start()?;
    let healthy = async || cluster.fetch(port, "/healthz", None).await;
    assert_eq!(cluster.until("the standby listens", healthy).await?.0, 200);

    let before = cluster.expose(ServiceSpec::new("before", 80)).await?;
    cluster.forbid_outage(before, 80);
    assert!(!public_ip(&cluster.azure(), before)?.has("/tags/writer"));
    assert!(leader.terminate().await?.status.success());
    let second = next_leader(&cluster, first.text("/holderIdentity")).await?;
    assert_eq!(second.number("/leaseTransitions"), Some(first.number("/leaseTransitions").unwrap_or(0) + 1));

    let after = cluster.expose(ServiceSpec::new("after", 80)).await?;
    cluster.reaches(after, 80, &[&node]).await?;
    assert_eq!(public_ip(&cluster.azure(), after)?["tags"]["writer"], "standby");
    assert_eq!(cluster.addresses("before").await?, [before]);
    cluster.finish()
}

#[tokio::test]
async fn a_leader_that_was_frozen_past_its_lease_writes_nothing_and_exits() -> Result<()> {
    let cluster = cluster().await?;
    cluster.add_node(MachineSpec::uniform("pool")).await?;
    let hasty = || {
        replica(&cluster).flag("leader-elect-lease-duration", "5s").flag("leader-elect-renew-deadline", "4s")
    };
    let frozen = hasty().start()?;
    let first = next_leader(&cluster, "").await?;
    cluster.expose(ServiceSpec::new("before", 80)).await?;
    frozen.signal("STOP")?;

    // The successor leaves Services alone, so any write could only be the old leader's.
    let _successor = hasty().flag("controllers", "cloud-node-lifecycle").start()?;
    let second = next_leader(&cluster, first.text("/holderIdentity")).await?;
    cluster.create_service(ServiceSpec::new("tempting", 80)).await?;
    let mark = cluster.azure().calls().len();
    frozen.signal("CONT")?;

    assert!(!frozen.exit().await?.status.success());
    assert_eq!(writes_since(&cluster, mark), [""; 0]);
    assert_eq!(cluster.leases().get(LEASE).await?["spec"]["holderIdentity"], second["holderIdentity"]);
    cluster.finish()
}
