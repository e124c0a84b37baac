//! Names that are too long, that two things would share, or that end like a suffix of ours.

use azure_cloud::network::is_valid_name;

use super::{
    fixture::*,
    private_link::with_private_link,
    service_placement::{CONFIGURATIONS, multiple_load_balancers},
};

fn one_configuration(cluster: &str) -> TestEnv {
    let entry = json!({"name": cluster, "primaryVMSet": "set-a"});
    TestEnv::with(json!({"multipleStandardLoadBalancerConfigurations": [entry]})).with_cluster_name(cluster)
}

/// A Local Service on the first load balancer, with its endpoint on one node.
fn local(env: &mut TestEnv, service: Manifest, key: &str, node: &str) -> Manifest {
    let (namespace, name) = key.split_once('/').unwrap();
    env.set_endpoints_of(key, &[node]);
    service
        .local()
        .with(CONFIGURATIONS, "kubernetes")
        .merged(json!({"metadata": {"namespace": namespace, "name": name}}))
}

/// The members of each pool that rules lead to, in the order of the rules' names.
fn targets(env: &TestEnv) -> Vec<String> {
    let members = |rule: String| {
        let name = rule.split_once("-> ").unwrap().1.split(':').next().unwrap().to_owned();
        let pool = env.pools().into_iter().find(|pool| pool.contains(&format!("/{name}:"))).unwrap();
        pool.split_once(": ").unwrap_or_default().1.to_owned()
    };
    env.rules().into_iter().map(members).collect()
}

fn assert_names_are_valid(value: &Value) {
    match value {
        Value::Object(fields) => {
            let name = fields.get("name").and_then(Value::as_str);
            assert!(name.is_none_or(is_valid_name), "{name:?}");
            fields.values().for_each(assert_names_are_valid);
        }
        Value::Array(items) => items.iter().for_each(assert_names_are_valid),
        _ => {}
    }
}

#[test]
fn every_name_is_valid_up_to_the_longest_inputs() {
    for (cluster_bytes, subnet_bytes, service_bytes) in
        [(42, 42, 37), (71, 43, 38), (72, 44, 40), (76, 79, 62), (200, 80, 63)]
    {
        // Each cut lands on a character that may not end a name for some of these lengths.
        let text = |bytes: usize| format!("{}x", &"ab-.".repeat(64)[..bytes - 1]);
        let (cluster, subnet) = (text(cluster_bytes), text(subnet_bytes));
        let mut env = one_configuration(&cluster);
        env.azure.add_subnet(&subnet, &["10.0.2.0/24", "fd00:2::/64"]);
        let (namespace, name) = ("n".repeat(service_bytes), "s".repeat(service_bytes));
        let long = with_private_link(web())
            .subnet(&subnet)
            .dual_stack()
            .local()
            .ports("65535 80/UDP")
            .ranges("7.0.0.0/8,::/0")
            .deny_all();
        env.apply(long.merged(json!({"metadata": {"namespace": namespace, "name": name}})))
            .apply(api().dual_stack());

        assert_eq!(env.status(&name), "10.0.2.100 fd00:2::64", "{cluster_bytes}");
        assert_eq!((env.status("api").split(' ').count(), env.pools().len(), env.rules().len()), (2, 4, 6));
        for (id, body) in &env.azure.sent {
            assert!(is_valid_name(id.name()), "{id}");
            assert_names_are_valid(body);
        }
        env.delete(&name).delete("api");
        assert_eq!([env.load_balancer_names(), env.ips(), env.private_links()].concat(), NONE);
    }
}

#[test]
fn local_services_whose_pool_names_collide_each_get_their_own() {
    for is_together in [false, true] {
        let mut env = multiple_load_balancers();
        let (older, younger) =
            (local(&mut env, web(), "a-b/c", "vm-0"), local(&mut env, api(), "a/b-c", "vm-1"));
        if is_together { env.stage(younger) } else { env.apply(younger) }.apply(older);
        assert_eq!(targets(&env), ["vm-1", "vm-0"]);
        let member = if is_together { "vm-0" } else { "vm-1" };
        assert!(env.pools().contains(&format!("kubernetes/a-b-c: {member}")), "{:?}", env.pools());

        let before = env.rules().remove(0);
        assert_eq!((env.delete("c").rules(), env.pools().len()), (vec![before], 1));
    }
}

