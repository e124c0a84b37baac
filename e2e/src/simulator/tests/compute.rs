//! Machines, scale sets and instance metadata.

use super::support::*;

const POOLS: &str = "loadBalancerBackendAddressPools";
const FIRST_CONFIGURATION: &str = "networkInterfaceConfigurations/0/properties/ipConfigurations/0/properties";

pub fn join(body: &mut Value, profile: &str) {
    body.pointer_mut(&format!("/properties/{profile}/{FIRST_CONFIGURATION}")).unwrap()[POOLS] =
        json!([pool().reference()]);
}

#[test]
fn each_kind_of_machine_is_named_as_in_azure() {
    let mut azure = azure();
    let uniform = azure.add_machine(&MachineSpec::uniform("pool")).unwrap();
    assert_eq!((uniform.id.name(), uniform.node_name.as_str()), ("10", "pool00000a"));
    assert_eq!(azure.body(&uniform.id)["name"], "pool_10");

    let flexible = azure.add_machine(&MachineSpec::flexible("flex")).unwrap();
    assert_ne!(flexible.id.name(), flexible.node_name);
    assert!(azure.body(&flexible.id).text("/properties/virtualMachineScaleSet/id").contains("CLUSTER-RG"));

    let plain = azure.add_machine(&MachineSpec::plain("vm").availability_set("set")).unwrap();
    let set = azure.body(&cluster_resource(Kind::AvailabilitySet, "set"));
    assert_eq!(Id::at(&set, "/properties/virtualMachines/0"), Some(plain.id));
}

#[test]
fn a_model_reaches_only_new_instances_and_pins_its_pool() {
    let mut azure = azure();
    let address = azure.add_public_load_balancer();
    let backends = |azure: &Azure| azure.trace(address, "Tcp", 80).unwrap().backends;
    let old = azure.add_machine(&MachineSpec::uniform("pool")).unwrap();
    assert_eq!(azure.try_edit(&old.id.root(), |body| join(body, "virtualMachineProfile/networkProfile")), "");
    let new = azure.add_machine(&MachineSpec::uniform("pool")).unwrap();
    assert_eq!(backends(&azure), [new.private_ip].into());

    assert_eq!(azure.try_edit(&old.id, |body| join(body, "networkProfileConfiguration")), "");
    assert_eq!(backends(&azure), [old.private_ip, new.private_ip].into());
    assert_eq!(
        azure.outcome(Request::delete(&load_balancer())),
        "LoadBalancerBackendAddressPoolInUseByVirtualMachineScaleSet"
    );
}

#[test]
fn an_echoed_capacity_undoes_a_scale_out_and_a_partial_write_does_not() {
    let mut azure = azure();
    let set = azure.add_machine(&MachineSpec::uniform("pool")).unwrap().id.root();
    let stale = azure.body(&set);
    let added = azure.add_machine(&MachineSpec::uniform("pool")).unwrap();
    let instance = azure.body(&added.id);
    assert_eq!(azure.try_put(&set, &json!({"location": LOCATION})), "");
    assert_eq!(azure.resources(Kind::Instance).len(), 2);
    assert_eq!(azure.try_put(&set, &stale), "");
    assert_eq!(azure.resources(Kind::Instance).len(), 1);
    assert_eq!(azure.try_put(&added.id, &instance), "InvalidParameter");
}

#[test]
fn power_shows_only_in_the_instance_view() {
    let mut azure = azure();
    let machine = azure.add_machine(&MachineSpec::plain("vm")).unwrap();
    azure.set_power(&machine.id, Power::Deallocated);
    let mut read = |query| {
        azure.call(&Request::new(Method::GET, &format!("{}?api-version=2025-04-01{query}", machine.id))).body
    };
    assert!(!read("").has("/properties/instanceView"));
    assert_eq!(
        read("&$expand=instanceView").text("/properties/instanceView/statuses/1/code"),
        "PowerState/deallocated"
    );
}

#[test]
fn metadata_needs_its_header_and_shows_a_standard_ip_only_under_load_balancer() {
    let mut azure = azure();
    let machine = azure.add_machine(&MachineSpec::uniform("pool").zone(2).public_ip()).unwrap();
    let request = |document: &str| {
        let version = if document == "instance" { "2021-10-01" } else { "2020-10-01" };
        Request::new(Method::GET, &format!("/metadata/{document}?api-version={version}"))
    };
    assert_eq!(azure.serve_metadata(&machine.id, &request("instance")).status, 400);

    let mut read =
        |document| azure.serve_metadata(&machine.id, &request(document).with_header("Metadata", "true")).body;
    let instance = read("instance");
    assert_eq!(instance.text("/compute/zone"), "2");
    assert_eq!(instance["network"]["interface"][0]["ipv4"]["ipAddress"][0]["publicIpAddress"], "");
    let public =
        read("loadbalancer").text("/loadbalancer/publicIpAddresses/0/frontendIpAddress").parse().ok();
    assert!(public.is_some() && public == machine.public_ip);
}
