//! A load balancer that an earlier process left `Failed`, with the setting that Azure refuses still in it.

use super::fixture::*;

const LOAD_BALANCER: &str = "loadBalancers/kubernetes";

fn restarted_with_refused(service: Manifest, part: &'static str) -> TestEnv {
    let mut env = TestEnv::new();
    env.apply(service).apply(api());
    env.azure.patch(LOAD_BALANCER, json!({"properties": {"provisioningState": "Failed"}}));
    (env.azure.refuses_writes, env.azure.names_refused_part) = (Some((part, "InvalidRule")), true);
    env.stage(api().ports("443 444")).restart();
    env
}

#[test]
fn the_rule_that_azure_names_is_taken_out_and_the_other_services_go_through() {
    let env = restarted_with_refused(web().ports("80 8080"), "WEB-TCP-8080");
    assert_eq!(env.azure.get(LOAD_BALANCER)["properties"]["provisioningState"], "Succeeded");
    let names = Vec::from_iter(env.rules().iter().map(|rule| rule.split(':').next().unwrap().to_owned()));
    assert_eq!(names, ["API-TCP-443", "API-TCP-444", "WEB-TCP-80"]);
    assert_eq!(env.status("api"), "198.51.100.2");
    assert!(env.status("web").starts_with("198.51.100.1 failed"));
}

#[test]
fn nothing_is_taken_out_for_an_error_that_names_no_rule_nor_for_a_published_address() {
    for part in ["loadBalancingRules", "WEB"] {
        let env = restarted_with_refused(web(), part);
        assert_eq!((env.rules().len(), env.frontends().len()), (2, 2), "{part}");
    }
}
