//! Private Link services.

use crate::support::*;

#[tokio::test]
async fn a_private_link_service_follows_its_annotations_and_goes_with_its_frontend() -> Result<()> {
    let cluster = cluster().await?;
    cluster.add_node(MachineSpec::uniform("pool")).await?;
    let _controller = cluster.controller().config(json!({POOL_TYPE: NIC_POOLS})).start()?;
    let with_private_link = |name| {
        ServiceSpec::new(name, 80)
            .internal()
            .annotate("azure-pls-create", true)
            .annotate("azure-pls-name", "shop")
    };
    let spec = with_private_link("holder")
        .annotate("azure-pls-ip-configuration-ip-address-count", 2)
        .annotate("azure-pls-ip-configuration-ip-address", "10.224.8.8");
    let address = cluster.expose(spec).await?;
    let private_link = cluster_resource(Kind::PrivateLinkService, "shop");
    until_property(&cluster, &private_link, "/tags/k8s-azure-owner-service", json!("default/holder")).await?;
    let body = cluster.azure().resources(Kind::PrivateLinkService).remove(0);
    let frontend =
        Id::at(&cluster.azure().trace(address, "Tcp", 80)?.rule, "/properties/frontendIPConfiguration");
    assert_eq!(Id::at(&body, "/properties/loadBalancerFrontendIpConfigurations/0"), frontend);
    assert_eq!(body.items("/properties/ipConfigurations").len(), 2);
    assert_eq!(body.text("/properties/ipConfigurations/0/properties/privateIPAddress"), "10.224.8.8");
    let subnet = cluster.azure().resources(Kind::Subnet).remove(0);
    assert!(subnet.has("/properties/routeTable") && subnet.has("/properties/networkSecurityGroup"));

    // A consumer connects, which the controller's copy does not show yet.
    cluster.azure().provision(&private_link.child("privateEndpointConnections", "consumer"), json!({}))?;
    cluster.annotate("holder", "azure-pls-visibility", Some("*")).await?;
    until_property(&cluster, &private_link, "/properties/visibility/subscriptions", json!(["*"])).await?;

    cluster.create_service(with_private_link("rival")).await?;
    cluster.event("rival", "Warning", &["shop", "default/holder"]).await?;
    cluster.delete_service("rival").await?;
    until_property(&cluster, &private_link, "/tags/k8s-azure-owner-service", json!("default/holder")).await?;
    cluster.delete_service("holder").await?;
    assert_nothing_is_left(&cluster);
    cluster.finish()
}
