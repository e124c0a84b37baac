//! What Azure holds, as far as it has been read.

mod item;

use std::collections::{BTreeMap, HashMap};

use azure_cloud::{
    arm::{ArmError, ErrorKind, Precondition, ProvisioningState, Resource, ResourceId, ResourceType, Undo},
    network::without_back_references,
};
use serde_json::Value;

pub use item::Item;

/// A point in the order of events. A read has the tick at which it started.
pub type Tick = u64;

pub type Labels = BTreeMap<String, String>;

/// Something that one read fetches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    List(ResourceId),
    Get(ResourceId),
    Zones,
    /// Read like the rest, because the roles that clusters have for it allow a get but no watch.
    Namespace(String),
}

impl Query {
    /// The Azure resource or collection that it reads.
    pub fn id(&self) -> Option<&ResourceId> {
        match self {
            Self::List(id) | Self::Get(id) => Some(id),
            Self::Zones | Self::Namespace(_) => None,
        }
    }

    /// Whether it is read seldom: VMs and interfaces are many and their quotas small, and zones hardly change.
    pub fn is_slow(&self) -> bool {
        use ResourceType::{NetworkInterface, ScaleSet, VirtualMachine};
        match self {
            Self::List(id) => {
                matches!(id.resource_type(), Some(NetworkInterface | ScaleSet | VirtualMachine))
            }
            Self::Zones => true,
            Self::Get(_) | Self::Namespace(_) => false,
        }
    }
}

/// What a read found.
#[derive(Clone, Debug)]
pub enum QueryResult {
    /// Empty when the one resource that was asked for does not exist.
    Resources(Vec<Resource>),
    Zones(Vec<String>),
    Labels(Labels),
}

#[derive(Clone, Debug)]
pub struct LastRead {
    pub tick: Tick,
    /// Set when the source is missing, or has never been read successfully.
    pub error: Option<ArmError>,
}

pub fn is_missing(error: &ArmError) -> bool {
    matches!(error.kind, ErrorKind::NotFound | ErrorKind::ScopeNotFound)
}

/// Whether it names one VM of a uniform scale set.
pub fn is_instance(id: &ResourceId) -> bool {
    id.resource_type() == Some(ResourceType::ScaleSet) && id.segments().count() == 10
}

/// An instance that is gone can answer 400. Nothing is deleted on this word: it only stays out of pools.
pub fn is_gone_instance(id: &ResourceId, error: &ArmError) -> bool {
    is_instance(id) && error.may_be_gone_instance()
}

pub fn is_instance_list(id: &ResourceId) -> bool {
    id.resource_type() == Some(ResourceType::ScaleSet) && id.segments().count() == 9
}

#[derive(Default)]
pub struct Snapshot {
    last_reads: BTreeMap<Query, LastRead>,
    /// By collection, then by id.
    items: HashMap<ResourceId, BTreeMap<ResourceId, Item>>,
    /// When a resource was last read by itself, found or not. A list that began earlier is older news.
    read_alone: HashMap<ResourceId, Tick>,
    /// Resources that a list left out, and its tick. Pages shift while a list is read, so a GET decides.
    unlisted: HashMap<ResourceId, Tick>,
    /// What our failed writes changed, until the resource is seen healthy after this tick.
    failures: HashMap<ResourceId, (Tick, Undo)>,
    pub zones: Vec<String>,
    pub namespaces: HashMap<Query, Labels>,
}

impl Snapshot {
    pub fn last_read(&self, query: &Query) -> Option<&LastRead> {
        self.last_reads.get(query)
    }

    pub fn item(&self, id: &ResourceId) -> Option<&Item> {
        self.items.get(&id.collection())?.get(id)
    }

