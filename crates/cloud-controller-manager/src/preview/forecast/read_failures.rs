//! Which failed reads make a forecast incomplete, and how they are reported.

use azure_cloud::arm::{ArmError, ErrorKind, ResourceId, ResourceType};

use crate::load_balancer::{intent::Service, snapshot::Query};

pub fn describe(query: &Query, error: &ArmError) -> String {
    // Without the request ID, a repeat of the failure is the same message.
    let error = error.without_request_id();
    match query {
        Query::List(id) | Query::Get(id) => {
            format!("{}: {error}", id.with_scope())
        }
        Query::Zones => format!("the region's zones: {error}"),
        Query::Namespace(name) => format!("Namespace {name}: {error}"),
    }
}

/// Whether the forecast is complete although this read failed.
pub fn is_harmless(query: &Query, error: &ArmError, services: &[&Service]) -> bool {
    is_missing_annotated_resource_group(query, error, services)
        || is_unused_private_link(query, error, services)
}

/// A missing resource group that a Service names concerns that Service, and hides nothing from the others.
fn is_missing_annotated_resource_group(query: &Query, error: &ArmError, services: &[&Service]) -> bool {
    let (Query::List(id) | Query::Get(id)) = query else { return false };
    let names_it = |service: &&Service| {
        let is_it = |name: &str| name.eq_ignore_ascii_case(id.resource_group());
        match id.resource_type() {
            Some(ResourceType::PublicIp) => service
                .ip_record
                .resource_groups()
                .chain(service.lenient.ip_resource_group.as_deref())
                .any(is_it),
            Some(ResourceType::PrivateLinkService) => {
                service.lenient.private_link_resource_group.as_deref().is_some_and(is_it)
            }
            _ => false,
        }
    };
    error.kind == ErrorKind::ScopeNotFound && services.iter().any(names_it)
}

/// A cloud can lack Private Link, and the identity needs no permission for it while no Service asks for it.
fn is_unused_private_link(query: &Query, error: &ArmError, services: &[&Service]) -> bool {
    let is_wanted = services.iter().any(|service| service.lenient.wants_private_link);
    // The whole subscription is searched only where that is allowed.
    let is_needed = is_wanted && !query.id().is_some_and(ResourceId::is_subscription_wide);
    matches!(query, Query::List(id) if id.resource_type() == Some(ResourceType::PrivateLinkService))
        && (error.is_unsupported_type() || (error.status == Some(403) && !is_needed))
}
