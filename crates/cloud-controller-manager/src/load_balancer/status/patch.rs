//! The patch of a Service's finalizer or addresses.

use serde_json::{Value, json};

use crate::load_balancer::{
    intent::{FINALIZER, Goal, Service},
    plan::{State, is_published},
};

/// The patch that a Service needs. It applies only to the version that was planned for.
pub fn patch_for(service: &Service, state: &State) -> Option<Value> {
    let mut patch = match (&service.goal, state) {
        _ if service.is_gone_or_foreign() => return None,
        (Goal::Serve(_) | Goal::Invalid(_), _) if !service.has_finalizer => {
            json!({"metadata": {"finalizers": [FINALIZER]}})
        }
        (_, State::Ready(addresses)) if !is_published(addresses, &service.published) => {
            let ingress: Vec<_> = addresses.iter().map(|address| json!({"ip": address})).collect();
            json!({"status": {"loadBalancer": {"ingress": ingress}}})
        }
        (_, State::Removed) if service.has_finalizer || !service.published.is_empty() => json!({
            "metadata": {"$deleteFromPrimitiveList/finalizers": [FINALIZER]},
            "status": {"loadBalancer": {"ingress": null}},
        }),
        _ => return None,
    };
    patch["metadata"]["resourceVersion"] = service.version.clone().into();
    Some(patch)
}
