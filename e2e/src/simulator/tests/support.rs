//! A load balancer to test with, and short forms for calls.

pub use std::net::IpAddr;
pub use std::time::Duration;

pub use serde_json::{Value, json};

pub use crate::json::Json;
pub use crate::simulator::*;

pub(super) fn azure() -> Azure {
    Azure::with_cluster_network(Settings::default())
}

pub(super) fn load_balancer() -> Id {
    cluster_resource(Kind::LoadBalancer, "lb")
}

pub(super) fn frontend() -> Id {
    load_balancer().child("frontendIPConfigurations", "front")
}

pub(super) fn pool() -> Id {
    load_balancer().child("backendAddressPools", "pool")
}

pub(super) fn ip_body() -> Value {
    json!({
        "location": LOCATION,
        "sku": {"name": "Standard"},
        "properties": {"publicIPAllocationMethod": "Static"},
    })
}

pub(super) fn rule(name: &str, port: u16) -> Value {
    json!({"name": name, "properties": {
        "protocol": "Tcp", "frontendPort": port, "backendPort": port, "enableFloatingIP": true,
        "frontendIPConfiguration": frontend().reference(),
        "backendAddressPool": pool().reference(),
    }})
}

pub(super) fn load_balancer_body(frontend: Value) -> Value {
    json!({"location": LOCATION, "sku": {"name": "Standard"}, "properties": {
        "frontendIPConfigurations": [{"name": "front", "properties": frontend}],
        "backendAddressPools": [{"name": "pool"}],
        "loadBalancingRules": [rule("web", 80)],
    }})
}

pub(super) fn members(azure: &Azure, addresses: &[&str]) -> Value {
    let member = |address: &&str| json!({"name": address, "properties": {"ipAddress": address}});
    json!({"properties": {
        "virtualNetwork": azure.node_subnet().root().reference(),
        "loadBalancerBackendAddresses": addresses.iter().map(member).collect::<Vec<_>>(),
    }})
}

impl Azure {
    /// The error code of a call, or nothing once it has run to its end.
    pub(super) fn outcome(&mut self, request: Request) -> String {
        let response = self.call(&request);
        self.settle();
        response.body.text("/error/code").into()
    }

    pub(super) fn try_put(&mut self, id: &Id, body: &Value) -> String {
        self.outcome(Request::put(id, body))
    }

    pub(super) fn try_edit(&mut self, id: &Id, change: impl FnOnce(&mut Value)) -> String {
        let mut body = self.body(id);
        change(&mut body);
        self.try_put(id, &body)
    }

    pub(super) fn body(&self, id: &Id) -> Value {
        self.resource(id).unwrap_or_else(|| panic!("{id} is missing"))
    }

    pub(super) fn poll_status(&mut self, accepted: &Response) -> Value {
        self.call(&Request::new(Method::GET, &accepted.headers["azure-asyncoperation"])).body
    }

    /// A load balancer with port 80 on a public IP named `ip`, and an empty pool.
    pub(super) fn add_public_load_balancer(&mut self) -> IpAddr {
        let ip = cluster_resource(Kind::PublicIp, "ip");
        self.provision(&ip, ip_body()).unwrap();
        self.provision(&load_balancer(), load_balancer_body(json!({"publicIPAddress": ip.reference()})))
            .unwrap();
        self.body(&ip).text("/properties/ipAddress").parse().unwrap()
    }
}
