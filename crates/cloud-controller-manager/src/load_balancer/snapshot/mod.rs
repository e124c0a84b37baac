//! What Azure has, as far as it has been read. This is only storage: the engine decides what to read and
//! when, and the planner looks things up. It uses nothing but `azure_cloud`.

mod failed_writes;
mod instance;
mod query;
mod store;
#[cfg(test)]
mod tests;
mod typed_resource;

pub use self::{
    instance::{is_gone_instance, is_instance, is_instance_list},
    query::{Labels, Query, QueryResult, Tick, is_missing},
    store::{LastRead, Snapshot},
    typed_resource::TypedResource,
};
