//! Where a Service's addresses come from.

use crate::support::*;

const PINNED: &str = "azure-load-balancer-ipv4";
const DNS_LABEL: &str = "azure-dns-label-name";

#[tokio::test]
async fn a_users_ip_is_used_but_never_tagged_or_deleted() -> Result<()> {
    let (cluster, node, _controller) = running().await?;
    let (here, by_address) = add_user_ip(&cluster, RESOURCE_GROUP, "here")?;
    let (elsewhere, by_name) = add_user_ip(&cluster, "Addresses-RG", "elsewhere")?;
    let named = ServiceSpec::new("named", 80).annotate("azure-pip-name", "elsewhere");
    cluster.create_service(named.annotate("azure-load-balancer-resource-group", "addresses-rg")).await?;
    cluster.create_service(ServiceSpec::new("pinned", 80).annotate(PINNED, by_address)).await?;
    cluster.create_service(ServiceSpec::new("missing", 80).annotate("azure-pip-name", "no-such-ip")).await?;

    cluster.event("missing", "Warning", &["no-such-ip"]).await?;
    for (service, address) in [("pinned", by_address), ("named", by_name)] {
        assert_eq!(cluster.address(service).await?, address);
        cluster.reaches(address, 80, &[&node]).await?;
        cluster.delete_service(service).await?;
    }
    assert_eq!(cluster.azure().calls().writes_to(Kind::PublicIp), 0);
    for id in [here, elsewhere] {
        until_property(&cluster, &id, "/properties/ipConfiguration", Value::Null).await?;
    }
    cluster.finish()
}

#[tokio::test]
async fn a_new_ip_takes_its_resource_group_prefix_and_tags_from_annotations() -> Result<()> {
    let (cluster, _node, _controller) = running().await?;
    let prefix = Id::new("Addresses-RG", Kind::PublicIpPrefix, "block");
    cluster.azure().add_resource_group(prefix.resource_group());
    cluster.azure().provision(&prefix, json!({"properties": {"prefixLength": 28}}))?;
    let spec = ServiceSpec::new("web", 80)
        .annotate("azure-load-balancer-resource-group", prefix.resource_group())
        .annotate("azure-pip-prefix-id", &prefix)
        .annotate("azure-pip-tags", "team=shop")
        .annotate("azure-pip-ip-tags", "RoutingPreference=Internet");
    let address = cluster.expose(spec).await?;

    let range = cluster.azure().resources(Kind::PublicIpPrefix)[0]
        .text("/properties/ipPrefix")
        .parse::<ipnet::IpNet>()?;
    assert!(range.contains(&address));
    let ip = public_ip(&cluster.azure(), address)?;
    assert!(
        Id::at(&ip, "").is_some_and(|id| id.resource_group().eq_ignore_ascii_case(prefix.resource_group()))
    );
    assert_eq!(ip["tags"]["team"], "shop");
    assert_eq!(ip["properties"]["ipTags"], json!([{"ipTagType": "RoutingPreference", "tag": "Internet"}]));
    cluster.delete_service("web").await?;
    assert_nothing_is_left(&cluster);
    cluster.finish()
}

#[tokio::test]
async fn a_dns_label_stays_with_its_holder_until_it_is_given_up() -> Result<()> {
    const LABEL: &str = "/properties/dnsSettings/domainNameLabel";
    let (cluster, _node, _controller) = running().await?;
    let address = cluster.expose(ServiceSpec::new("holder", 80).annotate(DNS_LABEL, "shop")).await?;
    cluster.forbid_outage(address, 80);
    let held = Id::at(&public_ip(&cluster.azure(), address)?, "").context("no id")?;
    cluster.create_service(ServiceSpec::new("rival", 80).annotate(DNS_LABEL, "shop")).await?;
    cluster.event("rival", "Warning", &["shop", "default/holder"]).await?;
    until_property(&cluster, &held, LABEL, json!("shop")).await?;

    cluster.annotate("holder", DNS_LABEL, Some("")).await?;
    until_property(&cluster, &held, LABEL, Value::Null).await?;
    let rival = cluster.address("rival").await?;
    let taken_over = Id::at(&public_ip(&cluster.azure(), rival)?, "").context("no id")?;
    until_property(&cluster, &taken_over, LABEL, json!("shop")).await?;
    cluster.finish()
}

