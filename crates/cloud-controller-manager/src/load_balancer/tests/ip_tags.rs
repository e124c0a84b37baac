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
fn changing_ip_tags_replaces_the_ip_and_restores_the_service() {
    let mut env = TestEnv::new();
    env.apply(web()).apply(web().with(IP_TAGS, "Routing=a"));
    assert_eq!(env.status("web"), "198.51.100.2");
    assert_eq!(env.ips(), ["kubernetes-WEB 198.51.100.2 for shop/web"]);
    assert_eq!(env.rules(), ["WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset"]);
    assert_eq!(env.security_rules(), ["500: allow Tcp Internet -> 198.51.100.2 port 80"]);
}

#[test]
fn ip_tags_change_in_place_when_the_config_allows_it() {
    let mut env = TestEnv::with(json!({"enableIPTagMutationForExistingPublicIP": true}));
    env.apply(web()).apply(web().with(IP_TAGS, "Routing=a"));
    assert_eq!(env.writes(), ["write publicIPAddresses/kubernetes-WEB\n  IP tags {\"Routing\": \"a\"}"]);
}

#[test]
fn ip_tags_never_replace_a_shared_or_pinned_ip_and_a_typo_replaces_none() {
    for (neighbour, service, why) in [
        (api().pinned("198.51.100.1"), web().with(IP_TAGS, "Routing=a"), "pinned or shared"),
        (api(), web().pinned("198.51.100.1").with(IP_TAGS, "Routing=a"), "pinned or shared"),
        (api(), web().with(IP_TAGS, "Routing=a,Usage:b"), "malformed"),
    ] {
        let mut env = TestEnv::new();
        assert_eq!(env.apply(web()).apply(neighbour).apply(service).write_summaries(), NONE);
        env.assert_event("web", why);
    }
}

#[test]
fn a_users_ip_gets_neither_resource_tags_nor_ip_tags() {
    let mut env = TestEnv::with(json!({"enableIPTagMutationForExistingPublicIP": true}));
    let before = env.azure.add_ip("mine", "203.0.113.1", json!({})).get("publicIPAddresses/mine");
    env.apply(web().pinned("203.0.113.1").with(IP_TAGS, "Routing=a").with("azure-pip-tags", "a=b"));
    assert_eq!((env.status("web"), env.azure.get("publicIPAddresses/mine")), ("203.0.113.1".into(), before));
}
