//! An annotation that was emptied to undo a chart's default counts as absent, unless that would do harm.

use super::{fixture::*, private_link::with_private_link};
use crate::load_balancer::intent::annotations::*;

fn state(env: &TestEnv) -> Vec<String> {
    let reported = [vec![env.status("web")], env.notices("web")].concat();
    [
        reported,
        env.frontends(),
        env.rules(),
        env.probes(),
        env.ips(),
        env.security_rules(),
        env.private_links(),
    ]
    .concat()
}

#[test]
fn a_blank_annotation_has_the_same_effect_as_no_annotation() {
    let closing = [ALLOWED_RANGES.key, SOURCE_RANGES.key, SERVICE_TAGS.key];
    let choosing = [IPV4.key, IPV6.key, IP_NAME.key, IP_NAME_V6.key, IP_PREFIX.key, IP_PREFIX_V6.key];
    let http = || web().ports("80/TCP/http").dual_stack().with(PROBE_INTERVAL.key, "9");
    let bases = [
        (http(), vec![PROBE_INTERVAL.key]),
        (web().local(), vec![]),
        (with_private_link(web()), vec![INTERNAL.key, PLS_CREATE.key]),
    ];
    for (base, in_use) in bases {
        for blank in ["", " \t"] {
            let is_emptied = |key: &&str| {
                !closing.contains(key)
                    && !in_use.contains(key)
                    && (blank.is_empty() || !choosing.contains(key))
            };
            let keys = entries().map(Entry::key).filter(is_emptied).chain(["azure-unknown"]);
            let keys = keys.flat_map(|key| ["80", "443", "32000"].map(|port| key.replace(PORT, port)));
            let emptied = keys.fold(base.clone(), |service, key| service.with(&key, blank));
            assert_eq!(
                state(TestEnv::new().apply(emptied)),
                state(TestEnv::new().apply(base.clone())),
                "{blank:?}"
            );
        }
    }
}

#[test]
fn a_blank_range_closes_the_service() {
    for key in [ALLOWED_RANGES.key, SOURCE_RANGES.key] {
        let rules = TestEnv::new().apply(web()).apply(web().with(key, "")).security_rules();
        assert!(rules.len() == 1 && rules[0].contains("deny"), "{rules:?}");
    }
}

#[test]
fn blank_service_tags_count_as_absent_where_that_does_not_let_the_internet_in() {
    for base in [web().internal(), web().ranges("7.0.0.0/8"), web().with(ALLOWED_RANGES.key, "7.0.0.0/8")] {
        let emptied = base.clone().with(SERVICE_TAGS.key, "");
        assert_eq!(state(TestEnv::new().apply(emptied)), state(TestEnv::new().apply(base)));
    }
}

#[test]
fn blank_ip_tags_are_removed_in_place_or_not_at_all() {
    for (in_place, left) in [(false, json!("Internet")), (true, Value::Null)] {
        let mut env = TestEnv::with(json!({"enableIPTagMutationForExistingPublicIP": in_place}));
        env.apply(web().with(IP_TAGS.key, "RoutingPreference=Internet")).apply(web().with(IP_TAGS.key, ""));
        assert_eq!(env.status("web"), "198.51.100.1");
        assert_eq!(env.azure.get("publicIPAddresses/kubernetes-WEB")["properties"]["ipTags"][0]["tag"], left);
    }
}

#[test]
fn only_an_empty_dns_label_removes_the_label() {
    let mut env = TestEnv::new();
    assert_eq!(
        env.apply(web().with(DNS_LABEL.key, "shop")).apply(web().with(DNS_LABEL.key, " ")).write_summaries(),
        NONE
    );
    assert_eq!(env.apply(web().with(DNS_LABEL.key, "")).ips(), ["kubernetes-WEB 198.51.100.1 for shop/web"]);
}

#[test]
fn a_live_tcp_probe_stays_beside_a_blank_protocol() {
    let with = |protocol| web().ports("80/TCP/http").with("port_80_health-probe_protocol", protocol);
    assert_eq!(TestEnv::new().apply(with("tcp")).stage(with("")).restart().write_summaries(), NONE);
}

#[test]
fn a_service_that_shares_a_private_link_may_have_blank_annotations_for_it() {
    let sharer = with_private_link(api())
        .pinned("10.0.0.100")
        .with(PLS_VISIBILITY.key, "")
        .with(PLS_ADDRESS_COUNT.key, " ");
    assert_eq!(TestEnv::new().apply(with_private_link(web())).apply(sharer).status("api"), "10.0.0.100");
}
