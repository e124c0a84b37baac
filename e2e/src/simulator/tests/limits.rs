//! Limits that hold in every subscription.

use super::support::*;

const NOT_WITH_IP_POOLS: &str = "PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer";

fn add_instances<const N: usize>(azure: &mut Azure, sets: [&str; N]) -> [Id; N] {
    sets.map(|set| azure.add_machine(&MachineSpec::uniform(set)).unwrap().id)
}

#[test]
fn a_scale_set_accepts_one_instance_update_at_a_time_and_runs_several() {
    let mut azure = azure();
    let [first, second, elsewhere] = add_instances(&mut azure, ["a", "a", "b"]);
    let update = |id| Request::put(id, &json!({}));
    let accepted = azure.call(&update(&first));
    let refused = azure.call(&update(&second));
    assert_eq!((refused.status, refused.body.text("/error/code")), (409, "Conflict"));
    assert_eq!(azure.call(&update(&elsewhere)).status, 200);

    azure.advance_to(accepted.delay);
    assert_eq!(azure.call(&update(&second)).status, 200);
    assert_eq!(azure.poll_status(&accepted)["status"], "InProgress");
}

#[test]
fn each_page_of_instances_comes_out_of_its_scale_sets_bucket() {
    let mut azure = azure();
    azure.settings.page_size = 1;
    let [busy, _, other] = add_instances(&mut azure, ["a", "a", "b"]);
    let list = |instance: &Id| {
        Request::new(Method::GET, &with_newest_version(&format!("{}/virtualMachines", instance.root())))
    };
    for _ in 0..15 {
        let first = azure.call(&list(&busy)).body;
        assert_eq!(azure.call(&Request::new(Method::GET, first.text("/nextLink"))).status, 200);
    }
    let refused = azure.call(&list(&busy));
    assert_eq!((refused.status, refused.headers["retry-after"].as_str()), (429, "6"));
    assert_eq!(azure.call(&Request::get(&busy)).status, 200);
    let left = &azure.call(&list(&other)).headers["x-ms-ratelimit-remaining-resource"];
    assert!(left.starts_with("Microsoft.Compute/HighCostGetVMScaleSetResource;29,"), "{left}");

    azure.advance_to(Duration::from_secs(61));
    assert_eq!((0..20).filter(|_| azure.call(&list(&busy)).status == 200).count(), 10);
}

#[test]
fn network_counts_writes_and_reads_over_five_minutes() {
    let absent = cluster_resource(Kind::PublicIp, "absent");
    for (request, limit, taken) in
        [(Request::delete(&absent), 1000, 204), (Request::get(&absent), 10_000, 404)]
    {
        let mut azure = azure();
        azure.settings.quota.reads.size = 10_000.0;
        for _ in 0..limit {
            assert_eq!(azure.call(&request).status, taken);
            azure.advance_to(azure.now() + Duration::from_secs(200) / limit);
        }
        let refused = azure.call(&request);
        assert_eq!((refused.status, refused.headers["retry-after"].as_str()), (429, "100"));
        assert_eq!(azure.call(&Request::get(&cluster_resource(Kind::Vm, "absent"))).status, 404);
        azure.advance_to(Duration::from_secs(300));
        assert_eq!([(); 2].map(|()| azure.call(&request).status), [taken, 429]);
    }
}

#[test]
fn the_echo_of_five_thousand_members_is_too_large_a_request() {
    let mut azure = azure();
    azure.add_public_load_balancer();
    azure.add_machine(&MachineSpec::uniform("pool").in_pool(&pool())).unwrap();
    let mut echo = azure.body(&load_balancer());
    let shown = &mut echo["properties"]["backendAddressPools"][0]["properties"];
    assert!(
        ["/id", "/etag", "/type"].iter().all(|field| shown["loadBalancerBackendAddresses"][0].has(field))
    );
    for list in ["backendIPConfigurations", "loadBalancerBackendAddresses"] {
        shown[list] = json!(vec![&shown[list][0]; 5000]);
    }
    assert_eq!(azure.try_put(&load_balancer(), &echo), "RequestContentTooLarge");
    echo["properties"]["backendAddressPools"][0].unset("properties");
    assert_eq!(azure.try_put(&load_balancer(), &echo), "");
    assert!(azure.body(&pool()).has("/properties/backendIPConfigurations/0"));
}

