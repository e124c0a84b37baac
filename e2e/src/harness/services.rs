//! Services of type LoadBalancer, and whether they carry traffic.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Cluster;
use crate::json::Json;
use crate::simulator::{Flow, Machine};

/// The whole key of a load balancer annotation.
pub fn annotation(short_key: &str) -> String {
    format!("service.beta.kubernetes.io/{short_key}")
}

#[must_use]
pub struct ServiceSpec(Value);

impl ServiceSpec {
    /// A public Service with one TCP port.
    pub fn new(name: &str, port: u16) -> Self {
        Self(json!({"metadata": {"name": name}, "spec": {"type": "LoadBalancer", "ports": []}}))
            .port("TCP", port)
    }

    pub fn port(mut self, protocol: &str, port: u16) -> Self {
        if let Value::Array(ports) = &mut self.0["spec"]["ports"] {
            let name = format!("{}-{port}", protocol.to_lowercase());
            ports.push(json!({"name": name, "protocol": protocol, "port": port}));
        }
        self
    }

    pub fn annotate(mut self, short_key: &str, value: impl ToString) -> Self {
        self.0["metadata"]["annotations"][annotation(short_key)] = json!(value.to_string());
        self
    }

    pub fn internal(self) -> Self {
        self.annotate("azure-load-balancer-internal", true)
    }

    pub fn local(self) -> Self {
        self.spec(json!({"externalTrafficPolicy": "Local"}))
    }

    pub fn spec(mut self, fields: Value) -> Self {
        self.0["spec"].merge(fields);
        self
    }
}

impl Cluster {
    /// Returns the Service as stored, with its UID and node ports.
    pub async fn create_service(&self, spec: ServiceSpec) -> Result<Value> {
        self.services().create(spec.0).await
    }

    /// Creates a Service and waits for its first address.
    pub async fn expose(&self, spec: ServiceSpec) -> Result<IpAddr> {
        let service = self.create_service(spec).await?;
        self.address(service.text("/metadata/name")).await
    }

    /// `None` removes the annotation.
    pub async fn annotate(&self, service: &str, short_key: &str, value: Option<&str>) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {annotation(short_key): value}}});
        self.services().patch(service, patch).await.map(drop)
    }

    /// Deletes a Service and waits until its finalizer has let it go.
    pub async fn delete_service(&self, name: &str) -> Result<()> {
        self.services().delete(name).await?;
        self.until(&format!("{name} is gone"), async || self.services().check_gone(name).await).await
    }

    /// The addresses in the Service's status now.
    pub async fn addresses(&self, service: &str) -> Result<Vec<IpAddr>> {
        let service = self.services().get(service).await?;
        service
            .items("/status/loadBalancer/ingress")
            .iter()
            .map(|entry| Ok(entry.text("/ip").parse()?))
            .collect()
    }

    /// Waits for the Service's first address.
    pub async fn address(&self, service: &str) -> Result<IpAddr> {
        self.until(&format!("{service} has an address"), async || {
            self.addresses(service)
                .await?
                .first()
                .copied()
                .ok_or_else(|| anyhow::anyhow!("its status is empty"))
        })
        .await
    }

    /// Waits until a TCP connection reaches exactly these machines. It comes from the Internet, or
    /// from inside the virtual network if the address is private.
    pub async fn reaches(&self, address: IpAddr, port: i64, machines: &[&Machine]) -> Result<Flow> {
        let of_family = |machine: &&Machine| {
            if address.is_ipv4() { Some(machine.private_ip) } else { machine.private_ipv6 }
        };
        let wanted: BTreeSet<_> = machines.iter().filter_map(of_family).collect();
        self.until_azure(&format!("{address}:{port} reaches {wanted:?}"), |azure| {
            let flow = azure.connect(azure.client_of(address), address, "Tcp", port)?;
            ensure!(flow.backends == wanted, "it reaches {:?}", flow.backends);
            Ok(flow)
        })
        .await
    }

    /// Makes [`Cluster::finish`] fail if this TCP connection would ever fail from now on.
    pub fn forbid_outage(&self, address: IpAddr, port: i64) {
        let mut azure = self.azure();
        let client = azure.client_of(address);
        azure.watch_flow(client, address, port);
    }
}
