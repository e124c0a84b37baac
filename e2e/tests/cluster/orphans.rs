//! What a Service leaves behind when it is removed by force while no controller runs.

use crate::support::*;

#[tokio::test]
async fn orphans_are_counted_and_with_the_flag_deleted_in_a_safe_order() -> Result<()> {
    let cluster = cluster().await?;
    let node = cluster.add_node(MachineSpec::uniform("pool")).await?;
    cluster.allow_scraping(User::Unprivileged).await?;
    let launch = || cluster.controller().flag("cluster-name", "shop").flag("orphan-grace-period", "1s");
    let controller = launch().start()?;
    let prefix = name_prefix(&cluster.create_service(ServiceSpec::new("lost", 80)).await?);
    let (web, api) = tokio::try_join!(
        cluster.expose(ServiceSpec::new("web", 80)),
        cluster.expose(ServiceSpec::new("api", 443))
    )?;
    let lost = cluster.address("lost").await?;
    cluster.reaches(web, 80, &[&node]).await?;
    cluster.forbid_outage(web, 80);
    cluster.forbid_outage(api, 443);
    controller.terminate().await?;
    cluster.services().patch("lost", json!({"metadata": {"finalizers": null}})).await?;
    cluster.delete_service("lost").await?;
    let legacy = json!({"name": format!("{prefix}-TCP-80-Internet"), "properties": {
        "priority": 700, "direction": "Inbound", "access": "Allow", "protocol": "Tcp", "sourcePortRange": "*",
        "sourceAddressPrefix": "Internet", "destinationAddressPrefix": lost, "destinationPortRange": "80",
    }});
    cluster.azure().edit(&cluster_resource(Kind::SecurityGroup, SECURITY_GROUP), |group| {
        group["properties"]["securityRules"].as_array_mut().unwrap().push(legacy)
    })?;

    let (mark, port) = (cluster.azure().calls().len(), free_port()?);
    let controller = launch().serving(port).start()?;
    let are_counted = async || {
        let scrape = cluster.scrape(port, User::Unprivileged).await?;
        for kind in ["public_ip", "frontend", "rule", "probe", "security_rule"] {
            ensure!(scrape.contains(&format!("azure_ccm_orphans{{kind=\"{kind}\"}} 1\n")), "no {kind} is");
        }
        Ok(())
    };
    cluster.until("the orphans are counted", are_counted).await?;
    cluster.until_quiet().await?;
    assert_eq!(writes_since(&cluster, mark), [""; 0]);
    controller.terminate().await?;

    let _controller = launch().flag("delete-orphans", true).start()?;
    let is_released = |azure: &Azure| {
        ensure!(public_ip(azure, lost).is_err(), "it is there");
        Ok(())
    };
    cluster.until_azure("the orphaned IP is released", is_released).await?;
    let writes = writes_since(&cluster, mark);
    let order = ["networksecuritygroups", "loadbalancers", "publicipaddresses"];
    let is_in_order = writes.iter().zip(order).all(|(write, kind)| write.to_lowercase().contains(kind));
    assert!(writes.len() == order.len() && is_in_order, "{writes:#?}");
    let left = [Kind::LoadBalancer, Kind::SecurityGroup].map(|kind| cluster.azure().resources(kind));
    let left = json!(left).to_string();
    assert!(!left.contains(&prefix) && !left.contains(&format!("\"{lost}\"")), "{left}");
    cluster.finish()
}
