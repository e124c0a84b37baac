//! Refuses an unknown API version, and fields that are newer than the version of the call.

use crate::json::Json;
use crate::simulator::model::api_versions::known_for;
use crate::simulator::model::refusal::{ArmResult, require};
use crate::simulator::{Id, Kind, Request};

const FIRST_WITH_PROBE_THRESHOLD: &str = "2022-05-01";

pub(in crate::simulator) fn check(request: &Request) -> ArmResult {
    let (version, known) = (request.parameter("api-version").unwrap_or_default(), known_for(&request.path));
    require!(
        !version.is_empty(),
        "MissingApiVersionParameter",
        "The api-version query parameter (?api-version=) is required for all requests."
    );
    require!(
        known.contains(&version),
        "InvalidApiVersionParameter",
        "The api-version '{version}' is invalid. The supported versions are '{}'.",
        known.join(",")
    );
    if version < FIRST_WITH_PROBE_THRESHOLD
        && Id::parse(&request.path).and_then(|id| id.kind()) == Some(Kind::LoadBalancer)
    {
        let body: serde_json::Value = serde_json::from_slice(&request.body).unwrap_or_default();
        require!(
            !body.items("/properties/probes").iter().any(|probe| probe.has("/properties/probeThreshold")),
            "InvalidRequestFormat",
            "A probe has no member 'probeThreshold' in api-version {version}."
        );
    }
    Ok(())
}

/// Leaves out of a resource what the version that was asked for does not have yet.
pub(in crate::simulator) fn hide_newer_fields(body: &mut serde_json::Value, request: &Request) {
    if request.parameter("api-version").is_some_and(|version| version < FIRST_WITH_PROBE_THRESHOLD) {
        for probe in body.items_mut("/properties/probes") {
            probe["properties"].unset("probeThreshold");
        }
    }
}
