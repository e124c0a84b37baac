//! From a file's bytes to the Services in it.

use std::{collections::HashSet, fs::File, io::Read};

use anyhow::{Context, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Service;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Error, alias_limits, budget, options};

const MAX_BYTES: usize = 8 << 20;
const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 1_000_000;

/// `-` is standard input.
pub fn read(path: &str) -> anyhow::Result<Vec<Service>> {
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        parse(&bytes)
    };
    read().with_context(|| if path == "-" { "standard input".into() } else { format!("manifest {path}") })
}

pub(super) fn parse(bytes: &[u8]) -> anyhow::Result<Vec<Service>> {
    ensure!(bytes.len() <= MAX_BYTES, "it is larger than the limit of 8 MiB");
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.context("expected UTF-8 text; save it in that encoding")?.trim_start_matches('\u{feff}');
    let mut services = Vec::new();
    for document in documents(text)? {
        collect(document, &mut services)?;
    }
    ensure!(!services.is_empty(), "it holds no Service (apiVersion v1, kind Service)");
    Ok(services)
}

fn documents(text: &str) -> anyhow::Result<Vec<Value>> {
    // JSON objects may follow one another with nothing between them, which is no YAML.
    if let Ok(documents) = serde_json::Deserializer::from_str(text).into_iter().collect() {
        return Ok(documents);
    }
    let options = options! {
        with_snippet: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        budget: budget! {
            max_depth: MAX_DEPTH,
            max_documents: MAX_VALUES,
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_total_scalar_bytes: 2 * MAX_BYTES,
        },
        alias_limits: alias_limits! { max_total_replayed_events: MAX_VALUES / 10 },
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| explain(error.without_snippet()))
}

/// The parser's own messages can quote a value, and a Secret may share the file.
fn explain(error: &Error) -> anyhow::Error {
    // The scanner reads ahead, and so meets deeply nested brackets before the budget does.
    let is_too_much = error.to_string().contains("recursion limit")
        || matches!(
            error,
            Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } | Error::AliasError { .. }
        );
    if is_too_much {
        return anyhow!(
            "it exceeds the limit of {MAX_DEPTH} levels or {MAX_VALUES} values, or has too many aliases"
        );
    }
    let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
    anyhow!("line {line}, column {column}: expected YAML or JSON; check indentation, quotes and brackets")
}

fn collect(mut document: Value, services: &mut Vec<Service>) -> anyhow::Result<()> {
    let kind = document["kind"].as_str().unwrap_or_default().to_owned();
    let is_core = !document["apiVersion"].as_str().unwrap_or_default().contains('/');
    if kind.ends_with("List") && document["items"].is_array() {
        for mut item in document["items"].as_array_mut().map(std::mem::take).unwrap_or_default() {
            // The API server leaves these out of the items of a typed list.
            if kind == "ServiceList" && item.is_object() {
                (item["apiVersion"], item["kind"]) = ("v1".into(), "Service".into());
            }
            collect(item, services)?;
        }
    } else if kind.eq_ignore_ascii_case("Service") && is_core {
        let name = document["metadata"]["name"].as_str().filter(|name| !name.is_empty());
        let name = name.context("a Service has no metadata.name")?.to_owned();
        services.push(service(document).with_context(|| format!("Service {name:?}"))?);
    } else if kind.is_empty() && !document.is_null() {
        bail!("a document has no kind; expected Kubernetes objects");
    }
    Ok(())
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

/// Refuses the mistakes that the API server would, and that would otherwise be planned as something else.
fn service(mut document: Value) -> anyhow::Result<Service> {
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
    let choice = |field: &str, value: Option<&String>, choices: &[&str]| match value {
        Some(value) if !value.is_empty() && !choices.contains(&value.as_str()) => {
            bail!("spec.{field} is {value:?}: expected {}", choices.join(" or "))
        }
        _ => Ok(()),
    };
    choice("type", spec.type_.as_ref(), &["LoadBalancer", "NodePort", "ClusterIP", "ExternalName"])?;
    choice("externalTrafficPolicy", spec.external_traffic_policy.as_ref(), &["Cluster", "Local"])?;
    choice("sessionAffinity", spec.session_affinity.as_ref(), &["None", "ClientIP"])?;
    choice(
        "ipFamilyPolicy",
        spec.ip_family_policy.as_ref(),
        &["SingleStack", "PreferDualStack", "RequireDualStack"],
    )?;
    for family in spec.ip_families.iter().flatten() {
        choice("ipFamilies", Some(family), &["IPv4", "IPv6"])?;
    }
    let mut taken = HashSet::new();
    for port in spec.ports.iter().flatten() {
        choice("ports.protocol", port.protocol.as_ref(), &["TCP", "UDP", "SCTP"])?;
        ensure!((1..=65535).contains(&port.port), "spec.ports.port is {}: expected 1 to 65535", port.port);
        let protocol = port.protocol.as_deref().filter(|protocol| !protocol.is_empty()).unwrap_or("TCP");
        ensure!(taken.insert((port.port, protocol)), "spec.ports has {}/{protocol} twice", port.port);
    }
    Ok(service)
}
