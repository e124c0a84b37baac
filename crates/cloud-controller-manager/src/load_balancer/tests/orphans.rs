//! What belongs to no Service is reported, and deleted only when it can be nobody else's.

use std::time::Duration;

use super::fixture::*;
use crate::load_balancer::plan::Options;

const BALANCER: &str = "loadBalancers/shop";
const GROUP: &str = "networkSecurityGroups/nsg";
const IP: &str = "publicIPAddresses/shop-DB";
const ADDRESS: &str = "198.51.100.3";
const GRACE: u64 = 3600;

fn deleting() -> Options {
    Options { delete_orphans_after: Some(Duration::from_secs(GRACE)), ..Options::default() }
}

/// Two Services, and what a third has left.
fn orphaned_in(mut rig: Rig, lost: Manifest) -> Rig {
    rig.apply(web()).apply(api()).apply(lost).lose("db").set_options(deleting());
    rig
}

fn orphaned() -> Rig {
    orphaned_in(Rig::new().named("shop"), db())
}

fn rule_for(address: &str) -> Value {
    json!({"priority": 600, "access": "Allow", "direction": "Inbound", "destinationAddressPrefix": address})
}

#[track_caller]
fn assert_is_spared(rig: &mut Rig, why: &str) {
    rig.wait(0);
    assert_eq!(rig.wait(2 * GRACE).steps(), NONE, "{why}");
    rig.assert_spared(why);
}

