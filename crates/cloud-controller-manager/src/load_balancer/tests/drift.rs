//! Changes that others make in Azure are repaired and reported, unless they keep recurring or the Service is
//! paused.

use super::fixture::*;

const LOAD_BALANCER: &str = "loadBalancers/kubernetes";
const NSG: &str = "networkSecurityGroups/nsg";
const RULES: &str = "loadBalancingRules";
const REFRESH: u64 = 61;

fn two_services() -> TestEnv {
    let mut env = TestEnv::new();
    env.apply(web()).apply(api());
    env
}

impl TestEnv {
    fn drop_first_address(&mut self) -> &mut Self {
        self.edit_first(LOAD_BALANCER, "backendAddressPools", |pool| {
            pool["loadBalancerBackendAddresses"].as_array_mut().unwrap().remove(0);
        })
    }

    fn drop_webs_rule(&mut self) -> &mut Self {
        self.azure.edit(LOAD_BALANCER, |body| {
            body["properties"][RULES]
                .as_array_mut()
                .unwrap()
                .retain(|rule| rule["properties"]["frontendPort"] != 80)
        });
        self
    }
}

#[test]
fn a_changed_or_deleted_rule_is_repaired_and_only_its_service_gets_an_event() {
    let mut env = two_services();
    let rules = env.rules();
    env.edit_first(LOAD_BALANCER, RULES, |rule| rule["backendPort"] = 81.into()).wait(REFRESH);
    env.assert_event("web", "DriftRepaired: rule WEB-TCP-80 was changed to \"Tcp WEB:80 -> kubernetes:81");
    assert_eq!((env.rules(), env.notices("api")), (rules.clone(), vec![]));
    assert_eq!(
        env.drop_webs_rule().wait(REFRESH).notices("web"),
        ["DriftRepaired: rule WEB-TCP-80 was deleted"]
    );
    assert_eq!(env.rules(), rules);
}

#[test]
fn a_deleted_load_balancer_comes_back_with_its_members() {
    let mut env = two_services();
    let before = (env.frontends(), env.rules(), env.pools());
    env.azure.remove(LOAD_BALANCER);
    env.wait(REFRESH).assert_event("web", "frontend WEB was deleted");
    env.assert_event("api", "10.0.0.4 was removed from backend pool kubernetes");
    assert_eq!((env.frontends(), env.rules(), env.pools()), before);
}

#[test]
fn a_widened_security_rule_is_narrowed_again() {
    let mut env = TestEnv::new();
    let rules = env.apply(web().ranges("7.0.0.0/8")).apply(api()).security_rules();
    env.edit_first(NSG, "securityRules", |rule| rule["sourceAddressPrefix"] = "0.0.0.0/0".into());
    env.wait(REFRESH).assert_event("web", "was changed to \"at 500: allow Tcp 0.0.0.0/0");
    assert_eq!((env.security_rules(), env.notices("api")), (rules, vec![]));
}

#[test]
fn an_interface_that_left_its_pool_is_repaired_without_waiting_for_the_vm_refresh() {
    let mut env = TestEnv::with(json!({"loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration"}));
    let pools = env.apply(web()).pools();
    for _ in 0..2 {
        env.edit_first("networkInterfaces/vm-0", "ipConfigurations", |configuration| {
            configuration["loadBalancerBackendAddressPools"] = json!([])
        });
        env.wait(REFRESH)
            .assert_event("web", "networkInterfaces/vm-0 was removed from backend pool kubernetes");
        assert_eq!(env.pools(), pools);
    }
}

#[test]
fn service_edits_restarts_and_other_peoples_rules_do_not_count_as_drift() {
    let mut env = two_services();
    env.azure.add_child(
        NSG,
        "securityRules",
        "ssh",
        json!({"priority": 100, "destinationAddressPrefix": "198.51.100.1"}),
    );
    assert_eq!(env.wait(REFRESH).write_summaries(), NONE);
    assert_eq!(env.add_vm("vm-2", "set-a").apply(web().ports("81")).notices("web"), NONE);
    assert_eq!(env.delete_node("vm-0").delete("api").notices("web"), NONE);
    assert_eq!(env.drop_first(LOAD_BALANCER, RULES).restart().notices("web"), NONE);
    assert_eq!(env.rules().len(), 1);
}

#[test]
fn drift_that_is_found_through_an_etag_conflict_gets_an_event_too() {
    let mut env = two_services();
    env.drop_webs_rule().apply(api().ports("444"));
    assert_eq!(env.notices("web"), ["DriftRepaired: rule WEB-TCP-80 was deleted"]);
    assert_eq!(env.notices("api"), NONE);
}

#[test]
fn repairs_of_a_rule_that_keeps_being_undone_back_off_and_block_no_other_service() {
    let mut env = two_services();
    for _ in 0..3 {
        assert_eq!(env.drop_webs_rule().wait(REFRESH).rules().len(), 2);
    }
    assert_eq!(env.drop_webs_rule().wait(REFRESH).write_summaries(), NONE);
    env.assert_event("web", "DriftContested");
    env.assert_fails("web", "another writer keeps undoing");
    assert_eq!(
        (env.contested.as_slice(), env.status("api").as_str()),
        (&["load_balancer"][..], "198.51.100.2")
    );

    assert_eq!(env.stage(db()).wait(1).status("db"), "198.51.100.3");
    assert_eq!(env.drop_webs_rule().wait(REFRESH).rules().len(), 2);
    assert_eq!(env.wait(480).rules().len(), 3);
    assert_eq!((env.contested.len(), env.status("web").as_str()), (0, "198.51.100.1"));
}

