//! Tags that Azure Policy rewrites, adds or refuses.

use super::fixture::*;

const IP: &str = "publicIPAddresses/kubernetes-WEB";
const TAGS: &str = "azure-pip-tags";
const ADDRESS: &str = "198.51.100.1";
const HOUR: u64 = 3600;

fn under_policy(config: Value, tags: Value) -> TestEnv {
    let mut env = TestEnv::with(config);
    env.azure.policy = Some(json!({"tags": tags}));
    env
}

#[test]
fn no_overridden_tag_holds_up_an_address_or_a_deletion_or_is_written_again() {
    for (config, policy) in [
        (json!({"tags": "env=test"}), json!({"env": "live"})),
        (json!({"tags": "env=test"}), json!({"env": null})),
        (json!({"tags": "env=test", "systemTags": "aks"}), json!({"cost": "7"})),
        (json!({}), json!({"team": "all"})),
        (json!({}), json!({"k8s-azure-dns-label-service": "none"})),
        (json!({}), json!({"service": "checkout", "kubernetes-cluster-name": "prod"})),
    ] {
        let mut env = under_policy(config, policy.clone());
        env.stage(web().with(TAGS, "team=a").with("azure-dns-label-name", "store"));
        env.stage(api().internal().with("azure-pls-create", "true")).wait(0);
        assert_eq!([env.status("web"), env.status("api")], [ADDRESS, "10.0.0.100"], "{policy}");
        assert_eq!(env.wait(HOUR).write_summaries(), NONE, "{policy}");
        env.stage(web().deleted()).stage(api().deleted()).wait(0);
        assert_eq!([env.status("web"), env.status("api")], ["gone", "gone"], "{policy}");
        assert_eq!([env.ips(), env.private_links(), env.load_balancer_names()].concat(), NONE, "{policy}");
    }
}

#[test]
fn a_policy_that_rewrites_the_ownership_tags_leaves_the_ip_in_use_and_undeleted() {
    for policy in [json!({"k8s-azure-service": "x"}), json!({"k8s-azure-cluster-name": "x"})] {
        let mut env = under_policy(json!({}), policy.clone());
        assert_eq!(env.stage(web()).wait(0).status("web"), ADDRESS, "{policy}");
        assert_eq!(env.wait(HOUR).write_summaries(), NONE, "{policy}");
        assert_eq!(env.stage(web().deleted()).wait(0).status("web"), "gone", "{policy}");
        assert_eq!(env.ips().len(), 1, "{policy}");
    }
}

#[test]
fn an_overridden_tag_gets_an_event_and_the_other_tags_stay_in_sync() {
    let mut env = under_policy(json!({}), json!({"env": "live"}));
    env.stage(web().with(TAGS, "env=test,team=a")).wait(0);
    env.assert_event("web", "TagsNotApplied: public IP kubernetes-WEB lacks some of its tags");
    env.azure.patch(IP, json!({"tags": {"team": "b"}}));
    assert_eq!(env.wait(HOUR).write_summaries(), ["write publicIPAddresses/kubernetes-WEB"]);
    assert!(env.tags(IP).ends_with("team=a"));

    env.azure.policy = None;
    assert!(env.apply(web().with(TAGS, "env=stage,team=a")).tags(IP).starts_with("env=stage"));
}

#[test]
fn refused_tags_are_left_out_of_a_write_and_tried_again_later() {
    for code in ["RequestDisallowedByPolicy", "TooManyTags"] {
        let mut env = TestEnv::with(json!({"tags": "banned=1"}));
        env.azure.refuses_writes = Some(("banned", code));
        env.stage(web()).stage(api().internal().with("azure-pls-create", "true")).wait(0);
        assert_eq!([env.status("web"), env.status("api")], [ADDRESS, "10.0.0.100"], "{code}");
        assert_eq!(env.tags(IP), "k8s-azure-cluster-name=kubernetes k8s-azure-service=shop/web");
        env.assert_event("web", code);

        env.azure.refuses_writes = None;
        env.wait(5);
        for path in
            [IP, "loadBalancers/kubernetes", "networkSecurityGroups/nsg", "privateLinkServices/pls-API"]
        {
            assert!(env.tags(path).starts_with("banned=1"), "{path}");
        }
    }
}

#[test]
fn a_service_leaves_the_tag_of_a_shared_ip_although_the_tags_of_another_are_refused() {
    let mut env = TestEnv::new();
    env.apply(web()).azure.refuses_writes = Some(("banned", "InvalidTag"));
    assert_eq!(env.apply(api().pinned(ADDRESS).with(TAGS, "banned=1")).status("api"), ADDRESS);
    assert_eq!(env.delete("web").ips(), ["kubernetes-WEB 198.51.100.1 for shop/api"]);
}

#[test]
fn a_shared_ip_that_takes_no_write_holds_up_neither_a_newcomer_nor_a_deletion() {
    let mut env = TestEnv::new();
    env.apply(web()).azure.refuses_writes = Some(("k8s-azure-service", "ScopeLocked"));
    assert_eq!(env.apply(api().pinned(ADDRESS)).status("api"), ADDRESS);
    assert_eq!(env.delete("web").status("web"), "gone");
    assert_eq!(env.status("api"), ADDRESS);
}

#[test]
fn an_ip_tag_that_a_policy_appends_neither_replaces_the_ip_nor_is_removed_again() {
    let ip_tags = json!([{"ipTagType": "Routing", "tag": "a"}, {"ipTagType": "Usage", "tag": "b"}]);
    for in_place in [false, true] {
        for service in [web(), web().with("azure-pip-ip-tags", "Routing=a")] {
            let mut env = TestEnv::with(json!({"enableIPTagMutationForExistingPublicIP": in_place}));
            env.azure.policy = Some(json!({"properties": {"ipTags": ip_tags}}));
            assert_eq!(env.stage(service).wait(0).status("web"), ADDRESS);
            assert_eq!(env.wait(HOUR).write_summaries(), NONE);
            assert_eq!(env.set_options(Default::default()).wait(0).status("web"), ADDRESS);
        }
    }
}