#[test]
fn without_the_flag_orphans_are_only_reported() {
    let mut rig = orphaned();
    rig.azure.add_child(GROUP, "securityRules", "DB-TCP-543-Internet", rule_for(ADDRESS));
    rig.set_options(Options::default()).wait(0);
    assert_eq!(rig.wait(100 * GRACE).steps(), NONE);
    assert_eq!(
        rig.orphans(),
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
fn after_the_grace_period_the_address_is_closed_then_unloaded_then_released() {
    let mut rig = orphaned_in(Rig::new().named("shop"), db().ports("80"));
    rig.azure.add_child(GROUP, "securityRules", "DB-TCP-80-Internet", rule_for(ADDRESS));
    rig.edit_first(GROUP, "securityRules", |rule| {
        rule["destinationAddressPrefixes"].as_array_mut().unwrap().push("203.0.113.9".into())
    });
    assert_eq!(rig.wait(0).wait(GRACE - 10).steps(), NONE);
    assert_eq!(
        rig.set_options(deleting()).wait(0).wait(GRACE - 10).steps(),
        NONE,
        "a restart starts it again"
    );
    assert_eq!(
        rig.wait(10).steps(),
        [format!("write {GROUP}"), format!("write {BALANCER}"), format!("delete {IP}")]
    );
    assert_eq!((rig.orphans().len(), rig.ips().len(), rig.rules().len(), rig.probes().len()), (0, 2, 2, 2));
    assert_eq!(rig.security_rules()[0], "500: allow Tcp Internet -> 198.51.100.1,203.0.113.9 port 80");
    assert_eq!(rig.security_rules().len(), 2);
}

#[test]
fn a_service_that_comes_back_for_a_while_starts_the_grace_period_again() {
    let mut rig = orphaned();
    assert_eq!(rig.wait(0).wait(GRACE - 10).stage(db()).wait(1).orphans(), NONE);
    assert_eq!(rig.lose("db").wait(1).wait(GRACE - 10).steps(), NONE);
    assert_eq!(rig.wait(10).ips().len(), 2);
}

#[test]
fn a_load_balancer_goes_with_its_last_frontend() {
    for pools in ["nodeIP", "nodeIPConfiguration"] {
        let rig = Rig::with(json!({"loadBalancerBackendPoolConfigurationType": pools})).named("shop");
        assert_eq!(orphaned_in(rig, db().internal()).wait(0).wait(GRACE).balancers(), ["shop"], "{pools}");
    }
}

#[test]
fn a_local_services_pool_goes_with_its_rules() {
    let entries = json!([{"name": "shop", "primaryVMSet": "set-a"}]);
    let rig = Rig::with(json!({"multipleStandardLoadBalancerConfigurations": entries})).named("shop");
    let mut rig = orphaned_in(rig, db().local());
    assert!(rig.wait(0).orphans().contains(&"pool shop-db".into()), "{:?}", rig.orphans());
    assert_eq!(rig.wait(GRACE).pools(), ["shop/shop: vm-0 vm-1"]);
}

#[test]
fn the_users_own_ip_outlives_an_orphaned_frontend() {
    let mut rig = Rig::new().named("shop");
    rig.azure.add_ip("mine", "203.0.113.1", json!({}));
    let mut rig = orphaned_in(rig, db().pinned("203.0.113.1"));
    rig.wait(0).wait(GRACE);
    assert_eq!((rig.frontends().len(), rig.ips().len()), (2, 3));
}

#[test]
fn nothing_is_deleted_where_the_cluster_may_not_be_the_only_or_the_whole_one() {
    assert_is_spared(&mut orphaned_in(Rig::new(), db()), "default name");
    assert_is_spared(orphaned().lose("api"), "half-restored");
    assert_is_spared(orphaned().lose("api").lose("web"), "empty");
    let namesake =
        json!({"metadata": {"uid": "99999999-5d4a-4e7b-9c60-1a2b3c4d5e6f"}, "spec": {"type": "ClusterIP"}});
    assert_is_spared(orphaned().stage(db().merged(namesake)), "restored copy");

    let mut rig =
        Rig::with(json!({"loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration"})).named("shop");
    rig.add_vm("twin", "set-a");
    assert_is_spared(orphaned_in(rig, db()).delete_node("twin"), "not its Nodes");
}

fn add_strangers_address(rig: &mut Rig, balancer: &str) {
    let entry = json!({"name": "twin", "properties": {"ipAddress": "10.0.0.99"}});
    rig.edit_first(balancer, "backendAddressPools", |pool| {
        pool["loadBalancerBackendAddresses"].as_array_mut().unwrap().push(entry)
    });
}

#[test]
fn a_twin_that_has_a_load_balancer_to_itself_keeps_it() {
    let mut rig = orphaned_in(Rig::new().named("shop"), db().internal());
    add_strangers_address(&mut rig, "loadBalancers/shop-internal");
    assert_is_spared(&mut rig, "not its Nodes");
}

#[test]
fn a_twins_address_that_we_remove_from_the_pool_starts_the_grace_period_again() {
    let mut rig = orphaned();
    add_strangers_address(rig.wait(0).wait(GRACE - 100), BALANCER);
    assert_eq!(rig.wait(61).pools(), ["shop/shop: vm-0 vm-1"]);
    assert_eq!(rig.wait(GRACE - 10).steps(), NONE);
    assert_eq!(rig.wait(10).ips().len(), 2);
}

#[test]
fn nothing_is_deleted_that_may_be_anothers_or_that_anything_uses() {
    let frontend = link(&format!("{BALANCER}/frontendIPConfigurations/DB"));
    let spared_after = |change: &dyn Fn(&mut Rig), why| {
        let mut rig = orphaned();
        change(&mut rig);
        assert_is_spared(&mut rig, why);
    };
    spared_after(&|rig| _ = rig.azure.patch(IP, json!({"tags": {"k8s-azure-cluster-name": null}})), "no tag");
    let older_key = json!({"tags": {"k8s-azure-service": null, "service": "shop/db"}});
    spared_after(&|rig| _ = rig.azure.patch(IP, older_key.clone()), "no tag k8s-azure-service");
    spared_after(
        &|rig| _ = rig.azure.add_child(GROUP, "securityRules", "mine", rule_for(ADDRESS)),
        "names its address",
    );
    let outbound = json!({"frontendIPConfigurations": [frontend]});
    spared_after(
        &|rig| _ = rig.azure.add_child(BALANCER, "outboundRules", "out", outbound.clone()),
        "uses its frontend",
    );
    let private_link = json!({"properties": {"loadBalancerFrontendIpConfigurations": [frontend]}});
    spared_after(&|rig| _ = rig.azure.put("privateLinkServices/mine", private_link.clone()), "Private Link");
    spared_after(&|rig| rig.azure.hides = Some(("privateLinkServices", 403)), "cannot be listed");
    let in_a_services_group = |rig: &mut Rig| {
        rig.stage(api().with("azure-pls-resource-group", "other"));
        rig.azure.put("other:privateLinkServices/mine", private_link.clone());
    };
    spared_after(&in_a_services_group, "Private Link service uses");
    let asker = Manifest::with(db(), "azure-pip-name", "shop-DB").merged(json!({
        "metadata": {"name": "old", "uid": "9"}, "spec": {"loadBalancerClass": "other"},
    }));
    spared_after(&|rig| _ = rig.stage(asker.clone()), "asks for its address");

    let elsewhere = db().with("azure-load-balancer-resource-group", "other");
    assert_is_spared(
        &mut orphaned_in(Rig::new().named("shop"), elsewhere),
        "outside the cluster's resource group",
    );
}

#[test]
fn loose_pieces_are_told_apart_by_their_marks() {
    let tags = |cluster: &str| json!({"k8s-azure-service": "shop/old", "k8s-azure-cluster-name": cluster});
    let mut rig = Rig::new().named("shop");
    rig.apply(web()).apply(api()).set_options(deleting());
    rig.azure.add_ip("theirs-OLD", "203.0.113.1", tags("theirs")).add_ip(
        "shop-OLD",
        "203.0.113.2",
        tags("shop"),
    );
    rig.azure
        .patch("publicIPAddresses/shop-OLD", json!({"properties": {"natGateway": link("natGateways/out")}}));
    rig.azure.add_child(GROUP, "securityRules", "DB-TCP-543-Internet", rule_for("203.0.113.7"));
    assert_is_spared(&mut rig, "attached to something else");
    rig.assert_spared("nothing ties it");
    assert_eq!(rig.orphans(), ["public_ip shop-OLD", "security_rule DB-TCP-543-Internet"]);

    rig.azure.patch("publicIPAddresses/shop-OLD", json!({"properties": {"natGateway": null}}));
    assert_eq!(rig.wait(61).steps(), NONE);
    assert_eq!(rig.wait(GRACE).steps(), ["delete publicIPAddresses/shop-OLD"]);
}

#[test]
fn nothing_is_deleted_while_azure_cannot_be_read() {
    let mut rig = orphaned();
    rig.wait(0).azure.hides = Some(("publicIPAddresses", 500));
    assert_eq!(rig.wait(GRACE).steps(), NONE);
    rig.azure.hides = None;
    assert_eq!(rig.wait(61).ips().len(), 2);
}
