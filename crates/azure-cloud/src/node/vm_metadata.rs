//! What Azure says about the VM behind a Node, whether it comes from IMDS or from ARM.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::Node;

use super::{NodeError, reported_addresses};
use crate::{
    arm::{ResourceId, ResourceType},
    compute::{Vm, VmClient},
    imds::{AddressPair, Imds, Instance},
};

/// Text is empty where Azure has no value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VmMetadata {
    pub vm: ResourceId,
    pub size: String,
    pub location: String,
    pub zone: String,
    pub fault_domain: String,
    pub sub_fault_domain: String,
    pub interconnect_group: String,
    pub source: MetadataSource,
    pub addresses: Vec<AddressPair>,
    /// The public IPs could not be read, so their absence means nothing.
    pub public_ips_unknown: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum MetadataSource {
    #[default]
    Imds,
    /// Only the primary IP configuration is published, but the kubelet may ask for another.
    Arm { on_interface: Vec<IpAddr> },
}

impl MetadataSource {
    /// The addresses that are published only if the kubelet asks for them. With IMDS there are none, because
    /// the kubelet's choice has been applied already.
    pub(super) fn private_addresses(&self) -> &[IpAddr] {
        match self {
            Self::Arm { on_interface } => on_interface,
            Self::Imds => &[],
        }
    }
}

impl VmMetadata {
    pub async fn from_imds(imds: &Imds, instance: Instance, node: &Node) -> Self {
        // A Node keeps its address while its VM has it, whatever order IMDS lists them in.
        let preferred =
            [reported_addresses::provided_ips(node), reported_addresses::internal_ips(node)].concat();
        let (mut addresses, mut public_ips_unknown) = (instance.addresses(&preferred), false);
        if addresses.iter().all(|pair| pair.public.is_none()) {
            match imds.standard_public_ips().await {
                Ok(known) => {
                    for pair in &mut addresses {
                        let found = known.iter().find(|(private, _)| *private == pair.private);
                        pair.public = found.map(|(_, public)| *public);
                    }
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot read the VM's public IPs; keeping those that the Node has");
                    public_ips_unknown = true;
                }
            }
        }
        let subscription = instance.id.subscription();
        Self {
            vm: instance.id.as_str().replacen(subscription, &subscription.to_lowercase(), 1).into(),
            size: instance.size,
            location: instance.location,
            zone: instance.zone,
            fault_domain: instance.fault_domain,
            sub_fault_domain: instance.sub_fault_domain,
            interconnect_group: instance.interconnect_group,
            source: MetadataSource::Imds,
            addresses,
            public_ips_unknown,
        }
    }

    pub async fn from_arm(vms: &VmClient, vm: Vm, node: &Node) -> Result<Self, NodeError> {
        let interface = vms.primary_interface(&vm, &reported_addresses::provided_ips(node)).await?;
        let private = interface.primary_address.ok_or(NodeError::Missing("private address"))?;
        let public = match &interface.public_ip {
            Some(public_ip) => vms.public_address(public_ip).await?,
            None => None,
        };
        // A scale set's VM gets a fault domain sooner or later, so a missing one is not taken as 0.
        let in_scale_set = vm.vm_set.is_some_and(|set| set.resource_type() == Some(ResourceType::ScaleSet));
        let fault_domain = vm.fault_domain.or((!in_scale_set).then_some(0));
        Ok(Self {
            vm: vm.id,
            size: vm.size,
            location: vm.location,
            zone: vm.zone.unwrap_or_default(),
            fault_domain: fault_domain.map(|number| number.to_string()).unwrap_or_default(),
            source: MetadataSource::Arm { on_interface: interface.addresses },
            addresses: vec![AddressPair { private, public }],
            ..Self::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        cloud::imds_http_client,
        node::provider_id_of,
        test_server::{TestResponse, TestServer},
    };

    /// The metadata of a VM at 10.0.0.4, whose load balancer document answers with this status.
    async fn metadata(basic_public_ip: &str, status: u16) -> VmMetadata {
        let entry = |private, public| json!({"privateIpAddress": private, "frontendIpAddress": public});
        let entries = [entry("10.0.0.5", "192.0.2.5"), entry("10.0.0.4", "192.0.2.4")];
        let document = json!({"loadbalancer": {"publicIpAddresses": entries}});
        let server = TestServer::start(move |_| TestResponse::json(status, document.clone())).await;
        let instance = Instance {
            id: ResourceType::VirtualMachine.id("AB", "Shop", "Shop-AB"),
            interfaces: vec![vec![AddressPair {
                private: "10.0.0.4".parse().unwrap(),
                public: basic_public_ip.parse().ok(),
            }]],
            ..Instance::default()
        };
        VmMetadata::from_imds(
            &Imds::new(server.url.clone(), imds_http_client().unwrap()),
            instance,
            &Node::default(),
        )
        .await
    }

    #[tokio::test]
    async fn the_kubelets_address_wins_then_the_published_one_then_the_one_that_asked_imds() {
        let interface = |address| json!({"ipv4": {"ipAddress": [{"privateIpAddress": address}]}});
        let document =
            json!({"network": {"interface": (["10.0.0.4", "10.1.0.4", "127.0.0.1"].map(interface))}});
        let server = TestServer::start(move |_| TestResponse::json(200, document.clone())).await;
        let imds = Imds::new(server.url.clone(), imds_http_client().unwrap());
        for (provided, published, expected) in [
            ("10.1.0.4", "10.0.0.4", "10.1.0.4"),
            ("", "10.1.0.4", "10.1.0.4"),
            ("", "10.9.0.4", "127.0.0.1"),
        ] {
            let node = json!({
                "metadata": {"annotations": {reported_addresses::PROVIDED_IP: provided}},
                "status": {"addresses": [{"type": "InternalIP", "address": published}]},
            });
            let (instance, node) = (imds.instance().await.unwrap(), serde_json::from_value(node).unwrap());
            let metadata = VmMetadata::from_imds(&imds, instance, &node).await;
            assert_eq!(
                metadata.addresses,
                [AddressPair { private: expected.parse().unwrap(), public: None }]
            );
        }
    }

    #[tokio::test]
    async fn only_a_404_says_that_there_is_no_standard_public_ip() {
        for (basic, status, public, is_unknown) in [
            ("", 200, "192.0.2.4", false),
            ("", 404, "", false),
            ("", 429, "", true),
            ("", 503, "", true),
            ("192.0.2.9", 503, "192.0.2.9", false),
        ] {
            let metadata = metadata(basic, status).await;
            assert_eq!(
                (metadata.addresses[0].public, metadata.public_ips_unknown),
                (public.parse().ok(), is_unknown),
                "{status}"
            );
        }
    }

    #[tokio::test]
    async fn the_subscription_and_resource_group_are_lowered_but_not_a_name_that_contains_them() {
        assert_eq!(
            provider_id_of(&metadata("", 404).await.vm),
            "azure:///subscriptions/ab/resourceGroups/shop/providers/Microsoft.Compute/virtualMachines/Shop-AB"
        );
    }
}
