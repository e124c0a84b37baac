//! What most tests need.

pub use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

pub use anyhow::{Context, Result, ensure};
pub use e2e::harness::*;
pub use e2e::json::Json;
pub use e2e::simulator::*;
pub use serde_json::{Value, json};

pub const NIC_POOLS: &str = "nodeIPConfiguration";
pub const POOL_TYPE: &str = "loadBalancerBackendPoolConfigurationType";
pub const FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

/// Operations overlap but are soon over, and any list of three things has pages.
pub fn quick_settings() -> Settings {
    let timings = Timings::uniform(Duration::from_millis(150));
    Settings { timings, page_size: 2, empty_first_page: true, ..Default::default() }
}

pub async fn cluster() -> Result<Cluster> {
    Cluster::start(quick_settings()).await
}

/// A cluster with one node and a running controller.
pub async fn running() -> Result<(Cluster, Machine, Rc<Process>)> {
    let cluster = cluster().await?;
    let node = cluster.add_node(MachineSpec::uniform("pool").dual_stack()).await?;
    let controller = cluster.controller().start()?;
    Ok((cluster, node, controller))
}

pub async fn one_node_of_each_kind(cluster: &Cluster) -> Result<[Machine; 3]> {
    Ok([
        cluster.add_node(MachineSpec::plain("vm-0").availability_set("set")).await?,
        cluster.add_node(MachineSpec::uniform("pool")).await?,
        cluster.add_node(MachineSpec::flexible("flex")).await?,
    ])
}

pub fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

pub fn names(resources: &[Value]) -> Vec<&str> {
    resources.iter().map(|resource| resource.text("/name")).collect()
}

/// The start of the name of everything that a Service has in Azure.
pub fn name_prefix(service: &Value) -> String {
    format!("a{}", service.text("/metadata/uid").replace('-', ""))[..32].into()
}

pub fn public_ip(azure: &Azure, address: IpAddr) -> Result<Value> {
    let has_address = |ip: &Value| ip.text("/properties/ipAddress").parse() == Ok(address);
    azure
        .resources(Kind::PublicIp)
        .into_iter()
        .find(has_address)
        .with_context(|| format!("no public IP has {address}"))
}

pub fn security_rules(azure: &Azure) -> Vec<Value> {
    azure.resources(Kind::SecurityGroup)[0].items("/properties/securityRules").to_vec()
}

/// The writes since `mark`, which is an earlier length of the call log.
pub fn writes_since(cluster: &Cluster, mark: usize) -> Vec<String> {
    cluster.azure().calls().since(mark).writes().map(Call::to_string).collect()
}

/// Waits until `count` more calls have met an injected fault, which shows that they are retried.
pub async fn until_faults_taken(cluster: &Cluster, count: usize) -> Result<()> {
    let wanted = cluster.azure().faults_taken() + count;
    let check = |azure: &Azure| {
        ensure!(azure.faults_taken() >= wanted, "{} of {wanted} calls met a fault", azure.faults_taken());
        Ok(())
    };
    cluster.until_azure("the fault is met", check).await
}

pub async fn until_logged(cluster: &Cluster, process: &Process, text: &str) -> Result<()> {
    let check = async || {
        ensure!(process.log().contains(text), "it has not");
        Ok(())
    };
    cluster.until(&format!("the process has logged {text:?}"), check).await
}

/// Waits until `pointer` in an Azure resource has this value, and its write is over.
pub async fn until_property(cluster: &Cluster, id: &Id, pointer: &str, wanted: Value) -> Result<()> {
    let check = |azure: &Azure| {
        let body = azure.resource(id).context("it does not exist")?;
        let found = body.pointer(pointer).unwrap_or(&Value::Null);
        ensure!(
            *found == wanted && body.text("/properties/provisioningState") == "Succeeded",
            "it is {found}"
        );
        Ok(())
    };
    cluster.until_azure(&format!("{pointer} of {} is {wanted}", id.name()), check).await
}

pub fn assert_nothing_is_left(cluster: &Cluster) {
    let azure = cluster.azure();
    for kind in [Kind::LoadBalancer, Kind::PublicIp, Kind::PrivateLinkService] {
        assert_eq!(names(&azure.resources(kind)), [""; 0], "{kind:?}");
    }
    assert_eq!(names(&security_rules(&azure)), [""; 0]);
}

/// A public IP that the cluster does not own.
pub fn add_user_ip(cluster: &Cluster, resource_group: &str, name: &str) -> Result<(Id, IpAddr)> {
    let (mut azure, id) = (cluster.azure(), Id::new(resource_group, Kind::PublicIp, name));
    azure.add_resource_group(resource_group);
    azure.provision(
        &id,
        json!({"sku": {"name": "Standard"}, "properties": {"publicIPAllocationMethod": "Static"}}),
    )?;
    let address = ip(azure.resource(&id).context("it was not made")?.text("/properties/ipAddress"));
    Ok((id, address))
}

/// Waits until a scale set's model is in this many pools.
pub async fn until_model_joins(cluster: &Cluster, set: &str, count: usize) -> Result<()> {
    let check = |azure: &Azure| {
        let set = azure.resource(&cluster_resource(Kind::ScaleSet, set)).context("it does not exist")?;
        let profile = &set["properties"]["virtualMachineProfile"]["networkProfile"];
        let nic = &profile["networkInterfaceConfigurations"][0];
        let pools = nic.items("/properties/ipConfigurations/0/properties/loadBalancerBackendAddressPools");
        ensure!(
            pools.len() == count && set.text("/properties/provisioningState") == "Succeeded",
            "it is in {pools:?}"
        );
        Ok(())
    };
    cluster.until_azure(&format!("the model of {set} is in {count} pools"), check).await
}

pub async fn until_node_is_deleted(cluster: &Cluster, machine: &Machine) -> Result<()> {
    cluster.until("the Node is deleted", async || cluster.nodes().check_gone(&machine.node_name).await).await
}
