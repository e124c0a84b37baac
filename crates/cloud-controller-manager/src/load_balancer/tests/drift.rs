//! What others change is put back and told, unless they keep at it or the Service is paused.

use super::fixture::*;

const BALANCER: &str = "loadBalancers/kubernetes";
const GROUP: &str = "networkSecurityGroups/nsg";
const RULES: &str = "loadBalancingRules";
const REFRESH: u64 = 61;

fn two_services() -> Rig {
    let mut rig = Rig::new();
    rig.apply(web()).apply(api());
    rig
}

impl Rig {
    fn drop_first_address(&mut self) -> &mut Self {
        self.edit_first(BALANCER, "backendAddressPools", |pool| {
            pool["loadBalancerBackendAddresses"].as_array_mut().unwrap().remove(0);
        })
    }

    fn drop_webs_rule(&mut self) -> &mut Self {
        self.azure.edit(BALANCER, |body| {
            body["properties"][RULES]
                .as_array_mut()
                .unwrap()
                .retain(|rule| rule["properties"]["frontendPort"] != 80)
        });
        self
    }
}

#[test]
fn a_changed_or_deleted_rule_is_put_back_and_only_its_service_is_told() {
    let mut rig = two_services();
    let rules = rig.rules();
    rig.edit_first(BALANCER, RULES, |rule| rule["backendPort"] = 81.into()).wait(REFRESH);
    rig.assert_told("web", "DriftRepaired: rule WEB-TCP-80 was changed to \"Tcp WEB:80 -> kubernetes:81");
    assert_eq!((rig.rules(), rig.notices("api")), (rules.clone(), vec![]));
    assert_eq!(
        rig.drop_webs_rule().wait(REFRESH).notices("web"),
        ["DriftRepaired: rule WEB-TCP-80 was deleted"]
    );
    assert_eq!(rig.rules(), rules);
}

#[test]
fn a_deleted_load_balancer_comes_back_with_its_members() {
    let mut rig = two_services();
    let before = (rig.frontends(), rig.rules(), rig.pools());
    rig.azure.remove(BALANCER);
    rig.wait(REFRESH).assert_told("web", "frontend WEB was deleted");
    rig.assert_told("api", "10.0.0.4 was removed from backend pool kubernetes");
    assert_eq!((rig.frontends(), rig.rules(), rig.pools()), before);
}

#[test]
fn a_widened_security_rule_is_narrowed_again() {
    let mut rig = Rig::new();
    let rules = rig.apply(web().ranges("7.0.0.0/8")).apply(api()).security_rules();
    rig.edit_first(GROUP, "securityRules", |rule| rule["sourceAddressPrefix"] = "0.0.0.0/0".into());
    rig.wait(REFRESH).assert_told("web", "was changed to \"at 500: allow Tcp 0.0.0.0/0");
    assert_eq!((rig.security_rules(), rig.notices("api")), (rules, vec![]));
}

#[test]
fn an_interface_that_left_its_pool_is_back_long_before_machines_are_read_again() {
    let mut rig = Rig::with(json!({"loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration"}));
    let pools = rig.apply(web()).pools();
    for _ in 0..2 {
        rig.edit_first("networkInterfaces/vm-0", "ipConfigurations", |configuration| {
            configuration["loadBalancerBackendAddressPools"] = json!([])
        });
        rig.wait(REFRESH)
            .assert_told("web", "networkInterfaces/vm-0 was removed from backend pool kubernetes");
        assert_eq!(rig.pools(), pools);
    }
}

#[test]
fn edits_restarts_and_other_peoples_rules_are_no_drift() {
    let mut rig = two_services();
    rig.azure.add_child(
        GROUP,
        "securityRules",
        "ssh",
        json!({"priority": 100, "destinationAddressPrefix": "198.51.100.1"}),
    );
    assert_eq!(rig.wait(REFRESH).steps(), NONE);
    assert_eq!(rig.add_vm("vm-2", "set-a").apply(web().ports("81")).notices("web"), NONE);
    assert_eq!(rig.delete_node("vm-0").delete("api").notices("web"), NONE);
    assert_eq!(rig.drop_first(BALANCER, RULES).restart().notices("web"), NONE);
    assert_eq!(rig.rules().len(), 1);
}

#[test]
fn drift_that_a_conflict_brings_to_light_is_told_too() {
    let mut rig = two_services();
    rig.drop_webs_rule().apply(api().ports("444"));
    assert_eq!(rig.notices("web"), ["DriftRepaired: rule WEB-TCP-80 was deleted"]);
    assert_eq!(rig.notices("api"), NONE);
}

#[test]
fn a_writer_that_keeps_undoing_a_rule_is_backed_off_from_and_holds_up_nobody_else() {
    let mut rig = two_services();
    for _ in 0..3 {
        assert_eq!(rig.drop_webs_rule().wait(REFRESH).rules().len(), 2);
    }
    assert_eq!(rig.drop_webs_rule().wait(REFRESH).steps(), NONE);
    rig.assert_told("web", "DriftContested");
    rig.assert_fails("web", "another writer keeps undoing");
    assert_eq!(
        (rig.contested.as_slice(), rig.status("api").as_str()),
        (&["load_balancer"][..], "198.51.100.2")
    );

    assert_eq!(rig.stage(db()).wait(1).status("db"), "198.51.100.3");
    assert_eq!(rig.drop_webs_rule().wait(REFRESH).rules().len(), 2);
    assert_eq!(rig.wait(480).rules().len(), 3);
    assert_eq!((rig.contested.len(), rig.status("web").as_str()), (0, "198.51.100.1"));
}

