//! The ports of a Service.

use azure_cloud::network::Protocol;
use k8s_openapi::api::core::v1::ServicePort;

#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub name: String,
    pub protocol: Protocol,
    pub number: u16,
    pub node_port: Option<u16>,
    pub app_protocol: Option<String>,
}

pub fn port_number(number: Option<i32>) -> Option<u16> {
    number?.try_into().ok().filter(|number| *number != 0)
}

impl Port {
    pub fn read(port: &ServicePort) -> Option<Self> {
        Some(Self {
            name: port.name.clone().unwrap_or_default(),
            protocol: match port.protocol.as_deref() {
                Some("UDP") => Protocol::Udp,
                Some("SCTP") => Protocol::All,
                _ => Protocol::Tcp,
            },
            number: port_number(Some(port.port))?,
            node_port: port_number(port.node_port),
            app_protocol: port.app_protocol.clone(),
        })
    }

    pub fn protocol_name(&self) -> &'static str {
        match self.protocol {
            Protocol::Tcp => "TCP",
            Protocol::Udp => "UDP",
            Protocol::All => "SCTP",
        }
    }
}
