//! `--drain-nodes`: the admin state of the pool entries of tainted nodes.

use azure_cloud::node::SCHEDULED_EVENT;

use super::fixture::*;
use crate::load_balancer::plan::Options;

const BALANCER: &str = "loadBalancers/kubernetes";
const POOL: &str = "/properties/backendAddressPools/0/properties";

fn draining() -> Rig {
    let mut rig = Rig::new();
    rig.add_vm("vm-2", "set-a").drain_nodes(true).apply(web());
    rig
}

impl Rig {
    fn drain_nodes(&mut self, drain_nodes: bool) -> &mut Self {
        self.set_options(Options { drain_nodes, ..Options::default() })
    }

    fn mark(&mut self, node: &str) -> &mut Self {
        let taint = json!({"key": SCHEDULED_EVENT, "value": "Reboot", "effect": "NoSchedule"});
        self.patch_node(node, &json!({"spec": {"taints": [taint]}}))
    }

    fn unmark(&mut self, node: &str) -> &mut Self {
        self.patch_node(node, &json!({"spec": {"taints": null}}))
    }

    fn edit_pool(&mut self, change: impl FnOnce(&mut Value)) -> &mut Self {
        self.azure.edit(BALANCER, |body| change(body.pointer_mut(POOL).unwrap()));
        self.refresh()
    }

    fn set_state(&mut self, at: usize, state: &str) -> &mut Self {
        self.edit_pool(|pool| {
            pool["loadBalancerBackendAddresses"][at]["properties"]["adminState"] = state.into()
        })
    }

    /// Each entry's name, with its admin state if it has one.
    fn entries(&self) -> String {
        let balancer = self.azure.get(BALANCER);
        let entries = balancer.pointer(POOL).unwrap()["loadBalancerBackendAddresses"].as_array().unwrap();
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
fn a_marked_node_is_down_through_other_writes_and_is_restored_by_a_later_process() {
    let mut rig = draining();
    assert_eq!(rig.mark("vm-1").settle().entries(), "vm-0 vm-1_drained=Down vm-2");
    assert_eq!(rig.writes().len(), 1, "{:?}", rig.writes());
    assert_eq!(rig.add_vm("vm-3", "set-a").apply(api()).entries(), "vm-0 vm-1_drained=Down vm-2 vm-3");
    assert_eq!(rig.set_state(1, "None").settle().entries(), "vm-0 vm-1_drained=Down vm-2 vm-3");
    assert_eq!(rig.unmark("vm-1").restart().entries(), "vm-0 vm-1 vm-2 vm-3");
}

#[test]
fn without_the_flag_no_node_is_drained_and_those_that_were_are_restored() {
    let mut rig = draining();
    rig.mark("vm-1").settle().drain_nodes(false);
    assert_eq!(rig.settle().entries(), "vm-0 vm-1 vm-2");
    assert_eq!(rig.set_state(0, "Down").mark("vm-2").settle().writes(), NONE);
}

#[test]
fn a_state_that_a_person_set_outlasts_an_event() {
    let mut rig = draining();
    rig.set_state(0, "Up").set_state(1, "Down");
    assert_eq!(rig.mark("vm-0").mark("vm-1").settle().writes(), NONE);
    assert_eq!(rig.unmark("vm-0").unmark("vm-1").settle().writes(), NONE);

    let mut rig = draining();
    assert_eq!(rig.mark("vm-1").settle().set_state(1, "Up").settle().writes(), NONE);
    assert_eq!(rig.unmark("vm-1").settle().entries(), "vm-0 vm-1=Up vm-2");
}

#[test]
fn nodes_stay_in_use_while_no_other_can_take_their_traffic() {
    let mut rig = draining();
    assert_eq!(rig.mark("vm-0").mark("vm-1").settle().entries(), "vm-0_drained=Down vm-1_drained=Down vm-2");
    assert_eq!(rig.mark("vm-2").settle().entries(), "vm-0 vm-1 vm-2");
    assert_eq!(rig.unmark("vm-2").set_state(2, "Down").settle().entries(), "vm-0 vm-1 vm-2=Down");
    rig.set_state(2, "None").patch_node("vm-2", &json!({"status": {"conditions": []}}));
    assert_eq!(rig.settle().entries(), "vm-0 vm-1 vm-2");
    assert_eq!(
        rig.add_vm("vm-3", "set-a").settle().entries(),
        "vm-0_drained=Down vm-1_drained=Down vm-2 vm-3"
    );
    assert_eq!(rig.delete_node("vm-3").settle().entries(), "vm-0 vm-1 vm-2");
}

#[test]
fn the_last_node_of_a_local_service_stays_in_use() {
    let mut rig = draining();
    rig.set_endpoints("web", &["vm-0"]).set_endpoints("api", &["vm-1"]).apply(api().local());
    assert_eq!(rig.mark("vm-0").mark("vm-1").settle().entries(), "vm-0_drained=Down vm-1 vm-2");
    let paused = api().local().with("azure-load-balancer-paused", "true");
    assert_eq!(rig.apply(paused).entries(), "vm-0_drained=Down vm-1 vm-2");
    rig.set_endpoints("api", &["vm-1", "vm-2"])
        .unready_endpoint_nodes
        .insert("shop/api".into(), ["vm-2".into()].into());
    assert_eq!(rig.settle().entries(), "vm-0_drained=Down vm-1 vm-2");
    rig.unready_endpoint_nodes.clear();
    assert_eq!(rig.settle().entries(), "vm-0_drained=Down vm-1_drained=Down vm-2");
}

#[test]
fn a_node_that_inherits_a_drained_address_gets_traffic() {
    let mut rig = draining();
    rig.mark("vm-2").settle().delete_node("vm-2").add_vm("successor", "set-a");
    assert_eq!(rig.restart().entries(), "vm-0 vm-1 vm-2");
}

#[test]
fn pools_that_cannot_have_a_state_are_not_written() {
    let mut rig = draining();
    rig.edit_pool(|pool| pool["inboundNatRules"] = json!([{"id": "ssh"}]));
    assert_eq!(rig.mark("vm-1").settle().writes(), NONE);

    let mut rig = Rig::with(json!({"loadBalancerBackendPoolConfigurationType": null}));
    assert_eq!(rig.drain_nodes(true).apply(web()).mark("vm-1").settle().writes(), NONE);

    let mut rig = Rig::with(json!({"preConfiguredBackendPoolLoadBalancerTypes": "all"}));
    assert_eq!(rig.drain_nodes(true).mark("vm-1").apply(web()).entries(), "vm-0 vm-1");
}