#[test]
fn a_name_that_ends_in_ipv6_takes_nobodys_ipv6_pool() {
    let mut env = multiple_load_balancers();
    let services =
        [local(&mut env, web().families("IPv6"), "a/b", "vm-0"), local(&mut env, api(), "a/b-ipv6", "vm-1")];
    services.into_iter().for_each(|service| _ = env.apply(service));
    assert_eq!(targets(&env), ["vm-1", "vm-0"]);
}

#[test]
fn a_local_service_takes_neither_the_clusters_pool_nor_somebody_elses() {
    let mut env = one_configuration("shop-web");
    env.set_endpoints("web", &["vm-0"]).set_endpoints("db", &["vm-1"]).apply(api()).apply(web().local());
    let load_balancer = "loadBalancers/shop-web";
    let pool = reference("loadBalancers/shop-web/backendAddressPools/shop-db");
    env.azure.add_child(load_balancer, "backendAddressPools", "shop-db", json!({}));
    env.azure.add_child(load_balancer, "outboundRules", "out", json!({"backendAddressPool": pool}));
    assert_eq!(targets(env.refresh().apply(db().local())), ["vm-0 vm-1", "vm-1", "vm-0"]);
    assert!(env.pools().contains(&"shop-web/shop-db:".to_owned()));
}

#[test]
fn a_load_balancer_is_internal_by_its_frontends_and_not_by_its_name() {
    let by_interface = json!({"loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration"});
    let envs = [
        TestEnv::new().with_cluster_name("tools-internal"),
        TestEnv::with(by_interface).with_cluster_name("tools-internal"),
        TestEnv::with(json!({"loadBalancerName": "tools-internal"})),
    ];
    for mut env in envs {
        env.apply(web()).apply(api()).apply(api().internal());
        assert_eq!(
            [env.load_balancer_of("web"), env.load_balancer_of("api")],
            ["tools-internal", "tools-internal-internal"]
        );
        assert_eq!(env.ips().len(), 1);
        assert!(env.pools().iter().all(|pool| pool.contains("vm-1")), "{:?}", env.pools());
        assert_eq!(env.apply(api()).load_balancer_names(), ["tools-internal"]);
    }
}

#[test]
fn configurations_whose_load_balancers_would_have_one_name_stay_apart() {
    let mut env = TestEnv::with(json!({"multipleStandardLoadBalancerConfigurations": [
        {"name": "kubernetes", "primaryVMSet": "set-a"}, {"name": "kubernetes-internal", "primaryVMSet": "set-b"},
    ]}));
    let on = |service: Manifest, name| service.with(CONFIGURATIONS, name);
    env.add_vm("vm-2", "set-b")
        .apply(on(web(), "kubernetes-internal"))
        .apply(on(api().internal(), "kubernetes"));
    env.apply(on(db().internal(), "kubernetes-internal"));
    assert_eq!(
        [env.load_balancer_of("api"), env.load_balancer_of("db")],
        ["kubernetes-internal", "kubernetes-internal-internal"]
    );
    let public = env.load_balancer_of("web");
    assert!(env.pools().contains(&format!("{public}/kubernetes: vm-2")), "{:?}", env.pools());
    assert!(env.pools().contains(&"kubernetes-internal/kubernetes: vm-0 vm-1".to_owned()));
}

#[test]
fn a_basic_load_balancer_takes_the_vms_of_its_set_whatever_the_set_is_called() {
    for (set, service) in [("back-internal".to_owned(), web()), ("s".repeat(80), web().internal())] {
        let mut env = TestEnv::with(json!({
            "loadBalancerSku": "basic", "vmType": "standard", "primaryAvailabilitySetName": "set-a",
            "loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration",
        }));
        let pools = env.add_vm("vm-2", &set).apply(service.with("azure-load-balancer-mode", &set)).pools();
        assert!(pools.len() == 1 && pools[0].contains("vm-2") && !pools[0].contains("vm-0"), "{pools:?}");
        assert!(is_valid_name(&env.load_balancer_of("web")));
    }
}

#[test]
fn a_service_moves_between_subnets_whose_truncated_names_are_the_same() {
    let (mut env, subnet) = (TestEnv::new(), |last| format!("{}{last}", "s".repeat(79)));
    env.azure.add_subnet(&subnet('a'), &["10.0.2.0/24"]).add_subnet(&subnet('b'), &["10.0.3.0/24"]);
    env.apply(with_private_link(web()).subnet(&subnet('a')))
        .apply(with_private_link(web()).subnet(&subnet('b')));
    assert_eq!(
        (env.status("web"), env.frontends().len(), env.private_links().len()),
        ("10.0.3.100".into(), 1, 1)
    );
}