#[test]
fn a_gone_instance_answers_400_or_404() {
    let mut azure = azure();
    let instances = add_instances(&mut azure, ["a"; 3]);
    instances.iter().for_each(|id| azure.delete_machine(id));
    let codes = instances
        .map(|id| [Request::get(&id), Request::put(&id, &json!({}))].map(|call| azure.outcome(call)));
    assert_eq!(codes, [["InvalidParameter"; 2], ["InvalidParameter"; 2], ["NotFound"; 2]]);
}

#[test]
fn private_link_and_ip_pools_exclude_each_other() {
    let mut azure = azure();
    let subnet = azure.node_subnet();
    azure.provision(&load_balancer(), load_balancer_body(json!({"subnet": subnet.reference()}))).unwrap();
    azure
        .edit(&subnet, |body| body["properties"]["privateLinkServiceNetworkPolicies"] = json!("Disabled"))
        .unwrap();
    let private_link = cluster_resource(Kind::PrivateLinkService, "link");
    let private_link_body = json!({"location": LOCATION, "properties": {
        "loadBalancerFrontendIpConfigurations": [frontend().reference()],
        "ipConfigurations": [{"name": "nat", "properties": {"subnet": subnet.reference()}}],
    }});
    let addresses = members(&azure, &["10.224.0.9"]);
    assert_eq!(azure.try_put(&private_link, &private_link_body), "");
    assert_eq!(azure.try_put(&pool(), &addresses), NOT_WITH_IP_POOLS);
    let migrate =
        Request::new(Method::POST, &with_newest_version(&format!("{}/migrateToIpBased", load_balancer())));
    assert_eq!(azure.outcome(migrate.with_body(&json!({"pools": ["pool"]}))), NOT_WITH_IP_POOLS);

    azure.remove(&private_link).unwrap();
    assert_eq!(azure.try_put(&pool(), &addresses), "");
    assert_eq!(azure.try_put(&private_link, &private_link_body), NOT_WITH_IP_POOLS);
    azure.settings.private_link = PrivateLink::Anywhere;
    assert_eq!(
        [azure.try_put(&private_link, &private_link_body), azure.try_put(&pool(), &addresses)],
        ["", ""]
    );
}

#[test]
fn every_resource_and_child_needs_a_valid_name() {
    let mut azure = azure();
    azure.add_public_load_balancer();
    let group = cluster_resource(Kind::SecurityGroup, SECURITY_GROUP);
    let collections = [
        (load_balancer(), "frontendIPConfigurations"),
        (load_balancer(), "backendAddressPools"),
        (load_balancer(), "loadBalancingRules"),
        (load_balancer(), "probes"),
        (pool(), "loadBalancerBackendAddresses"),
        (group, "securityRules"),
        (cluster_resource(Kind::RouteTable, ROUTE_TABLE), "routes"),
    ];
    for name in ["a".repeat(81).as_str(), "-a", "a-", "a.", "a:b"] {
        for kind in [Kind::LoadBalancer, Kind::PublicIp, Kind::PrivateLinkService, Kind::RouteTable] {
            assert_eq!(azure.try_put(&cluster_resource(kind, name), &ip_body()), "InvalidResourceName");
        }
        assert_eq!(
            azure.try_put(&load_balancer().child("backendAddressPools", name), &json!({})),
            "InvalidResourceName"
        );
        for (id, collection) in &collections {
            let outcome = azure.try_edit(id, |body| body["properties"][collection] = json!([{"name": name}]));
            assert_eq!(outcome, "InvalidResourceName", "{name} in {collection}");
        }
    }
    assert_eq!(azure.try_put(&cluster_resource(Kind::PublicIp, &"a_".repeat(40)), &ip_body()), "");
}
