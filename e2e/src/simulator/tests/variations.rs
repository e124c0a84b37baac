//! The ways in which subscriptions and their machines differ.

use super::compute;
use super::support::*;

fn ip() -> Id {
    cluster_resource(Kind::PublicIp, "ip")
}

#[test]
fn a_policy_adds_one_tag_and_rewrites_another() {
    let mut azure = azure();
    assert_eq!(azure.try_put(&ip(), &ip_body()), "");
    assert_eq!(azure.body(&ip())["tags"], json!({"cost-center": "platform"}));
    let tags = json!({"Cost-Center": "shop", "Environment": "prod"});
    assert_eq!(azure.try_edit(&ip(), |body| body["tags"] = tags), "");
    assert_eq!(azure.body(&ip())["tags"], json!({"Cost-Center": "shop", "Environment": "production"}));
}

#[test]
fn a_broken_extension_fails_an_instance_write_that_took_effect() {
    let mut azure = azure();
    azure.settings.broken_vm_extension = true;
    let address = azure.add_public_load_balancer();
    let machine = azure.add_machine(&MachineSpec::uniform("pool")).unwrap();
    let mut body = azure.body(&machine.id);
    compute::join(&mut body, "networkProfileConfiguration");
    let accepted = azure.call(&Request::put(&machine.id, &body));
    azure.settle();

    assert_eq!(azure.poll_status(&accepted).text("/error/code"), "VMExtensionProvisioningError");
    assert_eq!(azure.body(&machine.id).text("/properties/provisioningState"), "Failed");
    assert!(azure.body(&pool()).has("/properties/backendIPConfigurations/0"));
    assert_eq!(azure.trace(address, "Tcp", 80).unwrap().backends, [machine.private_ip].into());
}

#[test]
fn a_cloud_may_lack_private_link() {
    let mut azure = azure();
    let private_link = cluster_resource(Kind::PrivateLinkService, "link");
    let list =
        Request::new(Method::GET, &with_newest_version(private_link.as_str().trim_end_matches("/link")));
    assert_eq!(azure.outcome(list.clone()), "");
    azure.settings.private_link = PrivateLink::Unavailable;
    assert_eq!([azure.outcome(list), azure.try_put(&private_link, &json!({}))], ["InvalidResourceType"; 2]);
}

#[test]
fn a_write_goes_on_although_its_polls_are_denied() {
    let mut azure = azure();
    azure.settings.polls_denied = true;
    let accepted = azure.call(&Request::put(&ip(), &ip_body()));
    assert_eq!(azure.poll_status(&accepted).text("/error/code"), "AuthorizationFailed");
    azure.settle();
    assert!(azure.call(&Request::get(&ip())).body.has("/properties/ipAddress"));
    let location = azure.call(&Request::delete(&ip())).headers["location"].clone();
    assert_eq!(azure.outcome(Request::new(Method::GET, &location)), "AuthorizationFailed");
}

#[test]
fn a_header_may_be_refused() {
    let mut azure = azure();
    azure.settings.refused_headers.push((Method::PUT, "if-none-match"));
    assert_eq!(
        azure.outcome(Request::put(&ip(), &ip_body()).with_header("If-None-Match", "*")),
        "BadRequest"
    );
    assert!(azure.resource(&ip()).is_none());
    assert_eq!(azure.try_put(&ip(), &ip_body()), "");
}

#[test]
fn only_the_metadata_service_is_sure_to_list_the_primary_address_first() {
    for spec in [MachineSpec::plain("vm"), MachineSpec::uniform("set"), MachineSpec::flexible("flex")] {
        let mut azure = azure();
        let machine = azure.add_machine(&spec.secondary_nic().secondary_ip().primary_last()).unwrap();
        assert_eq!(
            Id::at(&azure.body(&machine.id), "/properties/networkProfile/networkInterfaces/1"),
            Some(machine.nic.clone())
        );
        let (nic, address) = (azure.body(&machine.nic), machine.private_ip.to_string());
        assert_eq!(nic.text("/properties/ipConfigurations/1/properties/privateIPAddress"), address);

        let request = Request::new(Method::GET, "/metadata/instance?api-version=2021-10-01");
        let metadata = azure.serve_metadata(&machine.id, &request.with_header("Metadata", "true")).body;
        assert_eq!(metadata.items("/network/interface").len(), 2);
        assert_eq!(metadata.text("/network/interface/0/ipv4/ipAddress/0/privateIpAddress"), address);
        azure.delete_machine(&machine.id);
        assert!(azure.resources(Kind::Nic).is_empty() && azure.resources(Kind::InstanceNic).is_empty());
    }
}

#[test]
fn a_machine_behind_an_outbound_load_balancer_can_join_only_an_internal_one() {
    let mut azure = azure();
    let outbound = azure.add_outbound_load_balancer("egress").unwrap();
    let machine = azure.add_machine(&MachineSpec::plain("vm").in_pool(&outbound)).unwrap();
    let join = |nic: &mut Value| {
        nic["properties"]["ipConfigurations"][0]["properties"]["loadBalancerBackendAddressPools"] =
            json!([outbound.reference(), pool().reference()]);
    };
    azure.add_public_load_balancer();
    assert_eq!(azure.try_edit(&machine.nic, join), "NetworkInterfaceUsesMultipleLoadBalancersOfSameType");
    azure
        .provision(&load_balancer(), load_balancer_body(json!({"subnet": azure.node_subnet().reference()})))
        .unwrap();
    assert_eq!(azure.try_edit(&machine.nic, join), "");
}
