//! Operations, ETags, paging, quota and faults.

use super::support::*;

fn ip(name: &str) -> Id {
    cluster_resource(Kind::PublicIp, name)
}

#[test]
fn a_write_takes_time_and_its_reply_has_a_stale_etag() {
    let mut azure = azure();
    let accepted = azure.call(&Request::put(&ip("a"), &ip_body()));
    assert_eq!(accepted.status, 201);
    assert!(!accepted.body.has("/properties/ipAddress"));
    assert_eq!(azure.poll_status(&accepted)["status"], "InProgress");
    assert_eq!(azure.try_put(&ip("a"), &ip_body()), "AnotherOperationInProgress");

    assert_eq!(azure.poll_status(&accepted)["status"], "Succeeded");
    let done = azure.body(&ip("a"));
    assert!(done.has("/properties/ipAddress"));
    let update = |read: &Value| Request::put(&ip("a"), &done).with_header("if-match", read.text("/etag"));
    assert_eq!(azure.outcome(update(&accepted.body)), "PreconditionFailed");
    assert_eq!(azure.outcome(update(&done)), "");
}

#[test]
fn network_checks_only_the_precondition_of_an_update() {
    let mut azure = azure();
    let put = || Request::put(&ip("a"), &ip_body());
    assert_eq!(azure.outcome(put().with_header("if-match", "*")), "PreconditionFailed");
    assert_eq!(azure.outcome(put().with_header("if-none-match", "*")), "");
    assert_eq!(azure.outcome(put().with_header("if-none-match", "*")), "");
    assert_eq!(azure.call(&Request::delete(&ip("a")).with_header("if-match", "stale")).status, 202);
    azure.settle();
    assert_eq!(azure.call(&Request::delete(&ip("a"))).status, 204);
}

#[test]
fn a_poll_url_must_come_back_verbatim() {
    let mut azure = azure();
    let accepted = azure.call(&Request::put(&ip("a"), &ip_body()));
    let altered = accepted.headers["azure-asyncoperation"].replace("%2B", "+");
    assert_eq!(azure.outcome(Request::new(Method::GET, &altered)), "InvalidOperationSignature");
}

#[test]
fn each_kind_of_not_found_has_its_own_error_code() {
    let mut azure = azure();
    assert_eq!(azure.outcome(Request::get(&load_balancer())), "ResourceNotFound");
    assert_eq!(azure.outcome(Request::get(&pool())), "ParentResourceNotFound");
    assert_eq!(azure.outcome(Request::get(&azure.node_subnet().root().child("subnets", "x"))), "NotFound");
    assert_eq!(azure.outcome(Request::get(&Id::new("gone", Kind::Vm, "x"))), "ResourceGroupNotFound");
    assert_eq!(
        azure.outcome(Request::get(&Id::in_subscription("0", RESOURCE_GROUP, Kind::Vm, "x"))),
        "SubscriptionNotFound"
    );
}

#[test]
fn a_list_comes_in_pages_that_skip_nothing_that_stayed() {
    let mut azure = azure();
    azure.settings.page_size = 2;
    azure.settings.empty_first_page = true;
    for name in ["a", "b", "c", "d", "e"] {
        azure.provision(&ip(name), ip_body()).unwrap();
    }
    let mut private_link = with_newest_version(ip("a").as_str().trim_end_matches("/a"));
    let mut pages = Vec::new();
    while !private_link.is_empty() {
        let page = azure.call(&Request::new(Method::GET, &private_link)).body;
        pages.push(page.items("/value").iter().map(|item| item.text("/name")).collect::<String>());
        private_link = page.text("/nextLink").into();
        if pages.len() == 2 {
            azure.remove(&ip("a")).unwrap();
        }
    }
    assert_eq!(pages, ["", "ab", "cd", "e"]);
}

#[test]
fn an_empty_bucket_refuses_calls_until_retry_after() {
    let mut azure = azure();
    azure.settings.quota.reads = Bucket { size: 2.0, refill_per_second: 0.25 };
    let read = Request::get(&azure.node_subnet());
    assert_eq!(azure.call(&read).headers["x-ms-ratelimit-remaining-subscription-reads"], "1");
    assert_eq!(azure.call(&read).status, 200);
    assert_eq!(azure.call(&read).headers["retry-after"], "4");
    azure.advance_to(Duration::from_secs(3));
    assert_eq!(azure.call(&read).status, 429);
    azure.advance_to(Duration::from_secs(4));
    assert_eq!(azure.call(&read).status, 200);
}

