//! Many Nodes and Services, made quickly.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use e2e::harness::{Cluster, ServiceSpec};
use e2e::json::Json;
use e2e::simulator::{Azure, Kind, LOCATION, cluster_resource};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Service;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::time::timeout;

const CREATES_AT_ONCE: usize = 16;
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(600);

pub fn node_name(index: usize) -> String {
    format!("node-{index:05}")
}

/// In the nodes' subnet, above the addresses that frontends get.
pub fn node_address(index: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(Ipv4Addr::new(10, 224, 64, 0).to_bits() + index as u32)
}

/// A Ready Node of the size that a kubelet reports. It has no simulated VM, which address pools never ask
/// for.
pub fn node(index: usize, scale_set: &str) -> Value {
    let name = node_name(index);
    let vm = cluster_resource(Kind::ScaleSet, scale_set).child("virtualMachines", &index.to_string());
    let mut labels = json!({
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": "Standard_D4s_v5",
        "topology.kubernetes.io/region": LOCATION,
        "topology.kubernetes.io/zone": format!("{LOCATION}-{}", index % 3 + 1),
    });
    (0..14).for_each(|label| labels[format!("installer.example.com/label-{label}")] = json!("some-value"));
    let condition = |kind: &str| {
        let status = if kind == "Ready" { "True" } else { "False" };
        json!({"type": kind, "status": status, "reason": "KubeletSaysSo", "message": "the kubelet has looked"})
    };
    let image = |image: usize| {
        let names = [format!("@sha256:{image:064}"), ":v1".into()];
        json!({"names": names.map(|end| format!("registry.example.com/image-{image}{end}")), "sizeBytes": 1 << 26})
    };
    json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {"providerID": format!("azure://{vm}")},
        "status": {
            "addresses": [{"type": "InternalIP", "address": node_address(index)}, {"type": "Hostname", "address": name}],
            "conditions": (["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(condition)),
            "capacity": {"cpu": "4", "memory": "16Gi", "pods": "110"},
            "images": (0..20).map(image).collect::<Vec<_>>(),
        },
    })
}

pub async fn create_nodes(cluster: &Cluster, nodes: impl Iterator<Item = Value>) -> Result<()> {
    let api = cluster.nodes();
    all(nodes.map(|node| api.create(node))).await
}

pub async fn create_services(cluster: &Cluster, services: impl Iterator<Item = ServiceSpec>) -> Result<()> {
    all(services.map(|service| cluster.create_service(service))).await
}

async fn all(creates: impl Iterator<Item = impl Future<Output = Result<Value>>>) -> Result<()> {
    stream::iter(creates).buffer_unordered(CREATES_AT_ONCE).try_for_each(async |_| Ok(())).await
}

/// Waits until this many Services show an address. A watch costs the API server less than lists would.
pub async fn until_addressed(cluster: &Cluster, count: usize) -> Result<()> {
    let watch = async {
        let services = watcher(Api::<Service>::all(cluster.client()), Default::default());
        let (mut services, mut addressed) = (pin!(services.applied_objects()), BTreeSet::new());
        while let Some(service) = services.try_next().await? {
            if json!(service.status).has("/loadBalancer/ingress/0") {
                addressed.insert(service.name_any());
            }
            if addressed.len() >= count {
                return Ok(());
            }
        }
        bail!("the watch ended")
    };
    timeout(ADDRESS_TIMEOUT, watch).await.with_context(|| format!("{count} Services never had addresses"))?
}

/// The entries of every address pool.
pub fn pool_entries(azure: &Azure) -> impl Iterator<Item = &Value> {
    let pools = azure
        .documents(Kind::LoadBalancer)
        .flat_map(|(_, body)| body.items("/properties/backendAddressPools"));
    pools.flat_map(|pool| pool.items("/properties/loadBalancerBackendAddresses"))
}
