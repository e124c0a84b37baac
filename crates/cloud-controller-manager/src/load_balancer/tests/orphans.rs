//! Resources that belong to no Service are reported, and deleted only when nobody else can own them.

use std::time::Duration;

use super::fixture::*;
use crate::load_balancer::plan::Options;

const LOAD_BALANCER: &str = "loadBalancers/shop";
const NSG: &str = "networkSecurityGroups/nsg";
const IP: &str = "publicIPAddresses/shop-DB";
const ADDRESS: &str = "198.51.100.3";
const GRACE: u64 = 3600;

fn deleting() -> Options {
    Options { delete_orphans_after: Some(Duration::from_secs(GRACE)), ..Options::default() }
}

/// Two Services, and what a third has left.
fn orphaned_in(mut env: TestEnv, lost: Manifest) -> TestEnv {
    env.apply(web()).apply(api()).apply(lost).drop_from_list("db").set_options(deleting());
    env
}

fn orphaned() -> TestEnv {
    orphaned_in(TestEnv::new().with_cluster_name("shop"), db())
}

fn rule_for(address: &str) -> Value {
    json!({"priority": 600, "access": "Allow", "direction": "Inbound", "destinationAddressPrefix": address})
}

#[track_caller]
fn assert_is_spared(env: &mut TestEnv, why: &str) {
    env.wait(0);
    assert_eq!(env.wait(2 * GRACE).write_summaries(), NONE, "{why}");
    env.assert_spared(why);
}

#[test]
fn without_the_flag_orphans_are_only_reported() {
    let mut env = orphaned();
    env.azure.add_child(NSG, "securityRules", "DB-TCP-543-Internet", rule_for(ADDRESS));
    env.set_options(Options::default()).wait(0);
    assert_eq!(env.wait(100 * GRACE).write_summaries(), NONE);
    assert_eq!(
        env.orphans(),
        [
            "public_ip shop-DB",
            "frontend DB",
            "rule DB-TCP-543",
            "probe DB-TCP-543",
            "security_rule DB-TCP-543-Internet"
        ]
    );
}

#[test]
fn after_the_grace_period_an_orphan_leaves_the_nsg_then_the_load_balancer_and_then_its_ip_is_deleted() {
    let mut env = orphaned_in(TestEnv::new().with_cluster_name("shop"), db().ports("80"));
    env.azure.add_child(NSG, "securityRules", "DB-TCP-80-Internet", rule_for(ADDRESS));
    env.edit_first(NSG, "securityRules", |rule| {
        rule["destinationAddressPrefixes"].as_array_mut().unwrap().push("203.0.113.9".into())
    });
    assert_eq!(env.wait(0).wait(GRACE - 10).write_summaries(), NONE);
    assert_eq!(
        env.set_options(deleting()).wait(0).wait(GRACE - 10).write_summaries(),
        NONE,
        "a restart starts it again"
    );
    assert_eq!(
        env.wait(10).write_summaries(),
        [format!("write {NSG}"), format!("write {LOAD_BALANCER}"), format!("delete {IP}")]
    );
    assert_eq!((env.orphans().len(), env.ips().len(), env.rules().len(), env.probes().len()), (0, 2, 2, 2));
    assert_eq!(env.security_rules()[0], "500: allow Tcp Internet -> 198.51.100.1,203.0.113.9 port 80");
    assert_eq!(env.security_rules().len(), 2);
}

#[test]
fn a_service_that_comes_back_for_a_while_starts_the_grace_period_again() {
    let mut env = orphaned();
    assert_eq!(env.wait(0).wait(GRACE - 10).stage(db()).wait(1).orphans(), NONE);
    assert_eq!(env.drop_from_list("db").wait(1).wait(GRACE - 10).write_summaries(), NONE);
    assert_eq!(env.wait(10).ips().len(), 2);
}

#[test]
fn a_load_balancer_goes_with_its_last_frontend() {
    for pools in ["nodeIP", "nodeIPConfiguration"] {
        let env = TestEnv::with(json!({"loadBalancerBackendPoolConfigurationType": pools}))
            .with_cluster_name("shop");
        assert_eq!(
            orphaned_in(env, db().internal()).wait(0).wait(GRACE).load_balancer_names(),
            ["shop"],
            "{pools}"
        );
    }
}

#[test]
fn a_local_services_pool_goes_with_its_rules() {
    let entries = json!([{"name": "shop", "primaryVMSet": "set-a"}]);
    let env = TestEnv::with(json!({"multipleStandardLoadBalancerConfigurations": entries}))
        .with_cluster_name("shop");
    let mut env = orphaned_in(env, db().local());
    assert!(env.wait(0).orphans().contains(&"pool shop-db".into()), "{:?}", env.orphans());
    assert_eq!(env.wait(GRACE).pools(), ["shop/shop: vm-0 vm-1"]);
}

#[test]
fn the_users_own_ip_outlives_an_orphaned_frontend() {
    let mut env = TestEnv::new().with_cluster_name("shop");
    env.azure.add_ip("mine", "203.0.113.1", json!({}));
    let mut env = orphaned_in(env, db().pinned("203.0.113.1"));
    env.wait(0).wait(GRACE);
    assert_eq!((env.frontends().len(), env.ips().len()), (2, 3));
}

