//! The order of writes, and what happens when Azure does not play along.

use super::fixture::*;
use crate::load_balancer::engine::LockState;

const BALANCER: &str = "write loadBalancers/kubernetes";
const GROUP: &str = "write networkSecurityGroups/nsg";

#[test]
fn a_deletion_or_a_change_of_type_closes_first_and_lets_go_of_the_finalizer_last() {
    let changes: [fn(&mut Rig) -> &mut Rig; 2] =
        [|rig| rig.delete("web"), |rig| rig.apply(web().spec(json!({"type": "NodePort"})))];
    for change in changes {
        let mut rig = Rig::with(json!({"loadBalancerBackendPoolConfigurationType": null}));
        assert_eq!(
            change(rig.apply(web())).steps(),
            [
                GROUP,
                "write networkInterfaces/vm-0",
                "write networkInterfaces/vm-1",
                "delete loadBalancers/kubernetes",
                "delete publicIPAddresses/kubernetes-WEB",
                "release web"
            ]
        );
    }
}

#[test]
fn a_burst_of_services_shares_one_write_of_each_resource() {
    let mut rig = Rig::new();
    let steps = rig.stage(web()).stage(api()).apply(db()).steps();
    assert_eq!([BALANCER, GROUP].map(|write| steps.iter().filter(|step| **step == write).count()), [1, 1]);
}

#[test]
fn an_old_port_closes_only_after_the_load_balancer_has_dropped_it() {
    let mut rig = Rig::new();
    assert_eq!(rig.apply(web()).apply(web().ports("81")).steps(), [GROUP, BALANCER, GROUP]);
    assert_eq!(rig.security_rules(), ["501: allow Tcp Internet -> 198.51.100.1 port 81"]);
}

#[test]
fn an_old_ip_is_released_only_after_the_status_shows_the_new_one() {
    let mut rig = Rig::new();
    rig.azure.add_ip("mine", "203.0.113.1", json!({}));
    assert_eq!(
        rig.apply(web()).apply(web().pinned("203.0.113.1")).steps(),
        [GROUP, BALANCER, GROUP, "publish web", "delete publicIPAddresses/kubernetes-WEB"]
    );
}

#[test]
fn in_a_switch_to_internal_the_public_address_serves_until_the_status_has_moved() {
    assert_eq!(
        Rig::new().apply(web()).apply(web().internal()).steps(),
        [
            "write loadBalancers/kubernetes-internal",
            "write loadBalancers/kubernetes-internal/backendAddressPools/kubernetes",
            "publish web",
            "delete loadBalancers/kubernetes",
            GROUP,
            "delete publicIPAddresses/kubernetes-WEB"
        ]
    );
}

#[test]
fn a_write_from_a_stale_read_is_planned_again_and_undoes_nothing() {
    let mut rig = Rig::new();
    rig.apply(web()).azure.add_child("loadBalancers/kubernetes", "probes", "theirs", json!({"port": 1}));
    assert_eq!(rig.apply(api()).probes().len(), 3);
}

#[test]
fn the_service_that_gets_a_batch_refused_is_held_back_alone_and_can_be_deleted() {
    let mut rig = Rig::new();
    rig.azure.refuses = Some(("API-TCP-443", "LimitReached"));
    rig.stage(web()).stage(api()).apply(db()).assert_fails("api", "LimitReached");
    assert_eq!([rig.status("web"), rig.status("db")], ["198.51.100.1", "198.51.100.3"]);
    assert_eq!(rig.delete("api").status("api"), "gone");
    assert!(!rig.ips().concat().contains("API") && !rig.security_rules().concat().contains("443"));
}

#[test]
fn a_refused_change_leaves_the_old_port_open() {
    let mut rig = Rig::new();
    rig.apply(web()).azure.refuses = Some(("WEB-TCP-81", "LimitReached"));
    rig.apply(web().ports("81")).assert_fails("web", "LimitReached");
    assert_eq!(rig.security_rules()[0], "500: allow Tcp Internet -> 198.51.100.1 port 80");
}

#[test]
fn a_failed_ip_is_healed_by_writing_it_unchanged() {
    let mut rig = Rig::new();
    rig.apply(web())
        .azure
        .patch("publicIPAddresses/kubernetes-WEB", json!({"properties": {"provisioningState": "Failed"}}));
    assert_eq!(rig.restart().writes(), ["write publicIPAddresses/kubernetes-WEB"]);
}

#[test]
fn an_ip_that_something_else_holds_does_not_hold_up_its_services_deletion() {
    let mut rig = Rig::new();
    rig.apply(web()).azure.remove("loadBalancers/kubernetes");
    rig.azure.patch(
        "publicIPAddresses/kubernetes-WEB",
        json!({"properties": {"natGateway": link("natGateways/a")}}),
    );
    assert_eq!(rig.refresh().delete("web").steps(), [GROUP, "release web"]);
    rig.assert_told("web", "DeletePublicIPAddress");
}

#[test]
fn a_deletion_waits_for_every_read_that_it_rests_on() {
    for hidden in ["loadBalancers", "publicIPAddresses", "networkSecurityGroups", "privateLinkServices"] {
        let mut rig = Rig::new();
        rig.apply(web()).azure.hides = Some((hidden, 500));
        rig.restart().delete("web").assert_fails("web", "cannot read");
        assert_eq!((rig.ips().len(), rig.rules().len()), (1, 1), "{hidden}");
        rig.azure.hides = None;
        assert_eq!(rig.refresh().settle().status("web"), "gone");
    }
}

#[test]
fn without_the_resource_lock_nothing_is_written_and_the_service_is_told() {
    let mut rig = Rig::new();
    rig.lock_state = LockState::Refused("the lock is held by AKS".into());
    rig.apply(web()).assert_fails("web", "held by AKS");
    assert_eq!(rig.steps(), ["claim web"]);
}

#[test]
fn a_change_made_in_azure_is_undone_at_the_next_refresh() {
    let mut rig = Rig::new();
    rig.apply(web()).azure.put("networkSecurityGroups/nsg", json!({}));
    assert_eq!(rig.refresh().settle().steps(), [GROUP]);
}

#[test]
fn somebody_elses_failed_ip_is_healed_only_once_it_gets_a_write_refused() {
    let mut rig = Rig::new();
    rig.apply(web()).azure.add_ip("out", "203.0.113.1", json!({}));
    let frontend = json!({"publicIPAddress": link("publicIPAddresses/out")});
    rig.azure.add_child("loadBalancers/kubernetes", "frontendIPConfigurations", "out", frontend);
    rig.azure.patch("publicIPAddresses/out", json!({"properties": {"provisioningState": "Failed"}}));
    assert_eq!(rig.restart().steps(), NONE);
    assert_eq!(rig.apply(web().ports("80 81")).steps(), [GROUP, "write publicIPAddresses/out", BALANCER]);
}
