//! When a client must be kept out, the NSG is closed without waiting for the load balancer.

use e2e::histories::{Change::*, Edit::*, *};

fn closes_while_load_balancer_writes_fail(edit: Edit) {
    let mut world = World::new(Setup::default(), RunOptions::default());
    world
        .play(&History::one_edit_at_a_time(Setup::default(), [Create(0, vec![]), Create(1, vec![])]).steps)
        .unwrap();
    let address = world.kubernetes.services[&0].published[0];
    let client = world.azure.client_of(address);
    assert!(world.azure.admits(client, address, "Tcp", 80));

    world.apply(&Inject(Trouble {
        failure: FaultKind::Unavailable,
        method: "PUT",
        path: "loadBalancers",
        times: 999,
    }));
    world.apply(&edit);
    world.pause(Pause::Millis(5000)).unwrap();
    assert!(world.azure.trace(address, "Tcp", 80).is_ok(), "the load balancer has been written");
    assert!(!world.azure.admits(client, address, "Tcp", 80));
}

#[test]
fn narrowed_sources_close_at_once() {
    closes_while_load_balancer_writes_fail(Update(
        0,
        vec![Ports(&[("TCP", 443)]), SourceRanges("203.0.113.0/24")],
    ));
}

#[test]
fn a_deleted_service_closes_at_once() {
    closes_while_load_balancer_writes_fail(Delete(0));
}
