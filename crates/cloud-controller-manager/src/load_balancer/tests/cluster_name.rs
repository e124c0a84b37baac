//! A start under another `--cluster-name`, by mistake or to rename the cluster.

use super::fixture::*;

const HELD: &str = "Set --cluster-name=prod, or rename the cluster with --previous-cluster-name=prod";
const POOL_TYPE: &str = "loadBalancerBackendPoolConfigurationType";

fn entries(names: &[&str]) -> Value {
    let entries = names
        .iter()
        .map(|name| json!({"name": name, "primaryVMSet": if *name == "prod" { "set-a" } else { name }}));
    json!({"multipleStandardLoadBalancerConfigurations": Vec::from_iter(entries)})
}

fn configs() -> [Value; 4] {
    [
        json!({}),
        json!({POOL_TYPE: "nodeIPConfiguration", "vmType": "standard"}),
        json!({"loadBalancerName": "front"}),
        entries(&["prod", "kubernetes"]),
    ]
}

fn prod(config: Value) -> TestEnv {
    TestEnv::with(config).with_cluster_name("prod")
}

#[test]
fn every_kind_of_service_is_held_and_told_why() {
    for config in configs() {
        for service in [
            web(),
            web().dual_stack(),
            web().families("IPv6"),
            web().local(),
            web().internal(),
            web().internal().dual_stack(),
            web().without_floating_ip(),
            web().pinned("203.0.113.1"),
        ] {
            let mut env = prod(config.clone());
            env.azure.add_ip("mine", "203.0.113.1", json!({}));
            let status = env.apply(service).status("web");
            let mut env = env.with_cluster_name("kubernetes");
            assert_eq!(env.settle().write_summaries(), NONE, "{config}");
            env.assert_fails("web", HELD);
            let mut env = env.with_cluster_name("PROD");
            assert_eq!((env.settle().status("web"), env.write_summaries()), (status, vec![]), "{config}");
        }
    }
}

#[test]
fn new_services_and_deletions_wait_until_the_name_is_right() {
    let mut env = prod(json!({}));
    env.apply(web()).apply(api());
    let mut env = env.with_cluster_name("kubernetes");
    assert_eq!(env.stage(db().internal()).delete("api").write_summaries(), ["claim db"]);
    ["web", "api", "db"].into_iter().for_each(|name| env.assert_fails(name, HELD));

    let mut env = env.with_cluster_name("prod");
    assert_eq!(env.settle().ips(), ["prod-WEB 198.51.100.1 for shop/web"]);
    assert_eq!([env.status("api"), env.status("db")], ["gone", "10.0.0.100"]);
}

#[test]
fn an_ip_gives_the_name_away_when_the_load_balancer_has_gone() {
    let mut env = prod(json!({}));
    env.apply(web()).azure.remove("loadBalancers/prod");
    env.with_cluster_name("kubernetes").settle().assert_fails("web", HELD);
}

#[test]
fn a_rule_that_was_pointed_at_another_pool_is_only_drift() {
    let (mut env, path) = (TestEnv::new(), "loadBalancers/kubernetes");
    let rules = env.apply(web()).rules();
    env.azure.add_child(path, "backendAddressPools", "theirs", json!({})).edit(path, |body| {
        body["properties"]["loadBalancingRules"][0]["properties"]["backendAddressPool"] =
            reference("loadBalancers/kubernetes/backendAddressPools/theirs");
    });
    assert_eq!(env.restart().rules(), rules);
}

#[test]
fn a_wrong_name_holds_a_service_that_was_edited_at_the_same_time() {
    for edited in [web().internal(), web().spec(json!({"type": "ClusterIP"})), web().dual_stack()] {
        let mut env = prod(json!({}));
        env.apply(web()).stage(edited);
        let mut env = env.with_cluster_name("kubernetes");
        assert_eq!(env.settle().write_summaries(), NONE);
        env.assert_fails("web", HELD);
    }
}

#[test]
fn a_deliberate_rename_keeps_every_address_and_then_needs_no_flag() {
    for config in configs() {
        let mut env = prod(config.clone());
        env.apply(web().dual_stack()).apply(api().internal());
        let before = (env.status("web"), env.status("api"), env.ips(), env.frontends(), env.security_rules());
        let changes = match &config["multipleStandardLoadBalancerConfigurations"] {
            Value::Null => json!({"loadBalancerName": config["loadBalancerName"].as_str().unwrap_or("prod")}),
            _ => entries(&["prod", "kubernetes", "shop"]),
        };
        let mut env = env.renamed(Some("prod"), "shop");
        env.restart_with(changes);
        assert!(env.rules().iter().all(|rule| rule.contains("-> shop")), "{config}: {:#?}", env.rules());
        assert!(env.tags("publicIPAddresses/prod-WEB").contains("k8s-azure-cluster-name=shop"));

        let mut env = env.renamed(None, "shop");
        assert_eq!(env.settle().write_summaries(), NONE, "{config}");
        assert_eq!(
            (env.status("web"), env.status("api"), env.ips(), env.frontends(), env.security_rules()),
            before
        );
        assert_eq!(env.apply(db()).delete("web").ips(), ["shop-DB 198.51.100.3 for shop/db"], "{config}");
    }
}
