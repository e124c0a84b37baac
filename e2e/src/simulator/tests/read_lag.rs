//! Reads that lag a finished write.

use std::collections::BTreeSet;

use super::support::*;

fn ip(number: usize) -> Id {
    cluster_resource(Kind::PublicIp, &format!("ip{number}"))
}

/// Stops the clock at the moment when the write ends.
fn finish(azure: &mut Azure, request: Request) {
    let accepted = azure.call(&request);
    azure.advance_to(azure.next_completion().unwrap());
    assert_eq!(azure.poll_status(&accepted)["status"], "Succeeded");
}

/// The state that a GET shows, which a list must show too.
fn state(azure: &mut Azure, id: &Id) -> String {
    let read = azure.call(&Request::get(id)).body;
    let collection = id.as_str().rsplit_once('/').unwrap().0;
    let list = azure.call(&Request::new(Method::GET, &with_newest_version(collection))).body;
    assert_eq!(list.named("/value", id.name()), read.has("/id").then_some(&read));
    [read.text("/properties/provisioningState"), read.text("/error/code")].concat()
}

#[test]
fn a_creation_or_deletion_shows_at_once_or_as_running_or_not_at_all() {
    let (mut azure, mut created, mut deleted) = (azure(), BTreeSet::new(), BTreeSet::new());
    for id in (0..20).map(ip) {
        finish(&mut azure, Request::put(&id, &ip_body()));
        created.insert(state(&mut azure, &id));
        azure.advance_to(azure.now() + azure.settings.read_lag);
        assert_eq!(state(&mut azure, &id), "Succeeded");

        finish(&mut azure, Request::delete(&id));
        deleted.insert(state(&mut azure, &id));
        azure.advance_to(azure.now() + azure.settings.read_lag);
        assert_eq!(state(&mut azure, &id), "ResourceNotFound");
    }
    assert_eq!(Vec::from_iter(created), ["ResourceNotFound", "Succeeded", "Updating"]);
    assert_eq!(Vec::from_iter(deleted), ["Deleting", "ResourceNotFound", "Succeeded"]);
}

#[test]
fn a_child_lags_with_its_parent_and_a_write_from_the_earlier_copy_is_refused() {
    let mut azure = azure();
    azure.add_public_load_balancer();
    let mut earlier_copies = 0;
    for number in 10..30 {
        let (before, wanted) = (azure.body(&pool()), members(&azure, &[&format!("10.224.0.{number}")]));
        finish(&mut azure, Request::put(&pool(), &wanted));
        let read = azure.call(&Request::get(&pool())).body;
        assert_eq!(azure.call(&Request::get(&load_balancer())).body["etag"], read["etag"]);
        if read == before {
            earlier_copies += 1;
            let update = Request::put(&pool(), &read).with_header("if-match", read.text("/etag"));
            assert_eq!(azure.outcome(update), "PreconditionFailed");
        }
    }
    assert!((1..20).contains(&earlier_copies), "{earlier_copies}");
}