#[test]
fn compute_has_a_quota_for_each_machine_and_one_for_all() {
    let mut azure = azure();
    let [busy, other] = ["a", "b"].map(|name| azure.add_machine(&MachineSpec::plain(name)).unwrap().id);
    assert!((0..36).all(|_| azure.call(&Request::get(&busy)).status == 200));
    let refused = azure.call(&Request::get(&busy));
    assert_eq!(refused.body.text("/error/details/0/code"), "TooManyRequests");
    assert_eq!(refused.headers["retry-after"], "5");
    assert_eq!(
        azure.call(&Request::get(&other)).headers["x-ms-ratelimit-remaining-resource"],
        "Microsoft.Compute/GetVMResource;35,Microsoft.Compute/GetVMSubscription;23963"
    );
}

#[test]
fn a_version_must_be_the_providers_own_and_an_old_one_has_no_probe_threshold() {
    let mut azure = azure();
    azure.add_public_load_balancer();
    let at = |method, version| Request::new(method, &format!("{}?api-version={version}", load_balancer()));
    assert_eq!(azure.outcome(at(Method::GET, "2025-04-01")), "InvalidApiVersionParameter");
    let mut body = azure.body(&load_balancer());
    body["properties"]["probes"] =
        json!([{"name": "p", "properties": {"protocol": "Tcp", "port": 80, "probeThreshold": 2}}]);
    assert_eq!(azure.outcome(at(Method::PUT, "2018-11-01").with_body(&body)), "InvalidRequestFormat");
    assert_eq!(azure.outcome(at(Method::PUT, "2025-05-01").with_body(&body)), "");
    let old = azure.call(&at(Method::GET, "2018-11-01")).body;
    assert_eq!(azure.outcome(at(Method::PUT, "2018-11-01").with_body(&old)), "");
}

#[test]
fn a_fault_hits_only_what_it_names_and_only_so_often() {
    let mut azure = azure();
    azure.inject(Fault::refuse(Refusal::internal()).method(Method::PUT).path("publicipaddresses/B").times(1));
    let outcomes = ["a", "b", "b"].map(|name| azure.try_put(&ip(name), &ip_body()));
    assert_eq!(outcomes, ["", "InternalServerError", ""]);
    assert_eq!(azure.calls().writes_to(Kind::PublicIp), 3);
}

#[test]
fn a_lost_reply_hides_a_write_that_landed() {
    let mut azure = azure();
    azure.inject(Fault::new(Effect::LoseReply));
    assert_eq!(azure.try_put(&ip("a"), &ip_body()), "GatewayTimeout");
    assert!(azure.body(&ip("a")).has("/properties/ipAddress"));
}

#[test]
fn a_failed_write_shows_settings_that_carry_no_traffic() {
    let mut azure = azure();
    let address = azure.add_public_load_balancer();
    azure.inject(Fault::new(Effect::FailOperation(Refusal::internal())).times(1));
    let mut body = azure.body(&load_balancer());
    body["properties"]["loadBalancingRules"] = json!([rule("tls", 443)]);
    let accepted = azure.call(&Request::put(&load_balancer(), &body));
    azure.settle();

    assert_eq!(azure.poll_status(&accepted).text("/error/code"), "InternalServerError");
    assert_eq!(azure.body(&load_balancer()).text("/properties/provisioningState"), "Failed");
    assert_eq!(azure.body(&load_balancer()).text("/properties/loadBalancingRules/0/name"), "tls");
    assert!(azure.trace(address, "Tcp", 80).is_ok() && azure.trace(address, "Tcp", 443).is_err());
    assert_eq!(azure.try_edit(&load_balancer(), |_| {}), "");
    assert!(azure.trace(address, "Tcp", 443).is_ok());
}

#[test]
fn the_same_calls_give_the_same_documents() {
    let run = || {
        let mut azure = azure();
        azure.add_public_load_balancer();
        azure.add_machine(&MachineSpec::flexible("set").public_ip()).unwrap();
        [Kind::LoadBalancer, Kind::PublicIp, Kind::Vm, Kind::Nic].map(|kind| azure.resources(kind))
    };
    assert_eq!(run(), run());
}
