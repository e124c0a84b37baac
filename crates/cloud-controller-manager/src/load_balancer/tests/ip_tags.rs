//! The resource tags and IP tags that a Service asks for on its public IP.

use super::fixture::*;

const IP: &str = "publicIPAddresses/kubernetes-WEB";
const IP_TAGS: &str = "azure-pip-ip-tags";

#[test]
fn annotated_tags_win_over_the_config_but_not_over_ownership() {
    let mut rig = Rig::with(json!({"tags": "env=live,team=a"}));
    rig.apply(web().with("azure-pip-tags", "team=b, broken,k8s-azure-service=x/y,k8s-azure-cluster-name=z"));
    assert_eq!(rig.tags(IP), "env=live k8s-azure-cluster-name=kubernetes k8s-azure-service=shop/web team=b");
    rig.assert_told("web", "skipped: \"broken\"");
}

#[test]
fn ip_tags_are_trimmed_the_last_duplicate_wins_and_no_annotation_leaves_them() {
    let mut rig = Rig::new();
    rig.apply(web().with(IP_TAGS, "Routing=a, Routing = b ,broken,x=y=z"));
    assert_eq!(rig.azure.get(IP)["properties"]["ipTags"], json!([{"ipTagType": "Routing", "tag": "b"}]));
    assert_eq!(rig.apply(web()).steps(), NONE);
}

#[test]
fn other_ip_tags_replace_the_ip_and_the_service_comes_back_whole() {
    let mut rig = Rig::new();
    rig.apply(web()).apply(web().with(IP_TAGS, "Routing=a"));
    assert_eq!(rig.status("web"), "198.51.100.2");
    assert_eq!(rig.ips(), ["kubernetes-WEB 198.51.100.2 for shop/web"]);
    assert_eq!(rig.rules(), ["WEB-TCP-80: Tcp WEB:80 -> kubernetes:80, TCP reset"]);
    assert_eq!(rig.security_rules(), ["500: allow Tcp Internet -> 198.51.100.2 port 80"]);
}

#[test]
fn with_mutation_on_ip_tags_change_in_place() {
    let mut rig = Rig::with(json!({"enableIPTagMutationForExistingPublicIP": true}));
    rig.apply(web()).apply(web().with(IP_TAGS, "Routing=a"));
    assert_eq!(rig.writes(), ["write publicIPAddresses/kubernetes-WEB\n  IP tags {\"Routing\": \"a\"}"]);
}

#[test]
fn a_shared_or_pinned_ip_is_not_replaced_and_neither_is_any_for_a_typo() {
    for (neighbour, service, why) in [
        (api().pinned("198.51.100.1"), web().with(IP_TAGS, "Routing=a"), "pinned or shared"),
        (api(), web().pinned("198.51.100.1").with(IP_TAGS, "Routing=a"), "pinned or shared"),
        (api(), web().with(IP_TAGS, "Routing=a,Usage:b"), "malformed"),
    ] {
        let mut rig = Rig::new();
        assert_eq!(rig.apply(web()).apply(neighbour).apply(service).steps(), NONE);
        rig.assert_told("web", why);
    }
}

#[test]
fn a_users_ip_takes_neither_kind_of_tag() {
    let mut rig = Rig::with(json!({"enableIPTagMutationForExistingPublicIP": true}));
    let before = rig.azure.add_ip("mine", "203.0.113.1", json!({})).get("publicIPAddresses/mine");
    rig.apply(web().pinned("203.0.113.1").with(IP_TAGS, "Routing=a").with("azure-pip-tags", "a=b"));
    assert_eq!((rig.status("web"), rig.azure.get("publicIPAddresses/mine")), ("203.0.113.1".into(), before));
}
