//! One Azure resource, parsed according to its type.

use azure_cloud::{
    arm::{ArmError, Resource, ResourceType},
    compute::{Machine, PoolMember},
    network::{LoadBalancer, PrivateLink, PublicIp, SecurityGroup, Subnet},
};

#[derive(Clone, Debug)]
pub enum Item {
    LoadBalancer(Box<LoadBalancer>),
    PublicIp(PublicIp),
    SecurityGroup(SecurityGroup),
    Subnet(Subnet),
    PrivateLink(PrivateLink),
    /// A network interface or a scale set.
    Member(PoolMember),
    /// A VM of a uniform scale set, which is its own pool member.
    Instance(Box<Machine>, PoolMember),
    Machine(Box<Machine>, Resource),
}

impl Item {
    pub(super) fn read(resource: Resource) -> Result<Self, ArmError> {
        use ResourceType as Type;
        Ok(match resource.id.resource_type() {
            Some(Type::LoadBalancer) => Self::LoadBalancer(Box::new(LoadBalancer::read(resource))),
            Some(Type::PublicIp) => Self::PublicIp(PublicIp::read(resource)),
            Some(Type::SecurityGroup) => Self::SecurityGroup(SecurityGroup::read(resource)),
            Some(Type::VirtualNetwork) => Self::Subnet(Subnet::read(resource)),
            Some(Type::PrivateLinkService) => Self::PrivateLink(PrivateLink::read(resource)),
            Some(Type::NetworkInterface) => Self::Member(PoolMember::read_interface(resource)),
            Some(Type::ScaleSet) if resource.id.is_top_level() => {
                Self::Member(PoolMember::read_scale_set(resource)?)
            }
            Some(Type::ScaleSet) => {
                Self::Instance(Box::new(Machine::read(&resource)?), PoolMember::read_instance(resource)?)
            }
            Some(Type::VirtualMachine) => Self::Machine(Box::new(Machine::read(&resource)?), resource),
            _ => return Err(ArmError::malformed(format!("{} is not what was asked for", resource.id))),
        })
    }

    pub fn resource(&self) -> &Resource {
        match self {
            Self::LoadBalancer(load_balancer) => &load_balancer.resource,
            Self::PublicIp(ip) => &ip.resource,
            Self::SecurityGroup(nsg) => &nsg.resource,
            Self::Subnet(subnet) => &subnet.resource,
            Self::PrivateLink(private_link) => &private_link.resource,
            Self::Member(member) | Self::Instance(_, member) => &member.resource,
            Self::Machine(_, resource) => resource,
        }
    }

    pub fn member(&self) -> Option<&PoolMember> {
        match self {
            Self::Member(member) | Self::Instance(_, member) => Some(member),
            _ => None,
        }
    }

    pub fn machine(&self) -> Option<&Machine> {
        match self {
            Self::Instance(machine, _) | Self::Machine(machine, _) => Some(machine),
            _ => None,
        }
    }
}
