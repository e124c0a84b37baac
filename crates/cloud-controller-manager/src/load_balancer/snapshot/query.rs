//! What one read asks for, and what it finds.

use std::collections::BTreeMap;

use azure_cloud::arm::{ArmError, ErrorKind, Resource, ResourceId, ResourceType};

/// A point in the order of events. A read has the tick at which it started.
pub type Tick = u64;

pub type Labels = BTreeMap<String, String>;

/// Something that one read fetches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    List(ResourceId),
    Get(ResourceId),
    Zones,
    /// A Namespace's labels. They are polled, because existing clusters' roles allow a get but no watch.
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

/// Whether the resource, or its resource group, does not exist.
pub fn is_missing(error: &ArmError) -> bool {
    matches!(error.kind, ErrorKind::NotFound | ErrorKind::ScopeNotFound)
}
