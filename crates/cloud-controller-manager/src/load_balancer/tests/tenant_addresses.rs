//! Services of different namespaces on one address.

use super::{fixture::*, private_link::with_private_link};

const PUBLIC: &str = "198.51.100.1";
const PRIVATE: &str = "10.0.0.100";
const LABEL: &str = "azure-dns-label-name";

fn guest(service: Manifest) -> Manifest {
    service.merged(json!({"metadata": {"namespace": "other"}}))
}

fn private(service: Manifest) -> Manifest {
    service.internal().pinned(PRIVATE)
}

#[test]
fn another_namespace_joins_an_address_only_once_its_holder_pins_it_too() {
    for (holder, joiner, address) in [
        (web(), api().pinned(PUBLIC), PUBLIC),
        (web(), api().with("azure-pip-name", "kubernetes-WEB"), PUBLIC),
        (web().internal(), private(api()), PRIVATE),
    ] {
        let mut env = TestEnv::new();
        env.apply(holder.clone()).apply(guest(joiner)).assert_fails("api", "belongs to Service shop/web");
        assert_eq!(env.write_summaries(), ["claim api"]);
        assert_eq!(env.apply(holder.clone().pinned(address)).status("api"), address);
        // One that is there already stays, as at a swap.
        assert_eq!(env.stage(holder).restart().write_summaries(), NONE);
        assert_eq!(env.status("api"), address);
    }
}

#[test]
fn a_refused_guest_does_not_inherit_the_address() {
    let mut env = TestEnv::new();
    assert_eq!(env.apply(web()).apply(guest(api().pinned(PUBLIC))).delete("web").ips(), NONE);
}

#[test]
fn a_guest_sets_neither_the_dns_label_nor_the_tags() {
    let (mut env, sharer) = (TestEnv::new(), || guest(api().pinned(PUBLIC)));
    env.apply(web()).apply(web().pinned(PUBLIC)).apply(sharer());
    assert_eq!(env.apply(sharer().with("azure-pip-tags", "team=other")).write_summaries(), NONE);
    assert_eq!(env.apply(sharer().with(LABEL, "mine")).write_summaries(), NONE);
    env.assert_fails("api", "Service shop/web holds the DNS label");
}

#[test]
fn a_private_link_exports_no_service_of_another_namespace_that_did_not_ask_for_it() {
    for (holder, joiner, refused) in [
        (private(web()), with_private_link(private(api())), "api"),
        (with_private_link(private(web())), private(api()), "web"),
    ] {
        let mut env = TestEnv::new();
        env.apply(private(web()))
            .apply(guest(private(api())))
            .stage(holder.clone())
            .apply(guest(joiner.clone()));
        env.assert_fails(refused, "would export Service");
        assert_eq!(env.private_links(), NONE);
        assert_eq!(TestEnv::new().stage(holder).apply(guest(joiner)).private_links(), NONE);
    }
}

#[test]
fn a_guest_joins_an_exported_address_only_if_it_asks_for_private_link_too() {
    for holder in [with_private_link(private(web())), private(web())] {
        let mut env = TestEnv::new();
        env.apply(with_private_link(private(web()))).apply(holder).apply(guest(private(api())));
        env.assert_fails("api", "would export this Service");
        assert_eq!(env.apply(guest(with_private_link(private(api())))).status("api"), PRIVATE);
    }
}

#[test]
fn a_private_link_over_another_namespaces_ports_stays_but_is_not_widened() {
    let (mut env, holder) = (TestEnv::new(), || with_private_link(private(web())));
    env.apply(holder())
        .apply(guest(with_private_link(private(api()))))
        .stage(guest(private(api())))
        .restart();
    assert_eq!([env.status("web"), env.status("api")], [PRIVATE, PRIVATE]);
    assert_eq!(env.apply(holder().with("azure-pls-visibility", "*")).write_summaries(), NONE);
}
