//! What Azure holds, as far as it has been read.

use std::collections::{BTreeMap, HashMap};

use azure_cloud::{
    arm::{ArmError, ErrorKind, Resource, ResourceId, ResourceType},
    compute::{Machine, PoolMember},
    network::{LoadBalancer, PrivateLink, PublicIp, SecurityGroup, Subnet},
};

/// A point in the order of events. A read has the tick at which it started.
pub type Tick = u64;

pub type Labels = BTreeMap<String, String>;

/// Something that one read fetches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    List(ResourceId),
    One(ResourceId),
    Zones,
    /// Read like the rest, because the roles that clusters have for it allow a get but no watch.
    Namespace(String),
}

/// What a read found.
#[derive(Clone, Debug)]
pub enum Found {
    /// Empty when the one resource that was asked for does not exist.
    Resources(Vec<Resource>),
    Zones(Vec<String>),
    Labels(Labels),
}

#[derive(Clone, Debug)]
pub struct Reading {
    pub tick: Tick,
    /// Set when the source is missing, or has never been read successfully.
    pub error: Option<ArmError>,
}

#[derive(Clone, Debug)]
pub enum Item {
    Balancer(Box<LoadBalancer>),
    PublicIp(PublicIp),
    SecurityGroup(SecurityGroup),
    Subnet(Subnet),
    PrivateLink(PrivateLink),
    /// An interface or a scale set.
    Member(PoolMember),
    Instance(Box<Machine>, PoolMember),
    Machine(Box<Machine>, Resource),
}

impl Item {
    fn read(resource: Resource) -> Result<Self, ArmError> {
        use ResourceType as Type;
        Ok(match resource.id.resource_type() {
            Some(Type::LoadBalancer) => Self::Balancer(Box::new(LoadBalancer::read(resource))),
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
            Self::Balancer(balancer) => &balancer.resource,
            Self::PublicIp(ip) => &ip.resource,
            Self::SecurityGroup(group) => &group.resource,
            Self::Subnet(subnet) => &subnet.resource,
            Self::PrivateLink(link) => &link.resource,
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

pub fn is_missing(error: &ArmError) -> bool {
    matches!(error.kind, ErrorKind::NotFound | ErrorKind::ScopeNotFound)
}

#[derive(Default)]
pub struct Snapshot {
    readings: BTreeMap<Source, Reading>,
    /// By collection, then by id.
    items: HashMap<ResourceId, BTreeMap<ResourceId, Item>>,
    /// When a resource was last read by itself, found or not. A list that began earlier is older news.
    read_alone: HashMap<ResourceId, Tick>,
    pub zones: Vec<String>,
    pub namespaces: HashMap<Source, Labels>,
}

impl Snapshot {
    pub fn reading(&self, source: &Source) -> Option<&Reading> {
        self.readings.get(source)
    }

    pub fn item(&self, id: &ResourceId) -> Option<&Item> {
        self.items.get(&id.collection())?.get(id)
    }

    pub fn items(&self, collection: &ResourceId) -> impl Iterator<Item = &Item> + use<'_> {
        self.items.get(collection).into_iter().flat_map(BTreeMap::values)
    }

    /// When what is known of a resource was read.
    pub fn tick_of(&self, id: &ResourceId) -> Tick {
        let listed = self.reading(&Source::List(id.collection())).map(|reading| reading.tick);
        listed.max(self.read_alone.get(id).copied()).unwrap_or_default()
    }

    /// Takes in a read. Resources that are `being_written` keep their state from before the write.
    pub fn record(
        &mut self,
        source: &Source,
        tick: Tick,
        outcome: Result<Found, ArmError>,
        being_written: impl Fn(&ResourceId) -> bool,
    ) -> Result<(), ArmError> {
        let (resources, error) = match outcome {
            Ok(Found::Resources(resources)) => (resources, None),
            Ok(Found::Zones(zones)) => {
                self.zones = zones;
                (Vec::new(), None)
            }
            Ok(Found::Labels(labels)) => {
                self.namespaces.insert(source.clone(), labels);
                (Vec::new(), None)
            }
            Err(error) if is_missing(&error) => (Vec::new(), Some(error)),
            Err(error) => return Err(self.fail(source, error)),
        };
        let items = resources.into_iter().map(|resource| Ok((resource.id.clone(), Item::read(resource)?)));
        let mut items: BTreeMap<_, _> =
            items.collect::<Result<_, _>>().map_err(|error| self.fail(source, error))?;
        match source {
            Source::One(id) if !being_written(id) => {
                self.set(id, tick, items.pop_first().map(|(_, item)| item))
            }
            Source::List(collection) => {
                self.read_alone.retain(|id, alone| *alone > tick || id.collection() != *collection);
                let is_newer = |id: &ResourceId| being_written(id) || self.read_alone.contains_key(id);
                items.retain(|id, _| !is_newer(id));
                items.extend(
                    self.items.remove(collection).into_iter().flatten().filter(|(id, _)| is_newer(id)),
                );
                self.items.insert(collection.clone(), items);
            }
            _ => {}
        }
        self.readings.insert(source.clone(), Reading { tick, error });
        Ok(())
    }

    /// Takes in the read that follows a write.
    pub fn record_one(
        &mut self,
        id: &ResourceId,
        tick: Tick,
        resource: Option<Resource>,
    ) -> Result<(), ArmError> {
        self.set(id, tick, resource.map(Item::read).transpose()?);
        Ok(())
    }

    fn set(&mut self, id: &ResourceId, tick: Tick, item: Option<Item>) {
        if tick > self.tick_of(id) {
            self.read_alone.insert(id.clone(), tick);
            let collection = self.items.entry(id.collection()).or_default();
            match item {
                Some(item) => collection.insert(id.clone(), item),
                None => collection.remove(id),
            };
        }
    }

    /// A failed refresh leaves the last good read in force: ETags guard every write that is based on it.
    fn fail(&mut self, source: &Source, error: ArmError) -> ArmError {
        if self.reading(source).is_none_or(|reading| reading.error.is_some()) {
            self.readings.insert(source.clone(), Reading { tick: 0, error: Some(error.clone()) });
        }
        error
    }

    /// Drops a source that is no longer refreshed, so that nothing acts on it once it has aged.
    pub fn forget(&mut self, source: &Source) {
        self.readings.remove(source);
        self.namespaces.remove(source);
        match source {
            Source::List(collection) => {
                self.items.remove(collection);
                self.read_alone.retain(|id, _| id.collection() != *collection);
            }
            Source::One(id) if self.reading(&Source::List(id.collection())).is_none() => {
                self.items.get_mut(&id.collection()).and_then(|items| items.remove(id));
                self.read_alone.remove(id);
            }
            _ => {}
        }
    }
}
