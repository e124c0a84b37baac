//! Stands in for the disk driver and the kubelet. It runs no script: it only tracks which claims hold the
//! data.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch};

use crate::support::*;

pub async fn serve(cluster: &Cluster, copies_data: bool) -> Result<()> {
    let mut with_data = BTreeSet::new();
    loop {
        for claim in cluster.objects::<PersistentVolumeClaim>().list().await? {
            provide(cluster, &claim).await?;
            if copies_data && with_data.contains(claim.text("/spec/dataSource/name")) {
                with_data.insert(claim.text("/metadata/name").to_owned());
            }
        }
        complete_snapshots(cluster).await?;
        for pod in cluster.objects::<Pod>().list().await? {
            run(cluster, &pod, &mut with_data).await?;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Binds a new claim to a volume, or brings its volume to the size that it asks for.
async fn provide(cluster: &Cluster, claim: &Value) -> Result<()> {
    let (name, volumes) = (claim.text("/metadata/name"), cluster.objects::<PersistentVolume>());
    let capacity = &claim["spec"]["resources"]["requests"];
    if claim.has("/spec/volumeName") {
        return volumes.patch(name, json!({"spec": {"capacity": capacity}})).await.map(drop);
    }
    let class = cluster.objects::<StorageClass>().get(claim.text("/spec/storageClassName")).await?;
    let source = json!({"driver": class["provisioner"], "volumeHandle": name});
    let spec = json!({"capacity": capacity, "accessModes": claim["spec"]["accessModes"], "csi": source});
    volumes.create(json!({"metadata": {"name": name}, "spec": spec})).await?;
    let claims = cluster.objects_in::<PersistentVolumeClaim>(claim.text("/metadata/namespace"));
    claims.patch(name, json!({"spec": {"volumeName": name}})).await?;
    claims.patch_status(name, json!({"phase": "Bound", "capacity": capacity})).await.map(drop)
}

async fn complete_snapshots(cluster: &Cluster) -> Result<()> {
    let resource =
        |kind| ApiResource::from_gvk(&GroupVersionKind::gvk("snapshot.storage.k8s.io", "v1", kind));
    let all = |kind| Api::<DynamicObject>::all_with(cluster.client(), &resource(kind));
    for snapshot in all("VolumeSnapshot").list(&Default::default()).await? {
        let snapshot = json!(snapshot);
        all("VolumeSnapshotClass").get(snapshot.text("/spec/volumeSnapshotClassName")).await?;
        let namespace = snapshot.text("/metadata/namespace");
        let ready = Patch::Merge(json!({"status": {"readyToUse": true}}));
        Api::<DynamicObject>::namespaced_with(cluster.client(), namespace, &resource("VolumeSnapshot"))
            .patch(snapshot.text("/metadata/name"), &Default::default(), &ready)
            .await?;
    }
    Ok(())
}

async fn run(cluster: &Cluster, pod: &Value, with_data: &mut BTreeSet<String>) -> Result<()> {
    let (name, namespace) = (pod.text("/metadata/name"), pod.text("/metadata/namespace"));
    let claim = pod.text("/spec/volumes/0/persistentVolumeClaim/claimName");
    if claim.is_empty()
        || pod["status"]["phase"] != "Pending"
        || cluster.objects_in::<PersistentVolumeClaim>(namespace).get(claim).await?["status"]["phase"]
            != "Bound"
    {
        return Ok(());
    }
    if name.starts_with("write") {
        with_data.insert(claim.into());
    }
    let phase = if with_data.contains(claim) { "Succeeded" } else { "Failed" };
    cluster.objects_in::<Pod>(namespace).patch_status(name, json!({"phase": phase})).await.map(drop)
}
