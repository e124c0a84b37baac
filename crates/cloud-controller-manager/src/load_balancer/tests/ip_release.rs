//! A Service keeps its public IP in whichever resource group that is, and releases only what it gave up.

use super::fixture::*;

const GROUP: &str = "azure-load-balancer-resource-group";
const NAME: &str = "azure-pip-name";
const LABEL: &str = "azure-dns-label-name";
const LOAD_BALANCER: &str = "loadBalancers/kubernetes";
const MOVED: &str = "other:kubernetes-WEB 198.51.100.1 for shop/web";

fn tagged_for_web() -> Value {
    json!({"k8s-azure-service": "shop/web", "k8s-azure-cluster-name": "kubernetes"})
}

fn cluster_ip() -> Manifest {
    web().spec(json!({"type": "ClusterIP"}))
}

/// Moves the IP of the first frontend to the resource group `other`. The frontend follows, as in Azure.
fn move_ip(env: &mut TestEnv, name: &str) {
    let (old, new) = (format!("publicIPAddresses/{name}"), format!("other:publicIPAddresses/{name}"));
    let body = env.azure.get(&old);
    env.azure.remove(&old).put(&new, body).edit(LOAD_BALANCER, |body| {
        body["properties"]["frontendIPConfigurations"][0]["properties"]["publicIPAddress"] = reference(&new);
    });
}

#[test]
fn a_changed_resource_group_places_only_new_ips() {
    for (before, after) in [("", "other"), ("other", ""), ("other", "absent"), ("", "absent")] {
        let mut env = TestEnv::new();
        let ips = env.apply(web().with(GROUP, before)).ips();
        assert_eq!(env.apply(web().with(GROUP, after)).write_summaries(), NONE, "{before} to {after}");
        assert_eq!((env.status("web"), env.ips()), ("198.51.100.1".into(), ips));
        assert_eq!(env.restart().delete("web").ips(), NONE, "{before} to {after}");
    }
    let mut env = TestEnv::new();
    assert_eq!(
        env.apply(web()).apply(web().dual_stack().with(GROUP, "other")).ips(),
        ["kubernetes-WEB 198.51.100.1 for shop/web", "other:kubernetes-WEB-IPv6 2001:db8::2 for shop/web"]
    );
    env.assert_event("web", "Resource group other is used only for another IP");
}

#[test]
fn a_moved_ip_is_followed_and_outlives_whatever_would_have_released_it() {
    for restarts in [false, true] {
        for end in [web().deleted(), web().internal(), cluster_ip()] {
            let mut env = TestEnv::new();
            move_ip(env.apply(web()), "kubernetes-WEB");
            let env = if restarts { env.restart() } else { env.refresh().settle() };
            assert_eq!(
                (env.write_summaries(), env.status("web")),
                (vec!["record web"], "198.51.100.1".into())
            );
            assert_eq!(env.apply(end).ips(), [MOVED]);
            assert!(!env.security_rules().concat().contains("198.51.100.1"));
        }
    }
}

#[test]
fn a_moved_ip_is_found_again_after_its_load_balancer_has_gone() {
    let mut env = TestEnv::new();
    move_ip(env.apply(web()), "kubernetes-WEB");
    env.restart().azure.remove(LOAD_BALANCER);
    assert_eq!((env.restart().status("web"), env.ips()), ("198.51.100.1".into(), vec![MOVED.into()]));
}

#[test]
fn a_moved_ip_outlives_the_services_that_share_it() {
    for order in [["web", "api"], ["api", "web"]] {
        let mut env = TestEnv::new();
        move_ip(env.apply(web()).apply(api().ports("81").pinned("198.51.100.1")), "kubernetes-WEB");
        assert_eq!(env.restart().delete(order[0]).status(order[1]), "198.51.100.1");
        assert_eq!((env.restart().delete(order[1]).ips().len(), env.status(order[1])), (1, "gone".into()));
    }
}

#[test]
fn a_shared_ip_goes_with_its_last_user_after_their_resource_group_has_changed() {
    for (before, after) in [("other", ""), ("", "other")] {
        for order in [["web", "api"], ["api", "web"]] {
            let (mut env, sharer) = (TestEnv::new(), || api().ports("81").pinned("198.51.100.1"));
            env.apply(web().with(GROUP, before)).apply(sharer().with(GROUP, before));
            env.stage(web().with(GROUP, after)).stage(sharer().with(GROUP, after)).restart();
            assert_eq!(env.delete(order[0]).status(order[1]), "198.51.100.1");
            assert_eq!(env.restart().delete(order[1]).ips(), NONE, "{before} to {after}, {order:?}");
        }
    }
}

