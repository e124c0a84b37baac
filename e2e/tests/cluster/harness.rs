//! Tests of the harness itself.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use k8s_openapi::api::core::v1::{Event, Service};
use kube::Api;

use crate::support::*;

#[tokio::test]
async fn the_binaries_get_no_more_than_the_charts_roles() -> Result<()> {
    let mut cluster = cluster().await?;
    let is_forbidden = |error: kube::Error| matches!(error, kube::Error::Api(status) if status.code == 403);
    let services = Api::<Service>::default_namespaced(cluster.control_plane.client(User::Controller).await?);
    services.list(&Default::default()).await?;
    assert!(is_forbidden(services.get("any").await.unwrap_err()));
    let events = Api::<Event>::default_namespaced(cluster.control_plane.client(User::NodeManager).await?);
    assert!(is_forbidden(events.create(&Default::default(), &Event::default()).await.unwrap_err()));

    cluster
        .until("the review sees the denials", async || cluster.check_invariants().err().context("it passes"))
        .await?;
    cluster.expects_denials = true;
    cluster.finish()
}

/// Runs this test a second time as the harness that is to be killed. Its child holds a FIFO open,
/// so the FIFO ends exactly when the child does.
#[tokio::test]
async fn a_child_does_not_outlive_a_killed_harness() -> Result<()> {
    const FIFO: &str = "E2E_FIFO_OF_CHILD";
    if let Some(fifo) = std::env::var_os(FIFO) {
        let mut child = Command::new("/bin/sh");
        child.args(["-c", "echo started; /bin/sleep 60; echo survived"]);
        return Process::start(&child, fifo.as_ref())?.exit().await.map(drop);
    }
    let folder = tempfile::tempdir()?;
    let fifo = folder.path().join("fifo");
    assert!(Command::new("mkfifo").arg(&fifo).status()?.success());
    let mut harness = Command::new(std::env::current_exe()?);
    harness.args(["--exact", "harness::a_child_does_not_outlive_a_killed_harness"]).env(FIFO, &fifo);
    let harness = Process::start(&harness, &folder.path().join("harness.log"))?;

    let mut output = File::open(&fifo)?;
    output.read_exact(&mut [0; "started\n".len()])?;
    harness.signal("KILL")?;
    assert_eq!(std::io::read_to_string(output)?, "");
    Ok(())
}
