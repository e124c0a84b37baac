//! Tags that Azure Policy rewrites, adds or refuses.

use super::fixture::*;

const IP: &str = "publicIPAddresses/kubernetes-WEB";
const TAGS: &str = "azure-pip-tags";
const ADDRESS: &str = "198.51.100.1";
const HOUR: u64 = 3600;

fn under_policy(config: Value, tags: Value) -> Rig {
    let mut rig = Rig::with(config);
    rig.azure.policy = Some(json!({"tags": tags}));
    rig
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
        let mut rig = under_policy(config, policy.clone());
        rig.stage(web().with(TAGS, "team=a").with("azure-dns-label-name", "store"));
        rig.stage(api().internal().with("azure-pls-create", "true")).wait(0);
        assert_eq!([rig.status("web"), rig.status("api")], [ADDRESS, "10.0.0.100"], "{policy}");
        assert_eq!(rig.wait(HOUR).steps(), NONE, "{policy}");
        rig.stage(web().deleted()).stage(api().deleted()).wait(0);
        assert_eq!([rig.status("web"), rig.status("api")], ["gone", "gone"], "{policy}");
        assert_eq!([rig.ips(), rig.links(), rig.balancers()].concat(), NONE, "{policy}");
    }
}

#[test]
fn a_policy_that_rewrites_the_ownership_tags_leaves_the_ip_in_use_and_undeleted() {
    for policy in [json!({"k8s-azure-service": "x"}), json!({"k8s-azure-cluster-name": "x"})] {
        let mut rig = under_policy(json!({}), policy.clone());
        assert_eq!(rig.stage(web()).wait(0).status("web"), ADDRESS, "{policy}");
        assert_eq!(rig.wait(HOUR).steps(), NONE, "{policy}");
        assert_eq!(rig.stage(web().deleted()).wait(0).status("web"), "gone", "{policy}");
        assert_eq!(rig.ips().len(), 1, "{policy}");
    }
}

#[test]
fn the_service_is_told_of_an_overridden_tag_and_its_other_tags_are_still_kept_right() {
    let mut rig = under_policy(json!({}), json!({"env": "live"}));
    rig.stage(web().with(TAGS, "env=test,team=a")).wait(0);
    rig.assert_told("web", "TagsNotApplied: public IP kubernetes-WEB lacks some of its tags");
    rig.azure.patch(IP, json!({"tags": {"team": "b"}}));
    assert_eq!(rig.wait(HOUR).steps(), ["write publicIPAddresses/kubernetes-WEB"]);
    assert!(rig.tags(IP).ends_with("team=a"));

    rig.azure.policy = None;
    assert!(rig.apply(web().with(TAGS, "env=stage,team=a")).tags(IP).starts_with("env=stage"));
}

#[test]
fn refused_tags_are_left_out_of_a_write_and_tried_again_later() {
    for code in ["RequestDisallowedByPolicy", "TooManyTags"] {
        let mut rig = Rig::with(json!({"tags": "banned=1"}));
        rig.azure.refuses = Some(("banned", code));
        rig.stage(web()).stage(api().internal().with("azure-pls-create", "true")).wait(0);
        assert_eq!([rig.status("web"), rig.status("api")], [ADDRESS, "10.0.0.100"], "{code}");
        assert_eq!(rig.tags(IP), "k8s-azure-cluster-name=kubernetes k8s-azure-service=shop/web");
        rig.assert_told("web", code);

        rig.azure.refuses = None;
        rig.wait(5);
        for path in
            [IP, "loadBalancers/kubernetes", "networkSecurityGroups/nsg", "privateLinkServices/pls-API"]
        {
            assert!(rig.tags(path).starts_with("banned=1"), "{path}");
        }
    }
}

#[test]
fn a_service_leaves_the_tag_of_a_shared_ip_although_the_tags_of_another_are_refused() {
    let mut rig = Rig::new();
    rig.apply(web()).azure.refuses = Some(("banned", "InvalidTag"));
    assert_eq!(rig.apply(api().pinned(ADDRESS).with(TAGS, "banned=1")).status("api"), ADDRESS);
    assert_eq!(rig.delete("web").ips(), ["kubernetes-WEB 198.51.100.1 for shop/api"]);
}

#[test]
fn a_shared_ip_that_takes_no_write_holds_up_neither_a_newcomer_nor_a_deletion() {
    let mut rig = Rig::new();
    rig.apply(web()).azure.refuses = Some(("k8s-azure-service", "ScopeLocked"));
    assert_eq!(rig.apply(api().pinned(ADDRESS)).status("api"), ADDRESS);
    assert_eq!(rig.delete("web").status("web"), "gone");
    assert_eq!(rig.status("api"), ADDRESS);
}

#[test]
fn an_appended_ip_tag_neither_costs_the_address_nor_is_fought_over() {
    let ip_tags = json!([{"ipTagType": "Routing", "tag": "a"}, {"ipTagType": "Usage", "tag": "b"}]);
    for in_place in [false, true] {
        for service in [web(), web().with("azure-pip-ip-tags", "Routing=a")] {
            let mut rig = Rig::with(json!({"enableIPTagMutationForExistingPublicIP": in_place}));
            rig.azure.policy = Some(json!({"properties": {"ipTags": ip_tags}}));
            assert_eq!(rig.stage(service).wait(0).status("web"), ADDRESS);
            assert_eq!(rig.wait(HOUR).steps(), NONE);
            assert_eq!(rig.set_options(Default::default()).wait(0).status("web"), ADDRESS);
        }
    }
}
