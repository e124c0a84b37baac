//! What Azure says about the VM behind a Node, from either of its two sources.

use std::net::IpAddr;

use super::NodeError;
use crate::{
    arm::{ResourceId, ResourceType},
    compute::{Machine, Machines},
    imds::{AddressPair, Imds, Instance},
};

/// Text is empty where Azure has no value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub vm: ResourceId,
    pub size: String,
    pub location: String,
    pub zone: String,
    pub fault_domain: String,
    pub sub_fault_domain: String,
    pub interconnect_group: String,
    pub source: Source,
    pub addresses: Vec<AddressPair>,
    /// The public IPs could not be read, so their absence means nothing.
    pub public_unknown: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Source {
    #[default]
    Imds,
    /// Only the primary IP configuration is published, but the interface may have more.
    Arm { on_interface: Vec<IpAddr> },
}

impl Facts {
    pub async fn from_imds(imds: &Imds, instance: Instance) -> Self {
        let (mut addresses, mut public_unknown) = (instance.addresses, false);
        if addresses.iter().all(|pair| pair.public.is_none()) {
            match imds.standard_public_ips().await {
                Ok(known) => addresses.iter_mut().for_each(|pair| {
                    pair.public =
                        known.iter().find(|(private, _)| *private == pair.private).map(|(_, public)| *public);
                }),
                Err(error) => {
                    tracing::warn!(%error, "cannot read the VM's public IPs; keeping those that the Node has");
                    public_unknown = true;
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
            source: Source::Imds,
            addresses,
            public_unknown,
        }
    }

    pub async fn from_arm(machines: &Machines, machine: Machine) -> Result<Self, NodeError> {
        let interface = machines.primary_interface(&machine).await?;
        let private = interface.primary_address.ok_or(NodeError::Missing("private address"))?;
        let public = match &interface.public_ip {
            Some(public_ip) => machines.public_address(public_ip).await?,
            None => None,
        };
        // A scale set's VM always has a fault domain in the end, so it is waited for.
        let in_scale_set =
            machine.vm_set.is_some_and(|set| set.resource_type() == Some(ResourceType::ScaleSet));
        let fault_domain = machine.fault_domain.or((!in_scale_set).then_some(0));
        Ok(Self {
            vm: machine.id,
            size: machine.size,
            location: machine.location,
            zone: machine.zone.unwrap_or_default(),
            fault_domain: fault_domain.map(|number| number.to_string()).unwrap_or_default(),
            source: Source::Arm { on_interface: interface.addresses },
            addresses: vec![AddressPair { private, public }],
            ..Self::default()
        })
    }
}
