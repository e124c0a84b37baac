//! When a client must be kept out, the NSG is closed without waiting for the load balancer.

use e2e::histories::annotations::*;
use e2e::histories::{Change::*, Edit::*, *};

fn closes_while_load_balancer_writes_fail(edit: Edit) {
    let mut simulation = Simulation::new(Setup::default(), RunOptions::default());
    simulation
        .play(&History::one_edit_at_a_time(Setup::default(), [Create(0, vec![]), Create(1, vec![])]).steps)
        .unwrap();
    let address = simulation.kubernetes.services[&0].published[0];
    let client = simulation.azure.client_of(address);
    assert!(simulation.azure.admits(client, address, "Tcp", 80));

    simulation.apply(&Inject(InjectedFault {
        failure: FaultKind::Unavailable,
        method: "PUT",
        path: "loadBalancers",
        times: 999,
    }));
    simulation.apply(&edit);
    simulation.pause(Pause::Millis(5000)).unwrap();
    assert!(simulation.azure.trace(address, "Tcp", 80).is_ok(), "the load balancer has been written");
    assert!(!simulation.azure.admits(client, address, "Tcp", 80));
}

#[test]
fn narrowed_source_ranges_close_the_nsg_at_once() {
    closes_while_load_balancer_writes_fail(Update(
        0,
        vec![Ports(&[("TCP", 443)]), SourceRanges("203.0.113.0/24")],
    ));
}

#[test]
fn a_deleted_service_closes_the_nsg_at_once() {
    closes_while_load_balancer_writes_fail(Delete(0));
}

#[test]
fn a_new_internal_service_without_floating_ip_is_never_open_to_other_sources() {
    let setup = Setup { slow_nsg: true, ..Setup::default() };
    let mut simulation = Simulation::new(setup, RunOptions::default());
    let internal = Set(INTERNAL, "true");
    simulation.play(&History::one_edit_at_a_time(setup, [Create(0, vec![internal.clone()])]).steps).unwrap();
    let (address, stranger) = ("10.224.9.9", "10.239.0.77".parse().unwrap());
    let sources = Set(ALLOWED_RANGES, "203.0.113.0/24");
    simulation.apply(&Create(1, vec![internal, Set(IPV4, address), Set(NO_FLOATING_IP, "true"), sources]));
    for _ in 0..150 {
        simulation.pause(Pause::Millis(100)).unwrap();
        assert!(simulation.azure.connect(stranger, address.parse().unwrap(), "Tcp", 80).is_err());
    }
    assert_eq!(simulation.kubernetes.services[&1].published.len(), 1);
}
