//! The route table's tags, which give way to Azure Policy and never hold up a route.

use std::time::Instant;

use azure_cloud::{
    arm::ArmError,
    config::CloudConfig,
    network::RouteTableEdit,
    tags::{TagHistory, Tags},
};

/// The tags that the table should have, if they differ. A table in another resource group is not ours to tag.
pub fn wanted_tags(config: &CloudConfig, current: &Tags) -> Option<Tags> {
    let is_ours = config.route_table_resource_group.eq_ignore_ascii_case(&config.resource_group);
    config.tags.for_shared(current).filter(|_| is_ours)
}

#[derive(Default)]
pub struct TableTags(TagHistory);

impl TableTags {
    /// The tags for the next write, if it is to change them.
    pub fn next(&mut self, config: &CloudConfig, current: &Tags, now: Instant) -> Option<Tags> {
        self.0.expire(now);
        let keys = self.0.observe(current);
        if !keys.is_empty() {
            let table = &config.route_table_name;
            tracing::info!(table, ?keys, "Azure changed these tags of the route table; leaving them");
        }
        self.0.to_write(current, &wanted_tags(config, current)?)
    }

    pub fn written(&mut self, before: &Tags, edit: &RouteTableEdit) {
        self.0.succeeded(before, edit.tags.as_ref().unwrap_or(before));
    }

    /// Whether the tags caused the failure. If so, the next writes leave them out.
    pub fn caused_failure(&mut self, edit: &RouteTableEdit, error: &ArmError, now: Instant) -> bool {
        edit.tags.as_ref().is_some_and(|sent| self.0.failed(sent, error, edit.routes.is_empty(), now))
    }
}
