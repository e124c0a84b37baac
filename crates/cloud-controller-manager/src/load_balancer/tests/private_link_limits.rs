//! Clouds, identities and load balancers that cannot have Private Link.

use std::time::Duration;

use super::{fixture::*, private_link::with_private_link};
use crate::load_balancer::plan::Options;

const PRIVATE_LINKS: &str = "privateLinkServices";

#[test]
fn services_work_where_private_links_do_not_exist_or_may_not_be_listed() {
    for status in [404, 403] {
        let mut env = TestEnv::new();
        env.azure.fails_reads = Some((PRIVATE_LINKS, status));
        assert_eq!(env.apply(web().internal()).apply(web().subnet("apps")).status("web"), "10.0.1.100");
        assert_eq!(env.apply(web()).load_balancer_names(), ["kubernetes"]);
        assert_eq!(env.delete("web").status("web"), "gone");
        assert_eq!([env.ips(), env.load_balancer_names()].concat(), NONE);
    }
}

#[test]
fn a_service_that_asks_for_an_unavailable_private_link_fails_with_the_reason_and_can_be_deleted() {
    for (status, problem) in [(404, "this Azure cloud has no Private Link"), (403, "HTTP 403")] {
        let mut env = TestEnv::new();
        env.azure.fails_reads = Some((PRIVATE_LINKS, status));
        env.apply(with_private_link(web())).assert_fails("web", problem);
        assert_eq!(env.delete("web").status("web"), "gone");
    }
}

#[test]
fn orphans_are_deleted_in_a_cloud_without_private_link() {
    let mut env = TestEnv::new().with_cluster_name("shop");
    env.azure.fails_reads = Some((PRIVATE_LINKS, 404));
    let options = Options { delete_orphans_after: Some(Duration::from_secs(60)), ..Options::default() };
    env.apply(web()).apply(api()).apply(db()).drop_from_list("db").set_options(options);
    assert_eq!(env.wait(0).wait(120).ips().len(), 2);
}

#[test]
fn a_private_link_beside_ip_pools_gets_a_warning_and_a_refusal_gets_the_remedy() {
    let mut env = TestEnv::new();
    env.azure.refuses_writes =
        Some((PRIVATE_LINKS, "PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer"));
    env.apply(with_private_link(web())).assert_event("web", "PrivateLinkOnIPBasedPool");
    env.assert_fails("web", "set loadBalancerBackendPoolConfigurationType to nodeIPConfiguration");
    assert_eq!(env.apply(api().internal()).status("api"), "10.0.0.101");

    let mut env = TestEnv::with(json!({"loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration"}));
    assert_eq!(env.apply(with_private_link(web())).notices("web"), NONE);
}

#[test]
fn a_private_link_never_comes_before_the_first_address_in_a_pool() {
    let mut env = TestEnv::without_nodes(json!({}));
    assert_eq!(env.apply(with_private_link(web())).private_links(), NONE);
    let steps = env.add_vm("vm-0", "set-a").settle().write_summaries();
    let position = |part| steps.iter().position(|step| step.contains(part)).unwrap();
    assert!(position("backendAddressPools") < position(PRIVATE_LINKS), "{steps:?}");
}

#[test]
fn a_users_private_link_in_the_networks_subscription_keeps_its_frontend() {
    let mut env = TestEnv::with(json!({"networkResourceSubscriptionID": "net"}));
    env.azure.move_network_to("net");
    let in_network = |path| id(path).as_str().replacen("/s/", "/net/", 1);
    let frontends =
        [json!({"id": in_network("loadBalancers/kubernetes-internal/frontendIPConfigurations/WEB")})];
    env.apply(web().internal()).azure.store(
        &in_network("privateLinkServices/mine").into(),
        json!({"properties": {"loadBalancerFrontendIpConfigurations": frontends}}),
    );
    assert_eq!(env.delete("web").status("web"), "gone");
    assert_eq!((env.frontends().len(), env.rules().len()), (1, 0));
}

#[test]
fn a_private_links_tags_do_not_delay_the_address() {
    let mut env = TestEnv::with(json!({"tags": "team=shop"}));
    env.azure.refuses_writes = Some(("\"team\"", "RequestDisallowedByPolicy"));
    assert_eq!(env.stage(with_private_link(web())).wait(0).status("web"), "10.0.0.100");
    env.assert_event("web", "Private Link service pls-WEB lacks some of its tags");

    let mut env = TestEnv::new();
    let private_link = "privateLinkServices/pls-WEB";
    env.apply(with_private_link(web()))
        .azure
        .patch(private_link, json!({"tags": {"k8s-azure-cluster-name": "rewritten"}}));
    assert_eq!(env.restart().status("web"), "10.0.0.100");
    env.assert_event("web", "neither changed nor deleted");
}
