//! The simulator must refuse what Azure refuses, or every test that passes against it is worth little.

mod compute;
mod estates;
mod identity;
mod lag;
mod limits;
mod load_balancers;
mod network;
mod protocol;

use std::net::IpAddr;

use serde_json::{Value, json};

use super::*;
use crate::json::Json;

fn azure() -> Azure {
    Azure::with_cluster_network(Settings::default())
}

fn balancer() -> Id {
    cluster_resource(Kind::LoadBalancer, "lb")
}

fn frontend() -> Id {
    balancer().child("frontendIPConfigurations", "front")
}

fn pool() -> Id {
    balancer().child("backendAddressPools", "pool")
}

fn ip_body() -> Value {
    json!({
        "location": LOCATION,
        "sku": {"name": "Standard"},
        "properties": {"publicIPAllocationMethod": "Static"},
    })
}

fn rule(name: &str, port: u16) -> Value {
    json!({"name": name, "properties": {
        "protocol": "Tcp", "frontendPort": port, "backendPort": port, "enableFloatingIP": true,
        "frontendIPConfiguration": frontend().reference(),
        "backendAddressPool": pool().reference(),
    }})
}

fn balancer_body(frontend: Value) -> Value {
    json!({"location": LOCATION, "sku": {"name": "Standard"}, "properties": {
        "frontendIPConfigurations": [{"name": "front", "properties": frontend}],
        "backendAddressPools": [{"name": "pool"}],
        "loadBalancingRules": [rule("web", 80)],
    }})
}

fn members(azure: &Azure, addresses: &[&str]) -> Value {
    let member = |address: &&str| json!({"name": address, "properties": {"ipAddress": address}});
    json!({"properties": {
        "virtualNetwork": azure.node_subnet().root().reference(),
        "loadBalancerBackendAddresses": addresses.iter().map(member).collect::<Vec<_>>(),
    }})
}

impl Azure {
    /// The error code of a call, or nothing once it has run to its end.
    fn outcome(&mut self, request: Request) -> String {
        let response = self.call(&request);
        self.settle();
        response.body.text("/error/code").into()
    }

    fn try_put(&mut self, id: &Id, body: &Value) -> String {
        self.outcome(Request::put(id, body))
    }

    fn try_edit(&mut self, id: &Id, change: impl FnOnce(&mut Value)) -> String {
        let mut body = self.body(id);
        change(&mut body);
        self.try_put(id, &body)
    }

    fn body(&self, id: &Id) -> Value {
        self.resource(id).unwrap_or_else(|| panic!("{id} is missing"))
    }

    fn poll_status(&mut self, accepted: &Response) -> Value {
        self.call(&Request::new(Method::GET, &accepted.headers["azure-asyncoperation"])).body
    }

    /// A load balancer with port 80 on a public IP named `ip`, and an empty pool.
    fn add_public_balancer(&mut self) -> IpAddr {
        let ip = cluster_resource(Kind::PublicIp, "ip");
        self.provision(&ip, ip_body()).unwrap();
        self.provision(&balancer(), balancer_body(json!({"publicIPAddress": ip.reference()}))).unwrap();
        self.body(&ip).text("/properties/ipAddress").parse().unwrap()
    }
}
