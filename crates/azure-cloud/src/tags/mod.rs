//! Resource tags: the tags on a resource, the config's policy for them, and the history of what Azure did
//! with those that we wrote. Nothing here makes a call.

mod history;
mod policy;
mod set;

pub use history::TagHistory;
pub use policy::TagPolicy;
pub use set::Tags;
