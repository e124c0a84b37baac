//! The retired Basic SKU, and the way off it.

use crate::support::*;

#[tokio::test]
async fn basic_load_balancers_serve_one_set_each_and_upgrade_with_their_addresses() -> Result<()> {
    let cluster = cluster().await?;
    let primary = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let other = cluster.add_node(MachineSpec::uniform("other")).await?;
    let spare = cluster.azure().add_machine(&MachineSpec::plain("spare"))?;
    let launch = |sku| {
        cluster
            .controller()
            .config(json!({POOL_TYPE: NIC_POOLS, "loadBalancerSku": sku, "primaryScaleSetName": "pool"}))
    };
    let controller = launch("basic").start()?;
    cluster.create_service(ServiceSpec::new("web", 80)).await?;
    cluster.create_service(ServiceSpec::new("db", 80).internal()).await?;
    cluster
        .create_service(ServiceSpec::new("apart", 80).annotate("azure-load-balancer-mode", "other"))
        .await?;
    let (web, db, apart) =
        (cluster.address("web").await?, cluster.address("db").await?, cluster.address("apart").await?);
    assert_eq!(cluster.reaches(web, 80, &[&primary]).await?.load_balancer, "kubernetes");
    assert_eq!(cluster.reaches(db, 80, &[&primary]).await?.load_balancer, "kubernetes-internal");
    assert_eq!(cluster.reaches(apart, 80, &[&other]).await?.load_balancer, "other");
    assert_eq!(skus(&cluster), ["Basic"; 5]);

    controller.terminate().await?;
    // This frees a lower private address, so a new dynamic frontend would not get the old one by luck.
    cluster.azure().delete_machine(&spare.id);
    let _controller = launch("standard").start()?;
    for (service, address) in [("web", web), ("db", db), ("apart", apart)] {
        cluster.reaches(address, 80, &[&primary, &other]).await?;
        assert_eq!(cluster.addresses(service).await?, [address]);
    }
    assert_eq!(skus(&cluster), ["Standard"; 4]);
    cluster.finish()
}

fn skus(cluster: &Cluster) -> Vec<String> {
    let resources = [Kind::LoadBalancer, Kind::PublicIp].map(|kind| cluster.azure().resources(kind)).concat();
    resources.iter().map(|resource| resource.text("/sku/name").into()).collect()
}
