//! The controller is replaced before, during and after each write of a scenario in turn.

use e2e::histories::keys::*;
use e2e::histories::story::{Change::*, Edit::*, Family::*, *};
use e2e::histories::{Conditions, Journal, Moment, run};
use e2e::simulator::MachineKind;

/// Every run also deletes what is left at its end, so the writes of that are crashed too.
fn survives_every_crash(setup: Setup, edits: impl IntoIterator<Item = Edit>) {
    let history = History::unhurried(setup, edits);
    let undisturbed = run(&history, Conditions::default());
    assert!(undisturbed.verdict.is_ok() && undisturbed.writes > 0, "{:?}", undisturbed.verdict);
    for write in 0..undisturbed.writes {
        for moment in [Moment::Before, Moment::During, Moment::After] {
            let conditions =
                Conditions { crash: Some((write, moment)), journal: Journal::Writes, ..Default::default() };
            let crashed = run(&history, conditions);
            let story = format!("{moment:?} write {write}:\n{}", crashed.journal.join("\n"));
            assert!(story.contains(" crash"), "no crash happened {story}");
            assert!(crashed.verdict.is_ok(), "{:?} {story}", crashed.verdict);
            assert_eq!(crashed.end_state, undisturbed.end_state, "{story}");
        }
    }
}

fn with(pools: Pools) -> Setup {
    Setup { pools, ..Setup::default() }
}

#[test]
fn a_public_service_changes_its_ports_and_sources() {
    let changes = vec![Ports(&[("TCP", 80), ("UDP", 53)]), SourceRanges("203.0.113.0/24")];
    survives_every_crash(Setup::default(), [Create(0, vec![]), Update(0, changes)]);
}

#[test]
fn a_service_turns_internal_and_back() {
    let edits = [Create(0, vec![]), Update(0, vec![Set(INTERNAL, "true")]), Update(0, vec![Unset(INTERNAL)])];
    survives_every_crash(Setup::default(), edits);
}

#[test]
fn a_shared_address_outlives_its_first_service() {
    let guest = Create(1, vec![Ports(&[("TCP", 443)]), Set(IPV4, "@0")]);
    survives_every_crash(Setup::default(), [Create(0, vec![]), guest, Delete(0)]);
}

#[test]
fn a_service_moves_to_the_users_own_address() {
    survives_every_crash(Setup::default(), [Create(0, vec![]), Update(0, vec![Set(IP_NAME, "user-ip")])]);
}

#[test]
fn a_service_moves_its_address_to_another_group() {
    survives_every_crash(Setup::default(), [Create(0, vec![]), Update(0, vec![Set(IP_GROUP, "elsewhere")])]);
}

#[test]
fn a_service_gains_and_loses_a_family() {
    let edits = [Create(0, vec![]), Update(0, vec![Families(&[V4, V6])]), Update(0, vec![Families(&[V4])])];
    survives_every_crash(Setup { dual_stack: true, ..Setup::default() }, edits);
}

#[test]
fn interfaces_join_and_leave_a_pool() {
    let service = Create(0, vec![Set(NO_FLOATING_IP, "true")]);
    survives_every_crash(
        with(Pools::ByInterface),
        [service, AddNode(MachineKind::Plain), ExcludeNode(1, true)],
    );
}

#[test]
fn an_internal_service_moves_between_load_balancers() {
    let service = Create(0, vec![Set(INTERNAL, "true"), Local(true)]);
    survives_every_crash(
        with(Pools::SeveralBalancers),
        [service, Update(0, vec![Set(CONFIGURATIONS, "edge")])],
    );
}

#[test]
fn a_private_link_service_comes_and_goes() {
    survives_every_crash(
        with(Pools::ByInterface),
        [Create(0, vec![Set(INTERNAL, "true"), Set(LINK, "true")])],
    );
}

#[test]
fn instances_with_a_broken_extension_join_and_leave_a_pool() {
    let edits = [AddNode(MachineKind::Uniform), Create(0, vec![]), ExcludeNode(1, true)];
    survives_every_crash(with(Pools::ByInterface).with(Trait::BrokenExtension), edits);
}
