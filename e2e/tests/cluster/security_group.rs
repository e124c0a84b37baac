//! Who may reach a Service.

use crate::support::*;

const RANGES: &str = "azure-allowed-ip-ranges";
const OFFICE: &str = "192.0.2.77";
const STRANGER: &str = "203.0.113.9";
const NEIGHBOUR: &str = "10.224.9.9";

/// Waits until, of the three clients, exactly these get through on port 80.
async fn until_admitted(cluster: &Cluster, address: IpAddr, wanted: &[&str]) -> Result<()> {
    let check = |azure: &Azure| {
        let mut admitted = vec![OFFICE, STRANGER, NEIGHBOUR];
        admitted.retain(|client| azure.admits(ip(client), address, "Tcp", 80));
        ensure!(admitted == wanted, "it admits {admitted:?}");
        Ok(())
    };
    cluster.until_azure(&format!("{address} admits {wanted:?}"), check).await
}

#[tokio::test]
async fn source_ranges_narrow_one_service_and_a_bad_range_closes_it() -> Result<()> {
    let (cluster, _node, _controller) = running().await?;
    cluster.create_service(ServiceSpec::new("open", 80)).await?;
    let address = cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.forbid_outage(cluster.address("open").await?, 80);
    assert_eq!(security_rules(&cluster.azure()).len(), 1, "equal rules are shared");

    cluster.annotate("web", RANGES, Some("192.0.2.0/25, 192.0.2.128/25, 192.0.2.64/26")).await?;
    until_admitted(&cluster, address, &[OFFICE]).await?;
    cluster.annotate("web", RANGES, Some("192.0.2.77/24")).await?;
    cluster.event("web", "Warning", &[RANGES, "192.0.2.77/24"]).await?;
    until_admitted(&cluster, address, &[]).await?;
    cluster.annotate("web", RANGES, None).await?;
    until_admitted(&cluster, address, &[OFFICE, STRANGER]).await?;
    assert_eq!(cluster.addresses("web").await?, [address]);
    cluster.finish()
}

#[tokio::test]
async fn deny_all_shuts_out_the_virtual_network_and_other_rules_are_left_alone() -> Result<()> {
    let cluster = cluster().await?;
    cluster.add_node(MachineSpec::uniform("pool")).await?;
    let ssh = json!({"name": "ssh", "properties": {
        "priority": 500, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
        "description": "Bastion", "sourceAddressPrefix": STRANGER, "sourcePortRange": "*",
        "destinationAddressPrefix": "10.224.3.3", "destinationPortRange": "22",
    }});
    let group = cluster_resource(Kind::SecurityGroup, SECURITY_GROUP);
    cluster.azure().provision(&group, json!({"properties": {"securityRules": [ssh]}}))?;
    let before = security_rules(&cluster.azure()).remove(0);
    let _controller = cluster.controller().start()?;

    let ranges = json!({"loadBalancerSourceRanges": ["192.0.2.0/24"]});
    let address = cluster.expose(ServiceSpec::new("db", 80).internal().spec(ranges)).await?;
    until_admitted(&cluster, address, &[OFFICE]).await?;
    cluster.annotate("db", "azure-deny-all-except-load-balancer-source-ranges", Some("false")).await?;
    until_admitted(&cluster, address, &[OFFICE, NEIGHBOUR]).await?;
    cluster.annotate("db", "azure-deny-all-except-load-balancer-source-ranges", Some("true")).await?;
    until_admitted(&cluster, address, &[OFFICE]).await?;

    cluster.delete_service("db").await?;
    let after = security_rules(&cluster.azure());
    assert_eq!(names(&after), ["ssh"]);
    assert_eq!(after[0]["properties"], before["properties"]);
    cluster.finish()
}
