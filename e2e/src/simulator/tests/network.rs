//! Public IPs, security groups, routes and Private Link services.

use super::support::*;

fn allow(name: &str, priority: u16, sources: &[&str]) -> Value {
    json!({"name": name, "properties": {
        "priority": priority, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
        "sourceAddressPrefixes": sources, "sourcePortRange": "*",
        "destinationAddressPrefix": "198.18.0.1", "destinationPortRanges": ["80", "8000-8010"],
    }})
}

fn put_list(azure: &mut Azure, kind: Kind, name: &str, list: &str, items: Value) -> String {
    azure.try_put(&cluster_resource(kind, name), &json!({"location": LOCATION, "properties": {list: items}}))
}

#[test]
fn security_rules_are_checked_one_by_one_and_together() {
    let mut azure = azure();
    let mut put = |rules| put_list(&mut azure, Kind::SecurityGroup, SECURITY_GROUP, "securityRules", rules);
    assert_eq!(
        put(json!([allow("a", 500, &["1.0.0.0/8"]), allow("b", 500, &["2.0.0.0/8"])])),
        "SecurityRuleConflict"
    );
    for (sources, code) in [
        (&["1.0.0.1/8"][..], "SecurityRuleInvalidAddressPrefix"),
        (&["Internet"], "SecurityRuleInvalidAddressPrefix"),
        (&["1.0.0.0/8", "1.2.0.0/16"], "OverlappingSubnetsNotPermittedInSecurityRule"),
        (&["2001:db8::/32"], "ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies"),
        (&[], "SecurityRuleParameterMissingOrAmbiguous"),
    ] {
        assert_eq!(put(json!([allow("a", 500, sources)])), code, "{sources:?}");
    }
}

#[test]
fn the_lowest_priority_decides_and_the_defaults_admit_only_the_virtual_network() {
    let mut azure = azure();
    let mut deny = allow("deny", 400, &["1.2.0.0/16"]);
    deny["properties"]["access"] = json!("Deny");
    let rules = json!([allow("allow", 500, &["1.0.0.0/8"]), deny]);
    assert_eq!(put_list(&mut azure, Kind::SecurityGroup, SECURITY_GROUP, "securityRules", rules), "");
    let admits =
        |from: &str, to: &str, port| azure.admits(from.parse().unwrap(), to.parse().unwrap(), "Tcp", port);
    assert!(admits("1.1.1.1", "198.18.0.1", 80) && admits("1.1.1.1", "198.18.0.1", 8005));
    assert!(!admits("1.1.1.1", "198.18.0.1", 443) && !admits("1.1.1.1", "198.18.0.2", 80));
    assert!(!admits("1.2.1.1", "198.18.0.1", 80) && !admits("9.9.9.9", "198.18.0.1", 80));
    assert!(admits("10.224.0.9", "10.224.0.4", 22) && !admits("9.9.9.9", "10.224.0.4", 22));
}

#[test]
fn routes_need_distinct_prefixes_and_go_when_left_out() {
    let mut azure = azure();
    let properties = json!({"addressPrefix": "10.1.0.0/24", "nextHopType": "None"});
    let route = |name: &str| json!({"name": name, "properties": properties});
    let mut put = |routes| put_list(&mut azure, Kind::RouteTable, ROUTE_TABLE, "routes", routes);
    assert_eq!(put(json!([route("a"), route("b")])), "RouteConflict");
    assert_eq!(put(json!([route("a")])), "");
    let table = cluster_resource(Kind::RouteTable, ROUTE_TABLE);
    assert_eq!(azure.try_edit(&table, |body| body["properties"].unset("routes")), "");
    assert_eq!(azure.body(&table)["properties"]["routes"], json!([]));
}

