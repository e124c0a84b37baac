//! Consumers of a Private Link service are disconnected only with its address, and can be kept from joining.

use super::{fixture::*, private_link::with_private_link};
use crate::load_balancer::intent::{CONDITION, PRIVATE_LINK_MARK};

const PRIVATE_LINK: &str = "privateLinkServices/pls-WEB";
const RESOURCE_GROUP: &str = "azure-pls-resource-group";
const VISIBILITY: &str = "azure-pls-visibility";

fn offered() -> Manifest {
    with_private_link(web()).with(VISIBILITY, "*").with("azure-pls-auto-approval", "one")
}

fn with_consumer(service: Manifest) -> TestEnv {
    let mut env = TestEnv::new();
    let connections = [reference(&format!("{PRIVATE_LINK}/privateEndpointConnections/a"))];
    env.apply(service)
        .azure
        .patch(PRIVATE_LINK, json!({"properties": {"privateEndpointConnections": connections}}));
    env.refresh();
    env
}

/// How many subscriptions may see it and are approved, and how many consumers it has.
fn audience(env: &TestEnv) -> [usize; 3] {
    let properties = &env.azure.get(PRIVATE_LINK)["properties"];
    ["/visibility/subscriptions", "/autoApproval/subscriptions", "/privateEndpointConnections"]
        .map(|pointer| properties.pointer(pointer).and_then(Value::as_array).map_or(0, Vec::len))
}

#[test]
fn a_frontend_with_a_private_link_is_never_renamed() {
    let base = || with_private_link(web());
    for (before, after) in [
        (base(), base().subnet("nodes")),
        (base(), web().subnet("nodes")),
        (base(), base().subnet("NODES").pinned("10.0.0.100").dual_stack()),
        (base().subnet("nodes"), base()),
        (base().subnet("apps"), base()),
        (base().with(RESOURCE_GROUP, "other"), web().subnet("nodes")),
    ] {
        let mut env = TestEnv::new();
        let (private_links, address) = (env.apply(before).private_links(), env.status("web"));
        let steps = env.stage(after).restart().write_summaries();
        assert!(steps.iter().all(|step| !step.starts_with("delete")), "{steps:?}");
        assert_eq!(env.private_links(), private_links);
        assert!(env.status("web").starts_with(&address) && !env.status("web").contains("failed"));
    }
}

#[test]
fn a_service_with_a_private_link_does_not_move_to_another_load_balancer() {
    let edge =
        json!({"name": "edge", "primaryVMSet": "set-b", "serviceLabelSelector": {"matchLabels": {"a": "b"}}});
    let entries = json!([{"name": "kubernetes", "primaryVMSet": "set-a"}, edge]);
    for first in [offered(), offered().subnet("apps")] {
        let mut env = TestEnv::with(json!({"multipleStandardLoadBalancerConfigurations": entries}));
        env.apply(first)
            .apply(offered())
            .apply(offered().merged(json!({"metadata": {"labels": {"a": "b"}}})));
        env.assert_fails("web", "would disconnect the consumers");
        assert_eq!(env.write_summaries(), NONE);
    }
}

#[test]
fn a_dropped_subnet_moves_neither_the_nat_addresses_nor_the_ipv6_address() {
    let mut env = TestEnv::new();
    env.azure.add_subnet("both", &["10.7.0.0/24", "fd07::/64"]);
    let status = env.apply(offered().dual_stack().subnet("both")).status("web");
    let link = env.azure.get(PRIVATE_LINK);
    assert_eq!(env.apply(offered().dual_stack()).status("web"), status);
    assert_eq!(env.azure.get(PRIVATE_LINK), link);
}

#[test]
fn a_private_link_is_found_after_its_resource_group_annotation_has_changed_or_gone() {
    for restarts in [false, true] {
        let mut env = TestEnv::new();
        env.apply(offered().with(RESOURCE_GROUP, "other"));
        for service in [offered(), offered().with(RESOURCE_GROUP, "absent"), web().internal()] {
            env.stage(service);
            let env = if restarts { env.restart() } else { env.settle() };
            assert_eq!((env.write_summaries().len(), env.status("web")), (0, "10.0.0.100".into()));
        }
        assert_eq!(env.delete("web").status("web"), "gone");
        assert_eq!([env.private_links(), env.load_balancer_names()].concat(), NONE);
    }
}

#[test]
fn a_private_links_old_resource_group_is_remembered_where_the_subscription_may_not_be_listed() {
    let mut env = TestEnv::new();
    env.azure.fails_reads = Some(("/s/providers/Microsoft.Network", 403));
    env.apply(offered().with(RESOURCE_GROUP, "other")).apply(web().internal());
    assert_eq!(env.delete("web").private_links(), NONE);
}

#[test]
fn a_changed_name_does_not_hold_up_the_other_settings() {
    let mut env = with_consumer(offered());
    env.apply(with_private_link(web()).with("azure-pls-name", "door"))
        .assert_fails("web", "cannot be renamed");
    assert_eq!(audience(&env), [0, 0, 1]);
}

#[test]
fn declining_private_link_stops_new_consumers_and_keeps_the_old() {
    for value in ["false", " False\n", "no"] {
        let mut env = with_consumer(offered());
        assert_eq!(audience(env.apply(offered().with("azure-pls-create", ""))), [1, 1, 1]);
        assert_eq!(audience(env.apply(offered().with("azure-pls-create", value))), [0, 0, 1]);
        assert_eq!(env.status("web"), "10.0.0.100");
        assert_eq!(audience(env.apply(offered())), [1, 1, 1]);
    }
}

#[test]
fn a_declined_private_link_that_is_found_at_a_start_is_closed_only_if_the_status_shows_an_edit() {
    for (mark, expected) in [("", [1, 1, 1]), (PRIVATE_LINK_MARK, [0, 0, 1])] {
        let condition = json!({"type": CONDITION, "status": "True", "reason": "Ready",
            "message": format!("Ready{mark}"), "lastTransitionTime": "2025-01-01T00:00:00Z"});
        let status = json!({"loadBalancer": {"ingress": [{"ip": "10.0.0.100"}]}, "conditions": [condition]});
        let mut env = with_consumer(offered());
        env.stage(offered().with("azure-pls-create", "false").merged(json!({"status": status}))).restart();
        assert_eq!(audience(&env), expected);
        assert_eq!(env.notices("web").concat().contains("still takes new consumers"), mark.is_empty());
    }
}

#[test]
fn only_its_owner_closes_a_private_link() {
    let sharer = || api().internal().pinned("10.0.0.100");
    let mut env = with_consumer(offered());
    assert_eq!(audience(env.apply(sharer()).apply(sharer().with("azure-pls-create", "false"))), [1, 1, 1]);
}
