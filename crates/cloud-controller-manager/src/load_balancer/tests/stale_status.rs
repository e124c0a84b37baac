//! A Service with no frontend, whose status shows an address that may be another's by now.

use super::fixture::*;

fn showing(service: Manifest, address: &str) -> Manifest {
    service.merged(json!({"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}))
}

#[test]
fn the_address_of_another_service_is_neither_shared_nor_opened_nor_closed() {
    let internal = |service: Manifest| service.internal().ranges("10.9.0.0/16");
    for (owner, stale, old, new) in [
        (internal(api()), internal(web()), "10.0.0.100", "10.0.0.101"),
        (internal(api()), internal(web().ports("443")), "10.0.0.100", "10.0.0.101"),
        (internal(api().pinned("10.0.0.9")), internal(web()), "10.0.0.9", "10.0.0.100"),
        (api(), web(), "198.51.100.1", "198.51.100.2"),
    ] {
        let mut rig = Rig::new();
        rig.apply(owner).apply(showing(stale, old));
        assert_eq!([rig.status("api"), rig.status("web")], [old, new]);
        let of_old: Vec<_> = rig.security_rules().into_iter().filter(|rule| rule.contains(old)).collect();
        assert!(matches!(&of_old[..], [only] if only.ends_with("port 443")), "{of_old:?}");
        assert_eq!(rig.delete("api").status("web"), new);
    }
}

#[test]
fn a_service_that_is_waiting_for_an_ip_does_not_inherit_the_one_in_its_status() {
    let mut rig = Rig::new();
    rig.apply(api()).azure.refuses = Some(("kubernetes-WEB", "PublicIPCountLimitReached"));
    assert_eq!(rig.apply(showing(web(), "198.51.100.1")).delete("api").ips(), NONE);
}

#[test]
fn the_address_of_a_node_or_of_a_frontend_made_by_hand_is_not_asked_for() {
    let by_hand =
        json!({"subnet": link("virtualNetworks/vnet/subnets/nodes"), "privateIPAddress": "10.0.0.9"});
    for (balancer, address) in
        [("theirs", "10.0.0.9"), ("kubernetes-internal", "10.0.0.9"), ("theirs", "10.0.0.4")]
    {
        let (mut rig, path) = (Rig::new(), format!("loadBalancers/{balancer}"));
        rig.azure.put(&path, json!({"sku": {"name": "Standard"}, "properties": {}}));
        rig.azure.add_child(&path, "frontendIPConfigurations", "database", by_hand.clone());
        assert_eq!(rig.apply(showing(web().internal(), address)).status("web"), "10.0.0.100", "{balancer}");
        rig.assert_told("web", "AddressInUse");
        assert_eq!(rig.delete("web").frontends(), [format!("{balancer}/database: 10.0.0.9 in nodes")]);
    }
}

#[test]
fn an_address_that_azure_keeps_refusing_is_given_up_and_the_others_keep_theirs() {
    let mut rig = Rig::new();
    rig.azure.refuses = Some(("\"10.0.0.9\"", "PrivateIPAddressIsAllocated"));
    rig.stage(showing(web().internal(), "10.0.0.9")).stage(showing(api().internal(), "10.0.0.8")).wait(0);
    rig.assert_fails("web", "PrivateIPAddressIsAllocated");
    assert_eq!([rig.wait(5).status("web"), rig.status("api")], ["10.0.0.100", "10.0.0.8"]);
}

#[test]
fn an_address_that_is_refused_once_or_is_pinned_is_not_given_up() {
    let mut rig = Rig::new();
    rig.azure.refuses = Some(("\"10.0.0.9\"", "PrivateIPAddressIsAllocated"));
    rig.stage(showing(web().internal(), "10.0.0.9")).wait(0).azure.refuses = None;
    assert_eq!(rig.wait(5).status("web"), "10.0.0.9");

    rig.azure.refuses = Some(("\"10.0.0.8\"", "PrivateIPAddressIsAllocated"));
    rig.stage(showing(api().internal().pinned("10.0.0.8"), "10.0.0.8")).wait(0).wait(5).wait(10);
    rig.assert_fails("api", "PrivateIPAddressIsAllocated");
}

#[test]
fn of_two_services_that_show_one_free_address_and_port_the_older_gets_it() {
    let mut rig = Rig::new();
    rig.stage(showing(api().internal().ports("80"), "10.0.0.9")).apply(showing(web().internal(), "10.0.0.9"));
    assert_eq!([rig.status("web"), rig.status("api")], ["10.0.0.9", "10.0.0.100"]);
}

#[test]
fn a_creator_returns_to_the_private_address_that_another_service_kept() {
    let mut rig = Rig::new();
    rig.apply(web().internal()).apply(api().internal().pinned("10.0.0.100")).apply(web());
    assert_eq!(rig.apply(web().internal()).status("web"), "10.0.0.100");
    assert_eq!(rig.frontends().len(), 1);
}