#[test]
fn a_pinned_ip_is_followed_too() {
    for service in [web().with(NAME, "mine"), web().pinned("203.0.113.1")] {
        let mut env = TestEnv::new();
        env.azure.add_ip("mine", "203.0.113.1", json!({}));
        move_ip(env.apply(service.clone()), "mine");
        assert_eq!(env.restart().apply(service.ports("81")).status("web"), "203.0.113.1");
    }
}

#[test]
fn a_name_stands_for_the_ip_in_the_named_resource_group_if_there_is_one() {
    let mut env = TestEnv::new();
    env.azure.add_ip("mine", "203.0.113.1", json!({})).add_ip("other:mine", "203.0.113.2", json!({}));
    env.apply(web().with(NAME, "mine"));
    assert_eq!(env.apply(web().with(NAME, "mine").with(GROUP, "other")).status("web"), "203.0.113.2");
}

#[test]
fn a_frontend_whose_ip_no_read_shows_gets_no_new_ip() {
    let mut env = TestEnv::new();
    env.apply(web()).azure.remove("publicIPAddresses/kubernetes-WEB");
    assert_eq!(env.refresh().wait(0).write_summaries(), NONE);
}

#[test]
fn an_ip_that_upstream_left_in_an_earlier_resource_group_outlives_even_its_service() {
    let mut env = TestEnv::new();
    env.apply(web().with(GROUP, "other")).azure.add_ip("kubernetes-WEB", "203.0.113.1", tagged_for_web());
    assert_eq!(env.restart().write_summaries(), NONE);
    assert_eq!(env.orphans(), ["public_ip kubernetes-WEB"]);
    assert_eq!(env.delete("web").ips(), ["kubernetes-WEB 203.0.113.1 for shop/web"]);
}

#[test]
fn the_ip_of_an_earlier_service_of_the_same_name_outlives_the_later_one() {
    let mut env = TestEnv::new();
    env.azure.add_ip("kubernetes-OLD", "203.0.113.1", tagged_for_web());
    assert_eq!(env.apply(web()).delete("web").ips(), ["kubernetes-OLD 203.0.113.1 for shop/web"]);
}

#[test]
fn a_restart_before_the_deletion_of_an_ip_leaks_nothing() {
    for group in ["", "other"] {
        for end in [web().deleted(), web().internal(), cluster_ip(), web().with(NAME, "mine")] {
            let mut env = TestEnv::new();
            env.azure.add_ip("mine", "203.0.113.1", json!({}));
            env.apply(web().with(GROUP, group)).azure.fails_deletions = true;
            assert_eq!(env.stage(end).wait(0).ips().len(), 2);
            env.azure.fails_deletions = false;
            assert_eq!(env.restart().ips(), ["mine 203.0.113.1"], "{group}");
        }
    }
}

#[test]
fn an_ip_that_never_got_a_frontend_is_released_after_an_edit_that_no_controller_saw() {
    for group in ["", "other"] {
        let mut env = TestEnv::new();
        env.azure.refuses_writes = Some(("frontendIPConfigurations", "RetryableError"));
        assert_eq!(env.stage(web().with(GROUP, group)).wait(0).ips().len(), 1);
        env.azure.refuses_writes = None;
        assert_eq!(env.stage(web().internal()).restart().ips(), NONE, "{group}");
    }
}

#[test]
fn a_restart_strands_no_dns_label_in_a_resource_group_that_is_no_longer_named() {
    let mut env = TestEnv::new();
    env.azure.add_ip("other:far", "203.0.113.9", json!({})).add_ip("near", "203.0.113.1", json!({}));
    env.apply(web().with(LABEL, "store").with(NAME, "far").with(GROUP, "other"));
    env.azure.refuses_writes = Some(("publicIPAddresses/far ", "AnotherOperationInProgress"));
    env.stage(web().with(LABEL, "store").with(NAME, "near")).wait(0).azure.refuses_writes = None;
    assert_eq!(env.restart().ips(), ["near 203.0.113.1 as store", "other:far 203.0.113.9"]);
}

#[test]
fn a_dns_label_that_could_not_be_removed_before_a_restart_still_follows_its_service() {
    let mut env = TestEnv::new();
    env.azure.add_ip("one", "203.0.113.1", json!({})).add_ip("two", "203.0.113.2", json!({}));
    env.apply(web().with(LABEL, "store").with(NAME, "one"));
    env.azure.refuses_writes = Some(("publicIPAddresses/one ", "ScopeLocked"));
    assert_eq!(env.stage(web().with(LABEL, "store").with(NAME, "two")).wait(0).status("web"), "203.0.113.2");
    env.azure.refuses_writes = None;
    assert_eq!(env.restart().ips(), ["one 203.0.113.1", "two 203.0.113.2 as store"]);
}
