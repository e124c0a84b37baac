//! When the owner of a Private Link service leaves, another Service on the same frontend takes it over.

use super::{fixture::*, private_link::with_private_link};

const PRIVATE_LINK: &str = "privateLinkServices/pls-WEB";
const VISIBILITY: &str = "azure-pls-visibility";
const FQDNS: &str = "azure-pls-fqdns";

fn sharer(service: Manifest) -> Manifest {
    with_private_link(service).pinned("10.0.0.100")
}

fn shared(owner: Manifest) -> TestEnv {
    let mut env = TestEnv::new();
    env.apply(with_private_link(owner)).apply(sharer(api()));
    env
}

fn setting(env: &TestEnv, pointer: &str) -> Value {
    env.azure.get(PRIVATE_LINK)["properties"].pointer(pointer).cloned().unwrap_or_default()
}

#[test]
fn a_sharing_service_takes_over_the_private_link_however_the_owner_left() {
    let departures: [fn(&mut TestEnv) -> &mut TestEnv; 5] = [
        |env| env.delete("web"),
        |env| env.drop_from_list("web"),
        |env| env.apply(web().spec(json!({"type": "ClusterIP"}))),
        |env| env.apply(web().internal().pinned("10.0.0.9")),
        |env| env.apply(web()),
    ];
    for (at, leave) in departures.into_iter().enumerate() {
        let mut env = shared(web());
        leave(&mut env).restart();
        assert!(
            env.tags(PRIVATE_LINK).ends_with("owner-service=shop/web"),
            "{at}: nobody has asked for it yet"
        );
        assert_eq!(env.apply(sharer(api()).with(VISIBILITY, "*")).status("api"), "10.0.0.100", "{at}");
        assert_eq!(
            env.tags(PRIVATE_LINK),
            "k8s-azure-cluster-name=kubernetes k8s-azure-owner-service=shop/api"
        );
        assert_eq!(setting(&env, "/visibility/subscriptions"), json!(["*"]));
    }
}

#[test]
fn an_owner_that_is_still_on_the_frontend_keeps_the_private_link() {
    for owner in [with_private_link(web()).invalid(), with_private_link(web()).paused(), web().internal()] {
        let mut env = shared(web());
        env.apply(owner)
            .apply(sharer(api()).with(VISIBILITY, "*"))
            .assert_fails("api", "held by Service shop/web");
        assert_eq!(env.write_summaries(), NONE);
    }
}

#[test]
fn the_older_of_two_waiting_services_takes_over_the_private_link() {
    let mut env = shared(web());
    env.apply(sharer(db()).with(VISIBILITY, "db")).apply(sharer(api()).with(VISIBILITY, "api")).delete("web");
    env.assert_fails("db", "held by Service shop/api");
    assert_eq!(setting(&env, "/visibility/subscriptions"), json!(["api"]));
}

#[test]
fn a_service_in_another_namespace_takes_over_only_when_no_other_namespace_uses_the_frontend() {
    let mut env = shared(web());
    let in_other_namespace =
        sharer(db()).with(VISIBILITY, "*").merged(json!({"metadata": {"namespace": "other"}}));
    env.apply(in_other_namespace).delete("web").assert_fails("db", "held by Service shop/api");
    assert!(env.delete("api").tags(PRIVATE_LINK).ends_with("owner-service=other/db"));
}

#[test]
fn the_new_owner_keeps_each_old_setting_until_it_annotates_that_setting() {
    let mut env = shared(
        web()
            .with(FQDNS, "a.example")
            .with("azure-pls-auto-approval", "one")
            .with("azure-pls-proxy-protocol", "true")
            .with("azure-pls-ip-configuration-subnet", "apps")
            .with("azure-pls-ip-configuration-ip-address-count", "3")
            .with("azure-pls-ip-configuration-ip-address", "10.0.1.9 10.0.1.8"),
    );
    let mut expected = setting(&env, "");
    expected["visibility"] = json!({"subscriptions": ["*"]});
    let successor = || sharer(api()).with(VISIBILITY, "*");
    assert_eq!(setting(env.delete("web").apply(successor()).restart(), ""), expected);

    assert_eq!(setting(env.apply(successor().with(FQDNS, "b.example")), "/fqdns"), json!(["b.example"]));
    assert_eq!(setting(env.apply(successor()), "/fqdns/0"), Value::Null);
    assert_eq!(setting(&env, "/ipConfigurations"), expected["ipConfigurations"]);
    assert_eq!(setting(&env, "/enableProxyProtocol"), true);
}

#[test]
fn the_new_owner_cannot_rename_the_private_link() {
    let mut env = shared(web());
    env.delete("web")
        .apply(sharer(api()).with("azure-pls-name", "door"))
        .assert_fails("api", "cannot be renamed");
    assert_eq!(env.write_summaries(), NONE);
}

#[test]
fn an_owner_that_leaves_a_shared_frontend_gets_a_private_link_of_another_name() {
    let mut env = shared(web());
    env.apply(web().without_floating_ip().with("azure-pls-create", "true"));
    let private_links = env.private_links();
    assert_eq!((private_links.len(), private_links[0].as_str()), (2, "pls-WEB on kubernetes-internal/WEB"));
    assert!(
        private_links[1].starts_with("pls-WEB_") && private_links[1].ends_with(" on kubernetes/WEB"),
        "{private_links:?}"
    );
}
