//! The planner's window on the snapshot. It notes what is looked at, and that is what gets read.

use std::{cell::RefCell, collections::BTreeMap, net::IpAddr};

use azure_cloud::{
    arm::{ArmError, ErrorKind, ResourceId, ResourceType},
    compute::Machine,
    config::{CloudConfig, Sku},
    network::{Frontend, LoadBalancer, PrivateLink, PublicIp, SecurityGroup, Subnet},
};

use super::{Blocker, machine_names::MachineNames};
use crate::load_balancer::snapshot::{Item, Labels, Query, Snapshot, Tick, is_missing};

/// How badly a plan wants a source.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReadRequest {
    /// A read from before this tick is too old.
    pub since: Tick,
    /// Something is expected to change in it, so the usual refresh is too slow.
    pub soon: bool,
}

pub type ReadRequests = BTreeMap<Query, ReadRequest>;

/// Why a source cannot be relied on.
#[derive(Clone, Debug)]
pub enum Unread<'a> {
    Pending,
    Failed(Query, &'a ArmError),
}

impl Unread<'_> {
    /// Azure says that there is no such thing.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Failed(_, error) if is_missing(error))
    }

    pub fn is_throttled(&self) -> bool {
        matches!(self, Self::Failed(_, error) if error.kind == ErrorKind::Throttled)
    }

    /// Missing, forbidden or misspelt, so that nothing of ours can have been put there.
    pub fn is_out_of_reach(&self) -> bool {
        self.is_missing()
            || matches!(self, Self::Failed(_, error) if error.status == Some(403) || error.kind == ErrorKind::Refused)
    }
}

impl From<Unread<'_>> for Blocker {
    fn from(unread: Unread<'_>) -> Self {
        match unread {
            Unread::Pending => Self::waiting("a read from Azure"),
            Unread::Failed(Query::Zones, error) => {
                Self::failed(format!("cannot read the region's zones: {error}"))
            }
            Unread::Failed(Query::Namespace(name), error) => Self::failed(format!(
                "cannot read Namespace {name}, which a serviceNamespaceSelector needs: {error}"
            )),
            Unread::Failed(Query::List(id) | Query::Get(id), error) => {
                let error = error.without_request_id();
                Self::failed(format!(
                    "cannot read {} in resource group {}: {error}",
                    id.short(),
                    id.resource_group()
                ))
            }
        }
    }
}

struct UsualIds {
    balancers: ResourceId,
    ips: ResourceId,
    links: ResourceId,
}

pub struct Azure<'a> {
    config: &'a CloudConfig,
    pub snapshot: &'a Snapshot,
    read_requests: RefCell<ReadRequests>,
    /// Ids that are asked for once or more for each Service.
    usual: UsualIds,
    machine_names: MachineNames,
}

impl<'a> Azure<'a> {
    pub fn new(config: &'a CloudConfig, snapshot: &'a Snapshot) -> Self {
        let network = &config.network_subscription_id;
        let usual = UsualIds {
            balancers: ResourceType::LoadBalancer.in_group(network, &config.load_balancer.resource_group),
            ips: ResourceType::PublicIp.in_group(network, &config.resource_group),
            links: ResourceType::PrivateLinkService
                .in_group(&config.subscription_id, &config.private_link_service_resource_group),
        };
        Self {
            config,
            snapshot,
            read_requests: RefCell::default(),
            usual,
            machine_names: MachineNames::default(),
        }
    }

    pub fn into_demands(self) -> ReadRequests {
        self.read_requests.into_inner()
    }

