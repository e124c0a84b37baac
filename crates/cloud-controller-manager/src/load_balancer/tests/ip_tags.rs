//! The resource tags and IP tags that a Service asks for on its public IP.

use super::fixture::*;

const IP: &str = "publicIPAddresses/kubernetes-WEB";
const IP_TAGS: &str = "azure-pip-ip-tags";

#[test]
fn annotated_tags_win_over_the_config_but_not_over_ownership() {
    let mut env = TestEnv::with(json!({"tags": "env=live,team=a"}));
    env.apply(web().with("azure-pip-tags", "team=b, broken,k8s-azure-service=x/y,k8s-azure-cluster-name=z"));
    assert_eq!(env.tags(IP), "env=live k8s-azure-cluster-name=kubernetes k8s-azure-service=shop/web team=b");
    env.assert_event("web", "skipped: \"broken\"");
}

#[test]
fn ip_tags_are_trimmed_the_last_duplicate_wins_and_no_annotation_leaves_them() {
    let mut env = TestEnv::new();
    env.apply(web().with(IP_TAGS, "Routing=a, Routing = b ,broken,x=y=z"));
    assert_eq!(env.azure.get(IP)["properties"]["ipTags"], json!([{"ipTagType": "Routing", "tag": "b"}]));
    assert_eq!(env.apply(web()).write_summaries(), NONE);
}

#[test]
fn changed_ip_tags_are_refused_with_an_event_and_never_cost_the_address() {
    for service in [web(), web().dual_stack(), web().pinned("198.51.100.1")] {
        let mut env = TestEnv::new();
        let families = service.clone().pinned("");
        env.apply(families.with(IP_TAGS, "Routing=a"));
        for tags in ["Routing=b", "Routing=a,Usage=c", "Usage:c"] {
            assert_eq!(env.apply(service.clone().with(IP_TAGS, tags)).write_summaries(), NONE);
            env.assert_event("web", "is kept so that the address does not change");
        }
    }
}

#[test]
fn ip_tags_change_in_place_when_the_config_allows_it() {
    let mut env = TestEnv::with(json!({"enableIPTagMutationForExistingPublicIP": true}));
    env.apply(web()).apply(web().with(IP_TAGS, "Routing=a"));
    assert_eq!(env.writes(), ["write publicIPAddresses/kubernetes-WEB\n  IP tags {\"Routing\": \"a\"}"]);
}

#[test]
fn a_users_ip_gets_neither_resource_tags_nor_ip_tags() {
    let mut env = TestEnv::with(json!({"enableIPTagMutationForExistingPublicIP": true}));
    let before = env.azure.add_ip("mine", "203.0.113.1", json!({})).get("publicIPAddresses/mine");
    env.apply(web().pinned("203.0.113.1").with(IP_TAGS, "Routing=a").with("azure-pip-tags", "a=b"));
    assert_eq!((env.status("web"), env.azure.get("publicIPAddresses/mine")), ("203.0.113.1".into(), before));
}
