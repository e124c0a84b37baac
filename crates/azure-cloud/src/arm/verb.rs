//! The kinds of request, as quotas and metrics tell them apart.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Verb {
    Get,
    List,
    /// A read of a long-running operation.
    Poll,
    Put,
    Delete,
    Post,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Poll => "poll",
            Self::Put => "create_or_update",
            Self::Delete => "delete",
            Self::Post => "post",
        }
    }

    pub fn is_write(self) -> bool {
        matches!(self, Self::Put | Self::Delete | Self::Post)
    }
}
