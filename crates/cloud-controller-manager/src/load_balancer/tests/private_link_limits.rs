//! Clouds, identities and load balancers that cannot have Private Link.

use std::time::Duration;

use super::{fixture::*, private_link::linked};
use crate::load_balancer::plan::Options;

const LINKS: &str = "privateLinkServices";

#[test]
fn services_come_move_and_go_where_links_do_not_exist_or_may_not_be_listed() {
    for status in [404, 403] {
        let mut rig = Rig::new();
        rig.azure.hides = Some((LINKS, status));
        assert_eq!(rig.apply(web().internal()).apply(web().subnet("apps")).status("web"), "10.0.1.100");
        assert_eq!(rig.apply(web()).balancers(), ["kubernetes"]);
        assert_eq!(rig.delete("web").status("web"), "gone");
        assert_eq!([rig.ips(), rig.balancers()].concat(), NONE);
    }
}

#[test]
fn a_service_that_asks_for_a_link_there_is_told_why_not_and_can_be_deleted() {
    for (status, problem) in [(404, "this Azure cloud has no Private Link"), (403, "HTTP 403")] {
        let mut rig = Rig::new();
        rig.azure.hides = Some((LINKS, status));
        rig.apply(linked(web())).assert_fails("web", problem);
        assert_eq!(rig.delete("web").status("web"), "gone");
    }
}

#[test]
fn orphans_are_deleted_in_a_cloud_without_links() {
    let mut rig = Rig::new().named("shop");
    rig.azure.hides = Some((LINKS, 404));
    let options = Options { delete_orphans_after: Some(Duration::from_secs(60)), ..Options::default() };
    rig.apply(web()).apply(api()).apply(db()).lose("db").set_options(options);
    assert_eq!(rig.wait(0).wait(120).ips().len(), 2);
}

#[test]
fn a_link_beside_ip_pools_gets_a_warning_and_a_refusal_gets_the_remedy() {
    let mut rig = Rig::new();
    rig.azure.refuses = Some((LINKS, "PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer"));
    rig.apply(linked(web())).assert_told("web", "PrivateLinkOnIPBasedPool");
    rig.assert_fails("web", "set loadBalancerBackendPoolConfigurationType to nodeIPConfiguration");
    assert_eq!(rig.apply(api().internal()).status("api"), "10.0.0.101");

    let mut rig = Rig::with(json!({"loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration"}));
    assert_eq!(rig.apply(linked(web())).notices("web"), NONE);
}

#[test]
fn a_link_never_comes_before_the_first_address_in_a_pool() {
    let mut rig = Rig::without_nodes(json!({}));
    assert_eq!(rig.apply(linked(web())).links(), NONE);
    let steps = rig.add_vm("vm-0", "set-a").settle().steps();
    let position = |part| steps.iter().position(|step| step.contains(part)).unwrap();
    assert!(position("backendAddressPools") < position(LINKS), "{steps:?}");
}

#[test]
fn a_users_link_in_the_networks_subscription_keeps_its_frontend() {
    let mut rig = Rig::with(json!({"networkResourceSubscriptionID": "net"}));
    rig.azure.move_network_to("net");
    let in_network = |path| id(path).as_str().replacen("/s/", "/net/", 1);
    let frontends =
        [json!({"id": in_network("loadBalancers/kubernetes-internal/frontendIPConfigurations/WEB")})];
    rig.apply(web().internal()).azure.keep(
        &in_network("privateLinkServices/mine").into(),
        json!({"properties": {"loadBalancerFrontendIpConfigurations": frontends}}),
    );
    assert_eq!(rig.delete("web").status("web"), "gone");
    assert_eq!((rig.frontends().len(), rig.rules().len()), (1, 0));
}

#[test]
fn a_links_tags_hold_up_no_address() {
    let mut rig = Rig::with(json!({"tags": "team=shop"}));
    rig.azure.refuses = Some(("\"team\"", "RequestDisallowedByPolicy"));
    assert_eq!(rig.stage(linked(web())).wait(0).status("web"), "10.0.0.100");
    rig.assert_told("web", "Private Link service pls-WEB lacks some of its tags");

    let mut rig = Rig::new();
    let link = "privateLinkServices/pls-WEB";
    rig.apply(linked(web())).azure.patch(link, json!({"tags": {"k8s-azure-cluster-name": "rewritten"}}));
    assert_eq!(rig.restart().status("web"), "10.0.0.100");
    rig.assert_told("web", "neither changed nor deleted");
}