#[test]
fn no_orphan_is_deleted_if_another_cluster_may_have_our_name_or_a_restore_may_be_unfinished() {
    assert_is_spared(&mut orphaned_in(TestEnv::new(), db()), "default name");
    assert_is_spared(orphaned().drop_from_list("api"), "half-restored");
    assert_is_spared(orphaned().drop_from_list("api").drop_from_list("web"), "empty");
    let namesake =
        json!({"metadata": {"uid": "99999999-5d4a-4e7b-9c60-1a2b3c4d5e6f"}, "spec": {"type": "ClusterIP"}});
    assert_is_spared(orphaned().stage(db().merged(namesake)), "restored copy");

    let mut env = TestEnv::with(json!({"loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration"}))
        .with_cluster_name("shop");
    env.add_vm("twin", "set-a");
    assert_is_spared(orphaned_in(env, db()).delete_node("twin"), "not its Nodes");
}

fn add_foreign_member(env: &mut TestEnv, load_balancer: &str) {
    let entry = json!({"name": "twin", "properties": {"ipAddress": "10.0.0.99"}});
    env.edit_first(load_balancer, "backendAddressPools", |pool| {
        pool["loadBalancerBackendAddresses"].as_array_mut().unwrap().push(entry)
    });
}

#[test]
fn another_cluster_of_the_same_name_keeps_a_load_balancer_that_only_it_uses() {
    let mut env = orphaned_in(TestEnv::new().with_cluster_name("shop"), db().internal());
    add_foreign_member(&mut env, "loadBalancers/shop-internal");
    assert_is_spared(&mut env, "not its Nodes");
}

#[test]
fn removing_another_clusters_address_from_the_pool_restarts_the_grace_period() {
    let mut env = orphaned();
    add_foreign_member(env.wait(0).wait(GRACE - 100), LOAD_BALANCER);
    assert_eq!(env.wait(61).pools(), ["shop/shop: vm-0 vm-1"]);
    assert_eq!(env.wait(GRACE - 10).write_summaries(), NONE);
    assert_eq!(env.wait(10).ips().len(), 2);
}

#[test]
fn no_orphan_is_deleted_that_is_in_use_or_may_belong_to_someone_else() {
    let frontend = reference(&format!("{LOAD_BALANCER}/frontendIPConfigurations/DB"));
    let spared_after = |change: &dyn Fn(&mut TestEnv), why| {
        let mut env = orphaned();
        change(&mut env);
        assert_is_spared(&mut env, why);
    };
    spared_after(&|env| _ = env.azure.patch(IP, json!({"tags": {"k8s-azure-cluster-name": null}})), "no tag");
    let older_key = json!({"tags": {"k8s-azure-service": null, "service": "shop/db"}});
    spared_after(&|env| _ = env.azure.patch(IP, older_key.clone()), "no tag k8s-azure-service");
    spared_after(
        &|env| _ = env.azure.add_child(NSG, "securityRules", "mine", rule_for(ADDRESS)),
        "names its address",
    );
    let outbound = json!({"frontendIPConfigurations": [frontend]});
    spared_after(
        &|env| _ = env.azure.add_child(LOAD_BALANCER, "outboundRules", "out", outbound.clone()),
        "uses its frontend",
    );
    let private_link = json!({"properties": {"loadBalancerFrontendIpConfigurations": [frontend]}});
    spared_after(&|env| _ = env.azure.put("privateLinkServices/mine", private_link.clone()), "Private Link");
    spared_after(&|env| env.azure.fails_reads = Some(("privateLinkServices", 403)), "cannot be listed");
    let in_a_services_group = |env: &mut TestEnv| {
        env.stage(api().with("azure-pls-resource-group", "other"));
        env.azure.put("other:privateLinkServices/mine", private_link.clone());
    };
    spared_after(&in_a_services_group, "Private Link service uses");
    let requester = Manifest::with(db(), "azure-pip-name", "shop-DB").merged(json!({
        "metadata": {"name": "old", "uid": "9"}, "spec": {"loadBalancerClass": "other"},
    }));
    spared_after(&|env| _ = env.stage(requester.clone()), "asks for its address");

    let elsewhere = db().with("azure-load-balancer-resource-group", "other");
    assert_is_spared(
        &mut orphaned_in(TestEnv::new().with_cluster_name("shop"), elsewhere),
        "outside the cluster's resource group",
    );
}

#[test]
fn unattached_resources_are_recognised_as_orphans_by_their_names_and_tags() {
    let tags = |cluster: &str| json!({"k8s-azure-service": "shop/old", "k8s-azure-cluster-name": cluster});
    let mut env = TestEnv::new().with_cluster_name("shop");
    env.apply(web()).apply(api()).set_options(deleting());
    env.azure.add_ip("theirs-OLD", "203.0.113.1", tags("theirs")).add_ip(
        "shop-OLD",
        "203.0.113.2",
        tags("shop"),
    );
    env.azure.patch(
        "publicIPAddresses/shop-OLD",
        json!({"properties": {"natGateway": reference("natGateways/out")}}),
    );
    env.azure.add_child(NSG, "securityRules", "DB-TCP-543-Internet", rule_for("203.0.113.7"));
    assert_is_spared(&mut env, "attached to something else");
    env.assert_spared("nothing ties it");
    assert_eq!(env.orphans(), ["public_ip shop-OLD", "security_rule DB-TCP-543-Internet"]);

    env.azure.patch("publicIPAddresses/shop-OLD", json!({"properties": {"natGateway": null}}));
    assert_eq!(env.wait(61).write_summaries(), NONE);
    assert_eq!(env.wait(GRACE).write_summaries(), ["delete publicIPAddresses/shop-OLD"]);
}

#[test]
fn nothing_is_deleted_while_azure_cannot_be_read() {
    let mut env = orphaned();
    env.wait(0).azure.fails_reads = Some(("publicIPAddresses", 500));
    assert_eq!(env.wait(GRACE).write_summaries(), NONE);
    env.azure.fails_reads = None;
    assert_eq!(env.wait(61).ips().len(), 2);
}
