//! Validates one Service document as the API server would.

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Service;
use serde_json::Value;

/// Refuses the mistakes that the API server would, and that would otherwise be planned as something else.
pub(super) fn parse_service(mut document: Value) -> anyhow::Result<Service> {
    resolve_nulls(&mut document);
    let mut annotations = document["metadata"]["annotations"].as_object().into_iter().flatten();
    if let Some((key, value)) = annotations.find(|(_, value)| value.is_boolean() || value.is_number()) {
        bail!("annotation {key} is {value}: expected text, so put it in quotes");
    }
    ensure!(document["apiVersion"] == "v1", "apiVersion: expected v1");
    let service: Service = serde_path_to_error::deserialize(document)?;
    for (field, name) in [("name", &service.metadata.name), ("namespace", &service.metadata.namespace)] {
        let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        ensure!(
            name.as_ref().is_none_or(|name| name.len() <= 63 && name.bytes().all(is_allowed)),
            "metadata.{field}: expected up to 63 lower-case letters, digits and hyphens"
        );
    }
    let spec = service.spec.as_ref().context("it has no spec")?;
    let expect_one_of = |field: &str, value: Option<&String>, choices: &[&str]| match value {
        Some(value) if !value.is_empty() && !choices.contains(&value.as_str()) => {
            bail!("spec.{field} is {value:?}: expected {}", choices.join(" or "))
        }
        _ => Ok(()),
    };
    expect_one_of("type", spec.type_.as_ref(), &["LoadBalancer", "NodePort", "ClusterIP", "ExternalName"])?;
    expect_one_of("externalTrafficPolicy", spec.external_traffic_policy.as_ref(), &["Cluster", "Local"])?;
    expect_one_of("sessionAffinity", spec.session_affinity.as_ref(), &["None", "ClientIP"])?;
    expect_one_of(
        "ipFamilyPolicy",
        spec.ip_family_policy.as_ref(),
        &["SingleStack", "PreferDualStack", "RequireDualStack"],
    )?;
    for family in spec.ip_families.iter().flatten() {
        expect_one_of("ipFamilies", Some(family), &["IPv4", "IPv6"])?;
    }
    let mut taken = HashSet::new();
    for port in spec.ports.iter().flatten() {
        expect_one_of("ports.protocol", port.protocol.as_ref(), &["TCP", "UDP", "SCTP"])?;
        ensure!((1..=65535).contains(&port.port), "spec.ports.port is {}: expected 1 to 65535", port.port);
        let protocol = port.protocol.as_deref().filter(|protocol| !protocol.is_empty()).unwrap_or("TCP");
        ensure!(taken.insert((port.port, protocol)), "spec.ports has {}/{protocol} twice", port.port);
    }
    Ok(service)
}

/// As `kubectl apply` does: a null annotation is stored as an empty one, and a null label is left out.
fn resolve_nulls(document: &mut Value) {
    if let Some(Value::Object(annotations)) = document.pointer_mut("/metadata/annotations") {
        annotations.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
    }
    for pointer in ["/metadata/labels", "/spec/selector"] {
        if let Some(Value::Object(labels)) = document.pointer_mut(pointer) {
            labels.retain(|_, value| !value.is_null());
        }
    }
}
