//! A Private Link service whose owner has left passes to another Service on its frontend.

use super::{fixture::*, private_link::linked};

const LINK: &str = "privateLinkServices/pls-WEB";
const VISIBILITY: &str = "azure-pls-visibility";
const FQDNS: &str = "azure-pls-fqdns";

fn guest(service: Manifest) -> Manifest {
    linked(service).pinned("10.0.0.100")
}

fn shared(owner: Manifest) -> Rig {
    let mut rig = Rig::new();
    rig.apply(linked(owner)).apply(guest(api()));
    rig
}

fn setting(rig: &Rig, pointer: &str) -> Value {
    rig.azure.get(LINK)["properties"].pointer(pointer).cloned().unwrap_or_default()
}

#[test]
fn an_heir_takes_over_however_the_owner_left() {
    let departures: [fn(&mut Rig) -> &mut Rig; 5] = [
        |rig| rig.delete("web"),
        |rig| rig.lose("web"),
        |rig| rig.apply(web().spec(json!({"type": "ClusterIP"}))),
        |rig| rig.apply(web().internal().pinned("10.0.0.9")),
        |rig| rig.apply(web()),
    ];
    for (at, leave) in departures.into_iter().enumerate() {
        let mut rig = shared(web());
        leave(&mut rig).restart();
        assert!(rig.tags(LINK).ends_with("owner-service=shop/web"), "{at}: nobody has asked for it yet");
        assert_eq!(rig.apply(guest(api()).with(VISIBILITY, "*")).status("api"), "10.0.0.100", "{at}");
        assert_eq!(rig.tags(LINK), "k8s-azure-cluster-name=kubernetes k8s-azure-owner-service=shop/api");
        assert_eq!(setting(&rig, "/visibility/subscriptions"), json!(["*"]));
    }
}

#[test]
fn an_owner_that_is_still_on_the_frontend_keeps_the_link() {
    for owner in [linked(web()).invalid(), linked(web()).paused(), web().internal()] {
        let mut rig = shared(web());
        rig.apply(owner)
            .apply(guest(api()).with(VISIBILITY, "*"))
            .assert_fails("api", "held by Service shop/web");
        assert_eq!(rig.steps(), NONE);
    }
}

#[test]
fn of_two_heirs_that_wait_for_the_owner_to_go_the_older_wins() {
    let mut rig = shared(web());
    rig.apply(guest(db()).with(VISIBILITY, "db")).apply(guest(api()).with(VISIBILITY, "api")).delete("web");
    rig.assert_fails("db", "held by Service shop/api");
    assert_eq!(setting(&rig, "/visibility/subscriptions"), json!(["api"]));
}

#[test]
fn an_heir_from_another_namespace_waits_until_only_its_own_uses_the_frontend() {
    let mut rig = shared(web());
    let stranger = guest(db()).with(VISIBILITY, "*").merged(json!({"metadata": {"namespace": "other"}}));
    rig.apply(stranger).delete("web").assert_fails("db", "held by Service shop/api");
    assert!(rig.delete("api").tags(LINK).ends_with("owner-service=other/db"));
}

#[test]
fn what_the_heir_does_not_state_stays_until_it_has_stated_it() {
    let mut rig = shared(
        web()
            .with(FQDNS, "a.example")
            .with("azure-pls-auto-approval", "one")
            .with("azure-pls-proxy-protocol", "true")
            .with("azure-pls-ip-configuration-subnet", "apps")
            .with("azure-pls-ip-configuration-ip-address-count", "3")
            .with("azure-pls-ip-configuration-ip-address", "10.0.1.9 10.0.1.8"),
    );
    let mut expected = setting(&rig, "");
    expected["visibility"] = json!({"subscriptions": ["*"]});
    let heir = || guest(api()).with(VISIBILITY, "*");
    assert_eq!(setting(rig.delete("web").apply(heir()).restart(), ""), expected);

    assert_eq!(setting(rig.apply(heir().with(FQDNS, "b.example")), "/fqdns"), json!(["b.example"]));
    assert_eq!(setting(rig.apply(heir()), "/fqdns/0"), Value::Null);
    assert_eq!(setting(&rig, "/ipConfigurations"), expected["ipConfigurations"]);
    assert_eq!(setting(&rig, "/enableProxyProtocol"), true);
}

#[test]
fn an_heir_cannot_rename_the_link() {
    let mut rig = shared(web());
    rig.delete("web")
        .apply(guest(api()).with("azure-pls-name", "door"))
        .assert_fails("api", "cannot be renamed");
    assert_eq!(rig.steps(), NONE);
}

#[test]
fn an_owner_that_moves_away_from_its_guests_gets_a_link_of_another_name() {
    let mut rig = shared(web());
    rig.apply(web().on_nodes().with("azure-pls-create", "true"));
    let links = rig.links();
    assert_eq!((links.len(), links[0].as_str()), (2, "pls-WEB on kubernetes-internal/WEB"));
    assert!(links[1].starts_with("pls-WEB_") && links[1].ends_with(" on kubernetes/WEB"), "{links:?}");
}
