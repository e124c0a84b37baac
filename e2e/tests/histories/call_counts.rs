//! Many Services at once. What is asserted is the number of calls, never a time.

use e2e::histories::annotations::*;
use e2e::histories::{Change::*, Edit::*, *};
use e2e::simulator::{CallLog, Kind, MachineKind, Method};

/// Makes the edits while no controller runs, then starts one and waits until all has converged.
fn after_restart(simulation: &mut Simulation, edits: impl IntoIterator<Item = Edit>) -> CallLog {
    simulation.apply(&Stop);
    for edit in edits {
        simulation.apply(&edit);
    }
    let mark = simulation.azure.calls().len();
    simulation.play(&[]).unwrap();
    simulation.azure.calls().since(mark)
}

#[test]
fn a_new_service_after_a_restart_costs_the_same_calls_among_few_services_and_many() {
    let [few, many] = [2, 60].map(|count| {
        let mut simulation = Simulation::new(Setup::default(), RunOptions::default());
        simulation.azure.settings.page_size = 100;
        let first_start = after_restart(&mut simulation, (0..count).map(|number| Create(number, vec![])));
        assert_eq!([Kind::LoadBalancer, Kind::SecurityGroup].map(|kind| first_start.writes_to(kind)), [1, 1]);
        let one_more = after_restart(&mut simulation, [Create(count, vec![])]);
        (one_more.write_counts(), one_more.len())
    });
    assert_eq!(few.0, [(Kind::LoadBalancer, 1), (Kind::PublicIp, 1), (Kind::SecurityGroup, 1)].into());
    assert_eq!(many, few);
}

#[test]
fn calls_grow_with_nodes_plus_services_and_not_with_their_product() {
    let [few, many] = [1, 30].map(|services| {
        let setup = Setup { pools: PoolMode::ByInterface, ..Setup::default() };
        let mut simulation = Simulation::new(setup, RunOptions::default());
        simulation.azure.settings.page_size = 100;
        after_restart(&mut simulation, (0..services).map(|number| Create(number, vec![])));
        let joined = after_restart(&mut simulation, (0..30).map(|_| AddNode(MachineKind::Plain)));
        (joined.write_counts(), joined.len())
    });
    assert_eq!(few.0, [(Kind::Nic, 30)].into());
    assert_eq!(many, few);
}

#[test]
fn where_azure_allows_fewer_destinations_only_the_service_that_overflows_goes_without() {
    let mut simulation = Simulation::new(Setup::default(), RunOptions::default());
    simulation.azure.settings.limits.security_addresses = 10;
    for _ in 0..3 {
        simulation.apply(&AddNode(MachineKind::Plain));
    }
    for number in 0..3 {
        simulation.apply(&Create(number, vec![Set(NO_FLOATING_IP, "true")]));
    }
    simulation.pause(Pause::Millis(60_000)).unwrap();
    let served = simulation.kubernetes.services.values().map(|service| !service.published.is_empty());
    assert_eq!(Vec::from_iter(served), [true, true, false]);
}

#[test]
fn a_load_balancer_outlives_its_last_service_while_the_ip_of_the_next_is_being_created() {
    for config_tags in [false, true] {
        let setup = Setup { config_tags, ..Setup::default() }.with(Variation::LaggingReads);
        let mut simulation = Simulation::new(setup, RunOptions::default());
        after_restart(&mut simulation, [Create(0, vec![])]);
        let calls = after_restart(&mut simulation, [Delete(0), Create(1, vec![])]);
        let deleted: Vec<_> = calls.writes().filter(|call| call.method == Method::DELETE).collect();
        assert!(matches!(&deleted[..], [ip] if ip.path.contains("publicIPAddresses")), "{deleted:?}");
    }
}