#[test]
fn a_busy_route_table_answers_429_with_no_retry_after() {
    let mut azure = azure();
    let put = Request::put(
        &cluster_resource(Kind::RouteTable, ROUTE_TABLE),
        &json!({"location": LOCATION, "properties": {}}),
    );
    azure.call(&put);
    let busy = azure.call(&put);
    assert_eq!((busy.status, busy.headers.get("retry-after")), (429, None));
    assert_eq!(busy.body.text("/error/details/0/code"), "RetryableErrorDueToAnotherOperation");
}

#[test]
fn a_dynamic_ip_has_an_address_only_while_it_is_attached() {
    let (mut azure, ip) = (azure(), cluster_resource(Kind::PublicIp, "ip"));
    azure.provision(&ip, json!({"properties": {}})).unwrap();
    let mut body = load_balancer_body(json!({"publicIPAddress": ip.reference()}));
    body["sku"]["name"] = json!("Basic");
    let [first, second] = [(); 2].map(|()| {
        assert!(!azure.body(&ip).has("/properties/ipAddress"));
        assert_eq!(azure.try_put(&load_balancer(), &body), "");
        let address: IpAddr = azure.body(&ip).text("/properties/ipAddress").parse().unwrap();
        assert_eq!(azure.outcome(Request::delete(&load_balancer())), "");
        address
    });
    assert_ne!(first, second);
}

#[test]
fn a_released_address_never_comes_back() {
    let mut azure = azure();
    let ip = cluster_resource(Kind::PublicIp, "ip");
    let [first, second] = [(); 2].map(|()| {
        azure.provision(&ip, ip_body()).unwrap();
        let address = azure.body(&ip)["properties"]["ipAddress"].clone();
        azure.remove(&ip).unwrap();
        address
    });
    assert_ne!(first, second);
}

#[test]
fn prefixes_run_out_and_dns_labels_are_unique() {
    let mut azure = azure();
    let prefix = cluster_resource(Kind::PublicIpPrefix, "prefix");
    azure.provision(&prefix, json!({"properties": {"prefixLength": 31}})).unwrap();
    let mut put = |name: &str, properties: &Value| {
        let mut body = ip_body();
        body["properties"].merge(properties.clone());
        azure.try_put(&cluster_resource(Kind::PublicIp, name), &body)
    };
    let from_prefix = json!({"publicIPPrefix": prefix.reference()});
    assert_eq!(
        ["a", "b", "c"].map(|name| put(name, &from_prefix)),
        ["", "", "PublicIpPrefixOutOfIpAddressesForPublicIp"]
    );
    let labelled = json!({"dnsSettings": {"domainNameLabel": "shop"}});
    assert_eq!(["d", "e"].map(|name| put(name, &labelled)), ["", "DnsRecordInUse"]);
}

#[test]
fn a_private_link_service_needs_its_subnet_prepared_and_pins_its_frontend() {
    let mut azure = azure();
    azure.add_public_load_balancer();
    let (service, subnet) = (cluster_resource(Kind::PrivateLinkService, "pls"), azure.node_subnet());
    let body = json!({"location": LOCATION, "properties": {
        "loadBalancerFrontendIpConfigurations": [frontend().reference()],
        "ipConfigurations": [{"name": "nat", "properties": {"subnet": subnet.reference()}}],
    }});
    assert!(azure.try_put(&service, &body).ends_with("NetworkPoliciesEnabled"));
    azure
        .edit(&subnet, |body| body["properties"]["privateLinkServiceNetworkPolicies"] = json!("Disabled"))
        .unwrap();
    assert_eq!(azure.try_put(&service, &body), "");

    let connection = service.child("privateEndpointConnections", "consumer");
    azure.provision(&connection, json!({})).unwrap();
    assert_eq!(
        azure.outcome(Request::delete(&load_balancer())),
        "CannotDeleteLoadBalancerFrontendWithPrivateLinkService"
    );
    assert!(azure.outcome(Request::delete(&service)).ends_with("ConnectionsCannotBeDeleted"));
    assert_eq!([connection, service, load_balancer()].map(|id| azure.outcome(Request::delete(&id))), [""; 3]);
}
