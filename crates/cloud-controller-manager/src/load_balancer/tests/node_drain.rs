//! `--drain-nodes`: the admin state of the pool entries of tainted nodes.

use azure_cloud::node::SCHEDULED_EVENT;

use super::fixture::*;
use crate::load_balancer::plan::Options;

const LOAD_BALANCER: &str = "loadBalancers/kubernetes";
const POOL: &str = "/properties/backendAddressPools/0/properties";

fn draining() -> TestEnv {
    let mut env = TestEnv::new();
    env.add_vm("vm-2", "set-a").drain_nodes(true).apply(web());
    env
}

impl TestEnv {
    fn drain_nodes(&mut self, drain_nodes: bool) -> &mut Self {
        self.set_options(Options { drain_nodes, ..Options::default() })
    }

    fn taint_node(&mut self, node: &str) -> &mut Self {
        let taint = json!({"key": SCHEDULED_EVENT, "value": "Reboot", "effect": "NoSchedule"});
        self.patch_node(node, &json!({"spec": {"taints": [taint]}}))
    }

    fn untaint_node(&mut self, node: &str) -> &mut Self {
        self.patch_node(node, &json!({"spec": {"taints": null}}))
    }

    fn edit_pool(&mut self, change: impl FnOnce(&mut Value)) -> &mut Self {
        self.azure.edit(LOAD_BALANCER, |body| change(body.pointer_mut(POOL).unwrap()));
        self.refresh()
    }

    fn set_admin_state(&mut self, at: usize, state: &str) -> &mut Self {
        self.edit_pool(|pool| {
            pool["loadBalancerBackendAddresses"][at]["properties"]["adminState"] = state.into()
        })
    }

    /// Each entry's name, with its admin state if it has one.
    fn entries(&self) -> String {
        let load_balancer = self.azure.get(LOAD_BALANCER);
        let entries =
            load_balancer.pointer(POOL).unwrap()["loadBalancerBackendAddresses"].as_array().unwrap();
        let show = |entry: &Value| match (
            entry["name"].as_str().unwrap(),
            entry["properties"]["adminState"].as_str(),
        ) {
            (name, None | Some("None")) => name.to_owned(),
            (name, Some(state)) => format!("{name}={state}"),
        };
        entries.iter().map(show).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_tainted_node_stays_down_through_other_writes_and_is_restored_after_a_restart() {
    let mut env = draining();
    assert_eq!(env.taint_node("vm-1").settle().entries(), "vm-0 vm-1_drained=Down vm-2");
    assert_eq!(env.writes().len(), 1, "{:?}", env.writes());
    assert_eq!(env.add_vm("vm-3", "set-a").apply(api()).entries(), "vm-0 vm-1_drained=Down vm-2 vm-3");
    assert_eq!(env.set_admin_state(1, "None").settle().entries(), "vm-0 vm-1_drained=Down vm-2 vm-3");
    assert_eq!(env.untaint_node("vm-1").restart().entries(), "vm-0 vm-1 vm-2 vm-3");
}

#[test]
fn without_the_flag_no_node_is_drained_and_those_that_were_are_restored() {
    let mut env = draining();
    env.taint_node("vm-1").settle().drain_nodes(false);
    assert_eq!(env.settle().entries(), "vm-0 vm-1 vm-2");
    assert_eq!(env.set_admin_state(0, "Down").taint_node("vm-2").settle().writes(), NONE);
}

#[test]
fn an_admin_state_that_a_person_set_outlasts_a_scheduled_event() {
    let mut env = draining();
    env.set_admin_state(0, "Up").set_admin_state(1, "Down");
    assert_eq!(env.taint_node("vm-0").taint_node("vm-1").settle().writes(), NONE);
    assert_eq!(env.untaint_node("vm-0").untaint_node("vm-1").settle().writes(), NONE);

    let mut env = draining();
    assert_eq!(env.taint_node("vm-1").settle().set_admin_state(1, "Up").settle().writes(), NONE);
    assert_eq!(env.untaint_node("vm-1").settle().entries(), "vm-0 vm-1=Up vm-2");
}

#[test]
fn nodes_stay_in_use_while_no_other_can_take_their_traffic() {
    let mut env = draining();
    assert_eq!(
        env.taint_node("vm-0").taint_node("vm-1").settle().entries(),
        "vm-0_drained=Down vm-1_drained=Down vm-2"
    );
    assert_eq!(env.taint_node("vm-2").settle().entries(), "vm-0 vm-1 vm-2");
    assert_eq!(env.untaint_node("vm-2").set_admin_state(2, "Down").settle().entries(), "vm-0 vm-1 vm-2=Down");
    env.set_admin_state(2, "None").patch_node("vm-2", &json!({"status": {"conditions": []}}));
    assert_eq!(env.settle().entries(), "vm-0 vm-1 vm-2");
    assert_eq!(
        env.add_vm("vm-3", "set-a").settle().entries(),
        "vm-0_drained=Down vm-1_drained=Down vm-2 vm-3"
    );
    assert_eq!(env.delete_node("vm-3").settle().entries(), "vm-0 vm-1 vm-2");
}

#[test]
fn the_last_node_of_a_local_service_stays_in_use() {
    let mut env = draining();
    env.set_endpoints("web", &["vm-0"]).set_endpoints("api", &["vm-1"]).apply(api().local());
    assert_eq!(env.taint_node("vm-0").taint_node("vm-1").settle().entries(), "vm-0_drained=Down vm-1 vm-2");
    let paused = api().local().with("azure-load-balancer-paused", "true");
    assert_eq!(env.apply(paused).entries(), "vm-0_drained=Down vm-1 vm-2");
    env.set_endpoints("api", &["vm-1", "vm-2"])
        .unready_endpoint_nodes
        .insert("shop/api".into(), ["vm-2".into()].into());
    assert_eq!(env.settle().entries(), "vm-0_drained=Down vm-1 vm-2");
    env.unready_endpoint_nodes.clear();
    assert_eq!(env.settle().entries(), "vm-0_drained=Down vm-1_drained=Down vm-2");
}

#[test]
fn a_node_that_inherits_a_drained_address_gets_traffic() {
    let mut env = draining();
    env.taint_node("vm-2").settle().delete_node("vm-2").add_vm("successor", "set-a");
    assert_eq!(env.restart().entries(), "vm-0 vm-1 vm-2");
}

#[test]
fn pools_that_cannot_have_an_admin_state_are_not_written() {
    let mut env = draining();
    env.edit_pool(|pool| pool["inboundNatRules"] = json!([{"id": "ssh"}]));
    assert_eq!(env.taint_node("vm-1").settle().writes(), NONE);

    let mut env = TestEnv::with(json!({"loadBalancerBackendPoolConfigurationType": null}));
    assert_eq!(env.drain_nodes(true).apply(web()).taint_node("vm-1").settle().writes(), NONE);

    let mut env = TestEnv::with(json!({"preConfiguredBackendPoolLoadBalancerTypes": "all"}));
    assert_eq!(env.drain_nodes(true).taint_node("vm-1").apply(web()).entries(), "vm-0 vm-1");
}