#[test]
fn a_service_edit_is_written_at_once_while_its_repairs_back_off() {
    let mut env = TestEnv::new();
    env.apply(web().ranges("7.0.0.0/8"));
    let widen = |env: &mut TestEnv| {
        env.edit_first(NSG, "securityRules", |rule| rule["sourceAddressPrefix"] = "0.0.0.0/0".into());
    };
    for _ in 0..3 {
        widen(&mut env);
        assert_eq!(env.wait(REFRESH).write_summaries().len(), 1);
    }
    widen(&mut env);
    let open = env.stage(web().ranges("7.7.0.0/16")).wait(1).security_rules().join("\n");
    assert!(open.contains("7.7.0.0/16") && !open.contains("0.0.0.0/0"), "{open}");
}

#[test]
fn repair_backoff_does_not_stall_the_search_for_a_refused_service() {
    let mut env = two_services();
    env.apply(db());
    for _ in 0..4 {
        env.drop_webs_rule().wait(REFRESH);
    }
    env.azure.refuses_writes = Some(("API-TCP-444", "LimitReached"));
    env.stage(api().ports("444")).stage(db().ports("544")).wait(1);
    env.assert_fails("api", "LimitReached");
    assert!(env.rules().join("\n").contains("DB-TCP-544"), "{:?}", env.rules());
}

#[test]
fn a_repair_leaves_another_clusters_addresses_in_the_security_group() {
    let mut env = TestEnv::new();
    env.apply(web()).edit_first(NSG, "securityRules", |rule| {
        (rule["destinationAddressPrefix"], rule["destinationAddressPrefixes"]) =
            (Value::Null, json!(["203.0.113.9"]));
    });
    assert_eq!(
        env.wait(REFRESH).security_rules(),
        ["500: allow Tcp Internet -> 198.51.100.1,203.0.113.9 port 80"]
    );
    assert_eq!(
        env.apply(api()).security_rules()[0],
        "500: allow Tcp Internet -> 198.51.100.1,203.0.113.9 port 80"
    );
}

#[test]
fn a_service_that_is_invalid_after_its_pause_hides_no_drift() {
    let mut env = two_services();
    env.apply(web().paused()).apply(web().invalid());
    env.drop_first_address().wait(REFRESH).assert_event("api", "was removed from backend pool");
}

#[test]
fn repair_backoff_for_one_pool_member_does_not_keep_a_new_node_out() {
    let mut env = two_services();
    let drop_vm_0 = |env: &mut TestEnv| {
        env.edit_first(LOAD_BALANCER, "backendAddressPools", |pool| {
            pool["loadBalancerBackendAddresses"]
                .as_array_mut()
                .unwrap()
                .retain(|entry| entry["name"] != "vm-0")
        });
        env.wait(REFRESH).write_summaries().len()
    };
    assert_eq!([(); 4].map(|()| drop_vm_0(&mut env)), [1, 1, 1, 0]);
    assert_eq!((env.contested.as_slice(), env.status("web").as_str()), (&["pool"][..], "198.51.100.1"));
    assert!(env.add_vm("vm-2", "set-a").wait(1).pools()[0].contains("vm-2"));
}

#[test]
fn nothing_of_a_paused_service_is_written_until_the_pause_ends() {
    let mut env = two_services();
    let (rules, open) = (env.rules(), env.security_rules());
    env.apply(web().paused()).drop_webs_rule();
    env.edit_first(NSG, "securityRules", |rule| rule["sourceAddressPrefix"] = "7.0.0.0/8".into());
    assert_eq!(env.wait(REFRESH).write_summaries(), NONE);
    assert_eq!(env.apply(web().ports("81").invalid().paused()).write_summaries(), NONE);
    env.apply(db()).delete("db");
    assert_eq!(env.rules().len(), 1);
    assert!(env.security_rules()[0].contains("7.0.0.0/8 -> 198.51.100.1 port 80"));
    assert_eq!(env.drop_first_address().wait(REFRESH).write_summaries().len(), 1, "the pool is also api's");

    assert_eq!(env.apply(web()).notices("web"), NONE);
    assert_eq!((env.rules(), env.security_rules()), (rules, open));
}

#[test]
fn azure_is_read_again_before_a_resumed_service_is_written() {
    let mut env = TestEnv::new();
    env.apply(web()).apply(web().paused());
    assert_eq!(env.drop_first_address().wait(REFRESH).write_summaries(), NONE);
    env.drop_webs_rule().stage(web()).wait(1);
    assert_eq!((env.rules().len(), env.notices("web")), (1, vec![]));
    assert_eq!(env.pools(), ["kubernetes/kubernetes: vm-1 vm-0"]);
}

#[test]
fn a_paused_service_is_not_deleted() {
    let mut env = TestEnv::new();
    assert_eq!(env.apply(web()).apply(web().paused()).delete("web").write_summaries(), NONE);
    assert_eq!(env.status("web"), "198.51.100.1 waits for its pause to end");
    env.apply(web().merged(json!({"metadata": {"deletionTimestamp": "2025-01-02T00:00:00Z"}})));
    assert_eq!((env.status("web").as_str(), env.ips(), env.load_balancer_names()), ("gone", vec![], vec![]));
}
