//! One Azure resource, parsed according to its type.

use azure_cloud::{
    arm::{ArmError, Resource, ResourceType},
    compute::{PoolMember, Vm},
    network::{LoadBalancer, PrivateLink, PublicIp, SecurityGroup, Subnet},
};

#[derive(Clone, Debug)]
pub enum TypedResource {
    LoadBalancer(Box<LoadBalancer>),
    PublicIp(PublicIp),
    SecurityGroup(SecurityGroup),
    Subnet(Subnet),
    PrivateLink(PrivateLink),
    /// A network interface or a scale set.
    Member(PoolMember),
    /// A VM of a uniform scale set, which is its own pool member.
    Instance(Box<Vm>, PoolMember),
    Vm(Box<Vm>, Resource),
}

impl TypedResource {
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
                Self::Instance(Box::new(Vm::read(&resource)?), PoolMember::read_instance(resource)?)
            }
            Some(Type::VirtualMachine) => Self::Vm(Box::new(Vm::read(&resource)?), resource),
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
            Self::Vm(_, resource) => resource,
        }
    }

    pub fn member(&self) -> Option<&PoolMember> {
        match self {
            Self::Member(member) | Self::Instance(_, member) => Some(member),
            _ => None,
        }
    }

    pub fn vm(&self) -> Option<&Vm> {
        match self {
            Self::Instance(vm, _) | Self::Vm(vm, _) => Some(vm),
            _ => None,
        }
    }
}