#[tokio::test]
async fn services_share_an_address_but_not_a_port() -> Result<()> {
    let (cluster, node, _controller) = running().await?;
    let address = cluster.expose(ServiceSpec::new("owner", 80)).await?;
    assert_eq!(cluster.expose(ServiceSpec::new("guest", 443).annotate(PINNED, address)).await?, address);
    cluster.forbid_outage(address, 443);
    cluster.create_service(ServiceSpec::new("clash", 443).annotate(PINNED, address)).await?;
    cluster.event("clash", "Warning", &["443", "default/guest"]).await?;
    assert!(cluster.addresses("clash").await?.is_empty());
    cluster.delete_service("clash").await?;

    cluster.delete_service("owner").await?;
    cluster.reaches(address, 443, &[&node]).await?;
    assert!(cluster.azure().trace(address, "Tcp", 80).is_err());
    assert_eq!(public_ip(&cluster.azure(), address)?["tags"]["k8s-azure-service"], "default/guest");
    cluster.azure().stop_watching_flows();
    cluster.delete_service("guest").await?;
    assert_nothing_is_left(&cluster);
    cluster.finish()
}

#[tokio::test]
async fn an_internal_service_chooses_its_subnet_and_address() -> Result<()> {
    let (cluster, node, _controller) = running().await?;
    let subnet = cluster.azure().node_subnet().root().child("subnets", "ingress");
    cluster.azure().provision(&subnet, json!({"properties": {"addressPrefix": "10.225.0.0/24"}}))?;
    let in_subnet = |name| {
        ServiceSpec::new(name, 80).internal().annotate("azure-load-balancer-internal-subnet", "ingress")
    };
    // Only Azure knows that a node has this address, and it refuses the whole write.
    cluster
        .create_service(ServiceSpec::new("taken", 80).internal().annotate(PINNED, node.private_ip))
        .await?;
    cluster.create_service(in_subnet("fixed").annotate(PINNED, "10.225.0.50")).await?;
    cluster.create_service(in_subnet("any")).await?;

    assert_eq!(cluster.address("fixed").await?, ip("10.225.0.50"));
    assert_eq!(cluster.address("any").await?, ip("10.225.0.4"));
    cluster.reaches(ip("10.225.0.50"), 80, &[&node]).await?;
    cluster.event("taken", "Warning", &[&node.private_ip.to_string()]).await?;
    cluster.finish()
}

#[tokio::test]
async fn a_service_gains_and_loses_ipv6_and_keeps_its_ipv4_address() -> Result<()> {
    let (cluster, node, _controller) = running().await?;
    let dual_stack = json!({"ipFamilyPolicy": "RequireDualStack"});
    cluster.create_service(ServiceSpec::new("db", 80).internal().spec(dual_stack.clone())).await?;
    let ipv4 = cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.forbid_outage(ipv4, 80);
    cluster.services().patch("web", json!({"spec": dual_stack})).await?;

    for service in ["web", "db"] {
        let both = async || {
            Some(cluster.addresses(service).await?).filter(|all| all.len() == 2).context("it has not")
        };
        let addresses = cluster.until("it has two addresses", both).await?;
        assert_ne!(addresses[0].is_ipv4(), addresses[1].is_ipv4());
        for address in addresses {
            let flow = cluster.reaches(address, 80, &[&node]).await?;
            assert_eq!(flow.rule.text("/name").ends_with("-IPv6"), address.is_ipv6());
        }
    }

    cluster.services().patch("web", json!({"spec": {"ipFamilyPolicy": "SingleStack"}})).await?;
    let released = async || {
        ensure!(cluster.addresses("web").await? == [ipv4], "the status has not changed");
        ensure!(cluster.azure().resources(Kind::PublicIp).len() == 1, "the IPv6 address stays");
        Ok(())
    };
    cluster.until("IPv6 is released", released).await?;
    assert_eq!(security_rules(&cluster.azure()).len(), 1);
    cluster.finish()
}
