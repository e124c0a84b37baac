//! The condition that a write carries, as `If-Match` or `If-None-Match`.

use azure_core::http::Request;

use super::Resource;

/// What must be true of a resource for a write to go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Precondition {
    Absent,
    /// It still has this ETag. Old API versions give some resources none.
    Unchanged(Option<String>),
}

impl Precondition {
    /// The condition for replacing what was read, or for creating what was not there.
    pub fn of(resource: Option<&Resource>) -> Self {
        resource.map_or(Self::Absent, |resource| Self::Unchanged(resource.etag.clone()))
    }

    pub(super) fn etag(&self) -> Option<&str> {
        match self {
            Self::Absent => None,
            Self::Unchanged(etag) => etag.as_deref(),
        }
    }

    pub(super) fn add_to(&self, request: &mut Request) {
        match self {
            Self::Absent => request.insert_header("if-none-match", "*"),
            Self::Unchanged(Some(etag)) => request.insert_header("if-match", etag.clone()),
            Self::Unchanged(None) => {}
        }
    }
}