#[test]
fn an_edit_of_what_is_contested_is_written_at_once() {
    let mut rig = Rig::new();
    rig.apply(web().ranges("7.0.0.0/8"));
    let widen = |rig: &mut Rig| {
        rig.edit_first(GROUP, "securityRules", |rule| rule["sourceAddressPrefix"] = "0.0.0.0/0".into());
    };
    for _ in 0..3 {
        widen(&mut rig);
        assert_eq!(rig.wait(REFRESH).steps().len(), 1);
    }
    widen(&mut rig);
    let open = rig.stage(web().ranges("7.7.0.0/16")).wait(1).security_rules().join("\n");
    assert!(open.contains("7.7.0.0/16") && !open.contains("0.0.0.0/0"), "{open}");
}

#[test]
fn a_contest_does_not_stall_the_search_for_a_refused_service() {
    let mut rig = two_services();
    rig.apply(db());
    for _ in 0..4 {
        rig.drop_webs_rule().wait(REFRESH);
    }
    rig.azure.refuses = Some(("API-TCP-444", "LimitReached"));
    rig.stage(api().ports("444")).stage(db().ports("544")).wait(1);
    rig.assert_fails("api", "LimitReached");
    assert!(rig.rules().join("\n").contains("DB-TCP-544"), "{:?}", rig.rules());
}

#[test]
fn a_repair_leaves_the_addresses_of_another_cluster_on_the_group() {
    let mut rig = Rig::new();
    rig.apply(web()).edit_first(GROUP, "securityRules", |rule| {
        (rule["destinationAddressPrefix"], rule["destinationAddressPrefixes"]) =
            (Value::Null, json!(["203.0.113.9"]));
    });
    assert_eq!(
        rig.wait(REFRESH).security_rules(),
        ["500: allow Tcp Internet -> 198.51.100.1,203.0.113.9 port 80"]
    );
    assert_eq!(rig.apply(api()).security_rules()[0], "500: allow Tcp Internet -> 198.51.100.1 port 80");
}

#[test]
fn a_service_that_is_invalid_after_its_pause_hides_no_drift() {
    let mut rig = two_services();
    rig.apply(web().paused()).apply(web().invalid());
    rig.drop_first_address().wait(REFRESH).assert_told("api", "was removed from backend pool");
}

#[test]
fn a_contested_pool_member_does_not_keep_a_new_node_out() {
    let mut rig = two_services();
    let drop_vm_0 = |rig: &mut Rig| {
        rig.edit_first(BALANCER, "backendAddressPools", |pool| {
            pool["loadBalancerBackendAddresses"]
                .as_array_mut()
                .unwrap()
                .retain(|entry| entry["name"] != "vm-0")
        });
        rig.wait(REFRESH).steps().len()
    };
    assert_eq!([(); 4].map(|()| drop_vm_0(&mut rig)), [1, 1, 1, 0]);
    assert_eq!((rig.contested.as_slice(), rig.status("web").as_str()), (&["pool"][..], "198.51.100.1"));
    assert!(rig.add_vm("vm-2", "set-a").wait(1).pools()[0].contains("vm-2"));
}

#[test]
fn nothing_of_a_paused_service_is_written_until_the_pause_ends() {
    let mut rig = two_services();
    let (rules, open) = (rig.rules(), rig.security_rules());
    rig.apply(web().paused()).drop_webs_rule();
    rig.edit_first(GROUP, "securityRules", |rule| rule["sourceAddressPrefix"] = "7.0.0.0/8".into());
    assert_eq!(rig.wait(REFRESH).steps(), NONE);
    assert_eq!(rig.apply(web().ports("81").invalid().paused()).steps(), NONE);
    rig.apply(db()).delete("db");
    assert_eq!(rig.rules().len(), 1);
    assert!(rig.security_rules()[0].contains("7.0.0.0/8 -> 198.51.100.1 port 80"));
    assert_eq!(rig.drop_first_address().wait(REFRESH).steps().len(), 1, "the pool is also api's");

    assert_eq!(rig.apply(web()).notices("web"), NONE);
    assert_eq!((rig.rules(), rig.security_rules()), (rules, open));
}

#[test]
fn the_end_of_a_pause_is_judged_by_fresh_reads() {
    let mut rig = Rig::new();
    rig.apply(web()).apply(web().paused());
    assert_eq!(rig.drop_first_address().wait(REFRESH).steps(), NONE);
    rig.drop_webs_rule().stage(web()).wait(1);
    assert_eq!((rig.rules().len(), rig.notices("web")), (1, vec![]));
    assert_eq!(rig.pools(), ["kubernetes/kubernetes: vm-1 vm-0"]);
}

#[test]
fn a_paused_service_is_not_deleted() {
    let mut rig = Rig::new();
    assert_eq!(rig.apply(web()).apply(web().paused()).delete("web").steps(), NONE);
    assert_eq!(rig.status("web"), "198.51.100.1 waits for its pause to end");
    rig.apply(web().merged(json!({"metadata": {"deletionTimestamp": "2025-01-02T00:00:00Z"}})));
    assert_eq!((rig.status("web").as_str(), rig.ips(), rig.balancers()), ("gone", vec![], vec![]));
}