    /// Succeeds if the source has been read after `since`.
    pub fn require(&self, query: Query, since: Tick) -> Result<(), Unread<'a>> {
        let mut read_requests = self.read_requests.borrow_mut();
        let demand = read_requests.entry(query.clone()).or_default();
        demand.since = demand.since.max(since);
        let last_read = self.snapshot.last_read(&query).ok_or(Unread::Pending)?;
        match &last_read.error {
            Some(error) if !is_missing(error) || last_read.tick > since => Err(Unread::Failed(query, error)),
            _ if last_read.tick > since => Ok(()),
            _ => Err(Unread::Pending),
        }
    }

    /// Asks for a source to be read again before long.
    pub fn recheck(&self, query: Query) {
        self.read_requests.borrow_mut().entry(query).or_default().soon = true;
    }

    /// The obstacle for something that a Service names and that the source lacks. It may be newer than the read.
    pub fn lacks(&self, query: Query, since: Tick, message: String) -> Blocker {
        self.recheck(query.clone());
        self.require(query, since).map_or_else(Blocker::from, |()| Blocker::failed(message))
    }

    pub fn list(
        &self,
        collection: &ResourceId,
    ) -> Result<impl Iterator<Item = &'a Item> + use<'a>, Unread<'a>> {
        self.require(Query::List(collection.clone()), 0)?;
        Ok(self.snapshot.items(collection))
    }

    /// A resource from the list that it would be in.
    pub fn listed(&self, id: &ResourceId) -> Result<Option<&'a Item>, Unread<'a>> {
        self.require(Query::List(id.collection()), 0)?;
        Ok(self.snapshot.item(id))
    }

    /// The machines of a list that a Node of this name could run on.
    pub fn machines_named(&self, list: &ResourceId, node: &str) -> Vec<&'a Machine> {
        self.machine_names.candidates(self.snapshot, list, node)
    }

    fn network_list(&self, resource_type: ResourceType, group: &str) -> ResourceId {
        resource_type.in_group(&self.config.network_subscription_id, group)
    }

    pub fn balancer_list(&self) -> ResourceId {
        self.usual.balancers.clone()
    }

    pub fn balancers(&self) -> Result<Vec<&'a LoadBalancer>, Unread<'a>> {
        let items = self.list(&self.balancer_list())?;
        Ok(items
            .filter_map(|item| if let Item::LoadBalancer(balancer) = item { Some(&**balancer) } else { None })
            .collect())
    }

    pub fn ip_list(&self, group: Option<&str>) -> ResourceId {
        group.map_or_else(|| self.usual.ips.clone(), |group| self.network_list(ResourceType::PublicIp, group))
    }

    pub fn public_ips(
        &self,
        list: &ResourceId,
    ) -> Result<impl Iterator<Item = &'a PublicIp> + use<'a>, Unread<'a>> {
        Ok(self.list(list)?.filter_map(|item| if let Item::PublicIp(ip) = item { Some(ip) } else { None }))
    }

    pub fn public_ip(&self, id: &ResourceId) -> Result<Option<&'a PublicIp>, Unread<'a>> {
        Ok(if let Some(Item::PublicIp(ip)) = self.listed(id)? { Some(ip) } else { None })
    }

    pub fn address_of(&self, frontend: &Frontend) -> Result<Option<IpAddr>, Unread<'a>> {
        match frontend.public_ip() {
            Some(id) => Ok(self.public_ip(id)?.and_then(|ip| ip.address)),
            None => Ok(frontend.private_address()),
        }
    }

    pub fn security_group_id(&self) -> ResourceId {
        let CloudConfig { security_group_resource_group: group, security_group_name: name, .. } = self.config;
        self.network_list(ResourceType::SecurityGroup, group).join(name)
    }

    /// `None` when it is not configured or does not exist.
    pub fn security_group(&self) -> Result<Option<&'a SecurityGroup>, Unread<'a>> {
        if self.config.security_group_name.is_empty() {
            return Ok(None);
        }
        let id = self.security_group_id();
        match (self.require(Query::Get(id.clone()), 0), self.snapshot.item(&id)) {
            (Err(unread), _) if !unread.is_missing() => Err(unread),
            (_, Some(Item::SecurityGroup(group))) => Ok(Some(group)),
            _ => Ok(None),
        }
    }

    pub fn virtual_network(&self) -> ResourceId {
        self.network_list(ResourceType::VirtualNetwork, &self.config.vnet_resource_group)
            .join(&self.config.vnet_name)
    }

    pub fn subnet(&self, name: &str, since: Tick) -> Result<&'a Subnet, Blocker> {
        if name.is_empty() || self.config.vnet_name.is_empty() {
            return Err(Blocker::failed("the cloud config must set vnetName and subnetName"));
        }
        let id = self.virtual_network().child("subnets", name);
        match (self.require(Query::Get(id.clone()), 0), self.snapshot.item(&id)) {
            (Ok(()), Some(Item::Subnet(subnet))) => Ok(subnet),
            _ => {
                let message = format!("virtual network {} has no subnet {name:?}", self.config.vnet_name);
                Err(self.lacks(Query::Get(id), since, message))
            }
        }
    }

    /// The zones for a new address.
    pub fn zones(&self) -> Result<Vec<String>, Unread<'a>> {
        let balancer = &self.config.load_balancer;
        if balancer.sku == Sku::Basic || balancer.extended_location.is_some() || self.config.azure_stack {
            return Ok(Vec::new());
        }
        self.require(Query::Zones, 0).map(|()| self.snapshot.zones.clone())
    }

    pub fn namespace_labels(&self, name: &str, since: Tick) -> Result<&'a Labels, Unread<'a>> {
        let query = Query::Namespace(name.into());
        self.require(query.clone(), since)?;
        self.snapshot.namespaces.get(&query).ok_or(Unread::Pending)
    }

    pub fn link_list(&self, group: Option<&str>) -> ResourceId {
        let in_group = |group| ResourceType::PrivateLinkService.in_group(&self.config.subscription_id, group);
        group.map_or_else(|| self.usual.links.clone(), in_group)
    }

    pub fn private_links(
        &self,
        list: &ResourceId,
    ) -> Result<impl Iterator<Item = &'a PrivateLink> + use<'a>, Unread<'a>> {
        Ok(self
            .list(list)?
            .filter_map(|item| if let Item::PrivateLink(link) = item { Some(link) } else { None }))
    }
}