    pub fn items(&self, collection: &ResourceId) -> impl Iterator<Item = &Item> + use<'_> {
        self.items.get(collection).into_iter().flat_map(BTreeMap::values)
    }

    /// Whether it has this resource, or any in this collection.
    pub fn has_any(&self, id: &ResourceId) -> bool {
        self.item(id).is_some() || self.items(id).next().is_some()
    }

    /// Whether Azure was still running an operation on the resource when it was last read.
    pub fn is_busy(&self, id: &ResourceId) -> bool {
        self.item(id).is_some_and(|found| found.resource().state.is_busy())
    }

    /// The precondition that a write of the resource would carry now.
    pub fn version_of(&self, id: &ResourceId) -> Precondition {
        Precondition::of(self.item(id).map(Item::resource))
    }

    /// When what is known of a resource was read.
    pub fn tick_of(&self, id: &ResourceId) -> Tick {
        let listed = self.last_read(&Query::List(id.collection())).map(|last_read| last_read.tick);
        listed.max(self.read_alone.get(id).copied()).unwrap_or_default()
    }

    /// Takes in a read. Resources that it must `ignore`, such as those being written, stay as they are.
    pub fn record(
        &mut self,
        query: &Query,
        tick: Tick,
        outcome: Result<QueryResult, ArmError>,
        ignore: impl Fn(&ResourceId) -> bool,
    ) -> Result<(), ArmError> {
        let (resources, error) = match outcome {
            Ok(QueryResult::Resources(resources)) => (resources, None),
            Ok(QueryResult::Zones(zones)) => {
                self.zones = zones;
                (Vec::new(), None)
            }
            Ok(QueryResult::Labels(labels)) => {
                self.namespaces.insert(query.clone(), labels);
                (Vec::new(), None)
            }
            Err(error) if is_missing(&error) => (Vec::new(), Some(error)),
            Err(error) => return Err(self.fail(query, error)),
        };
        let items: Vec<_> = resources
            .into_iter()
            .map(|resource| Ok((resource.id.clone(), self.item_of(resource, tick)?)))
            .collect();
        let mut items: BTreeMap<_, _> =
            items.into_iter().collect::<Result<_, _>>().map_err(|error| self.fail(query, error))?;
        match query {
            Query::Get(id) if !ignore(id) => self.set(id, tick, items.pop_first().map(|(_, item)| item)),
            Query::List(collection) => {
                self.read_alone.retain(|id, alone| *alone > tick || id.collection() != *collection);
                let is_newer = |id: &ResourceId| ignore(id) || self.read_alone.contains_key(id);
                items.retain(|id, _| !is_newer(id));
                self.unlisted.retain(|id, _| id.collection() != *collection);
                let holds_addresses = matches!(
                    collection.resource_type(),
                    Some(
                        ResourceType::LoadBalancer
                            | ResourceType::PublicIp
                            | ResourceType::PrivateLinkService
                    )
                );
                for (id, item) in self.items.remove(collection).into_iter().flatten() {
                    let is_unlisted =
                        holds_addresses && error.is_none() && !items.contains_key(&id) && !is_newer(&id);
                    self.unlisted.extend(is_unlisted.then(|| (id.clone(), tick)));
                    if is_unlisted || is_newer(&id) {
                        items.insert(id, item);
                    }
                }
                self.items.insert(collection.clone(), items);
            }
            _ => {}
        }
        self.last_reads.insert(query.clone(), LastRead { tick, error });
        Ok(())
    }

    pub fn unlisted(&self) -> impl Iterator<Item = (ResourceId, Tick)> {
        self.unlisted.iter().map(|(id, tick)| (id.clone(), *tick))
    }

    /// While a write of ours leaves a resource `Failed`, it is shown as it was before, so that the next
    /// write starts from its last good state.
    pub fn note_failure(&mut self, id: &ResourceId, tick: Tick, sent: &Value) {
        let Some(before) = self.item(id).map(|item| item.resource().clone()) else { return };
        if before.state == ProvisioningState::Succeeded || self.was_left_failed(id) {
            let (since, undo) = self.failures.entry(id.clone()).or_default();
            *since = tick;
            // A scale set's writes are partial, and a repeat of one heals it.
            match id.resource_type() {
                Some(ResourceType::ScaleSet) => {}
                // What every write leaves out is not this one's change.
                Some(ResourceType::LoadBalancer) => {
                    let trimmed = Resource::from_json(&without_back_references(before.body()));
                    undo.note(&trimmed.unwrap_or(before), sent)
                }
                _ => undo.note(&before, sent),
            }
        }
    }

    pub fn was_left_failed(&self, id: &ResourceId) -> bool {
        self.failures.contains_key(id)
    }

    fn item_of(&mut self, resource: Resource, tick: Tick) -> Result<Item, ArmError> {
        match self.failures.get(&resource.id) {
            Some((_, undo)) if resource.state != ProvisioningState::Succeeded => {
                return Item::read(undo.apply(&resource));
            }
            Some((since, _)) if tick >= *since => _ = self.failures.remove(&resource.id),
            _ => {}
        }
        Item::read(resource)
    }

    /// Takes in the read that follows a write.
    pub fn record_one(
        &mut self,
        id: &ResourceId,
        tick: Tick,
        resource: Option<Resource>,
    ) -> Result<(), ArmError> {
        let item = resource.map(|resource| self.item_of(resource, tick)).transpose()?;
        self.set(id, tick, item);
        Ok(())
    }

    fn set(&mut self, id: &ResourceId, tick: Tick, item: Option<Item>) {
        if tick > self.tick_of(id) {
            self.read_alone.insert(id.clone(), tick);
            self.unlisted.remove(id);
            let collection = self.items.entry(id.collection()).or_default();
            match item {
                Some(item) => collection.insert(id.clone(), item),
                None => {
                    self.failures.remove(id);
                    collection.remove(id)
                }
            };
        }
    }

    /// A failed refresh leaves the last good read in force: ETags guard every write that is based on it.
    fn fail(&mut self, query: &Query, error: ArmError) -> ArmError {
        if self.last_read(query).is_none_or(|last_read| last_read.error.is_some()) {
            self.last_reads.insert(query.clone(), LastRead { tick: 0, error: Some(error.clone()) });
        }
        error
    }

    /// Drops a source that is no longer refreshed, so that nothing acts on it once it has aged.
    pub fn forget(&mut self, query: &Query) {
        self.last_reads.remove(query);
        self.namespaces.remove(query);
        match query {
            Query::List(collection) => {
                self.items.remove(collection);
                self.unlisted.retain(|id, _| id.collection() != *collection);
                self.failures.retain(|id, _| id.collection() != *collection);
                self.read_alone.retain(|id, _| id.collection() != *collection);
            }
            Query::Get(id) if self.last_read(&Query::List(id.collection())).is_none() => {
                self.items.get_mut(&id.collection()).and_then(|items| items.remove(id));
                self.read_alone.remove(id);
            }
            _ => {}
        }
    }
}
