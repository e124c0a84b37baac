//! A disk is provisioned, expanded, snapshotted and cloned, and its data must survive each.

use anyhow::{Result, ensure};
use e2e::json::Json;
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use kube::api::{Api, ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use super::connection::LiveCluster;
use crate::commands::progress::Step;

const ORIGINAL: &str = "original";
const LARGER: &str = "2Gi";
const SNAPSHOTS: &str = "snapshot.storage.k8s.io";
const WRITE: &str = r#"echo "$MARK" >/disk/mark; sync"#;
/// The file system must have grown too: past 1.5 GiB, in blocks of 1 KiB.
const READ: &str = r#"grep -x "$MARK" /disk/mark; df -Pk /disk | awk 'NR == 2 { exit $2 < 1572864 }'"#;

pub async fn check(cluster: &LiveCluster) -> Result<()> {
    let step = Step::begin("Provisioning a disk");
    claim(cluster, ORIGINAL, "1Gi", Value::Null).await?;
    run_on(cluster, ORIGINAL, "write", WRITE).await?;
    step.verified("a pod has written to it");

    let step = Step::begin("Expanding it");
    expand(cluster).await?;
    run_on(cluster, ORIGINAL, "read", READ).await?;
    step.verified(&format!("it has {LARGER}, and its data"));

    let step = Step::begin("Restoring a snapshot of it");
    take_snapshot(cluster).await?;
    let source = json!({"apiGroup": SNAPSHOTS, "kind": "VolumeSnapshot", "name": ORIGINAL});
    claim(cluster, "restored", LARGER, source).await?;
    run_on(cluster, "restored", "read", READ).await?;
    step.verified("the new disk has the data");

    let step = Step::begin("Cloning it");
    claim(cluster, "clone", LARGER, json!({"kind": "PersistentVolumeClaim", "name": ORIGINAL})).await?;
    run_on(cluster, "clone", "read", READ).await?;
    step.verified("the clone has the data");
    Ok(())
}

async fn claim(cluster: &LiveCluster, name: &str, size: &str, source: Value) -> Result<()> {
    let spec = json!({
        "storageClassName": "managed-csi",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": size}},
        "dataSource": source,
    });
    cluster.objects::<PersistentVolumeClaim>().create(name, json!({"spec": spec})).await
}

async fn run_on(cluster: &LiveCluster, claim: &str, job: &str, script: &str) -> Result<()> {
    let (pods, name) = (cluster.objects::<Pod>(), format!("{job}-{claim}"));
    cluster.start_pod(&name, script, Some(claim)).await?;
    let ended = async || {
        let status = pods.get(&name).await?["status"].take();
        ensure!(["Succeeded", "Failed"].contains(&status.text("/phase")), "{status}");
        Ok(status)
    };
    let status = cluster.until(&format!("the pod {name} has ended"), ended).await?;
    ensure!(status["phase"] == "Succeeded", "the pod {name} failed: {status}");
    cluster.delete(&pods, &name).await
}

async fn expand(cluster: &LiveCluster) -> Result<()> {
    let claims = cluster.objects::<PersistentVolumeClaim>();
    claims.patch_spec(ORIGINAL, json!({"resources": {"requests": {"storage": LARGER}}})).await?;
    let volumes = Api::<PersistentVolume>::all(cluster.client.clone());
    let grown = async || {
        let volume = json!(volumes.get(claims.get(ORIGINAL).await?.text("/spec/volumeName")).await?);
        let size = volume.text("/spec/capacity/storage");
        ensure!(size == LARGER, "it has {size}");
        Ok(())
    };
    cluster.until("the volume has grown", grown).await
}

async fn take_snapshot(cluster: &LiveCluster) -> Result<()> {
    let kind = GroupVersionKind::gvk(SNAPSHOTS, "v1", "VolumeSnapshot");
    let snapshots = cluster.objects_of(ApiResource::from_gvk(&kind));
    let spec = json!({"volumeSnapshotClassName": "csi-azuredisk-vsc", "source": {"persistentVolumeClaimName": ORIGINAL}});
    snapshots.create(ORIGINAL, json!({"spec": spec})).await?;
    let ready = async || {
        let snapshot = snapshots.get(ORIGINAL).await?;
        ensure!(snapshot.flag("/status/readyToUse"), "{}", snapshot["status"]);
        Ok(())
    };
    cluster.until("the snapshot is ready", ready).await
}
