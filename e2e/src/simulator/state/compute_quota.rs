//! Compute's own quotas, on top of ARM's: one for each resource, and one for the subscription.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use crate::simulator::model::refusal::ArmResult;
use crate::simulator::state::arm_quota::BucketLevel;
use crate::simulator::{Bucket, Id, Kind, Method, Refusal, Request};

pub const HEADER: &str = "x-ms-ratelimit-remaining-resource";

/// By policy, and by the resource if the policy is for one.
#[derive(Default)]
pub struct ComputeUsage(BTreeMap<(String, Option<Id>), BucketLevel>);

/// The size of a bucket, and what comes back each minute.
type Limit = (f64, f64);

/// The name of a call's policies, their limit for one resource and that for the subscription.
fn policies(request: &Request, kind: Kind, is_list: bool) -> Option<(&'static str, Option<Limit>, Limit)> {
    let (update, get) = (Some((12.0, 4.0)), Some((36.0, 12.0)));
    Some(match (kind, request.method == Method::GET, is_list) {
        (Kind::Vm, false, _) => ("UpdateVM", update, (1500.0, 500.0)),
        (Kind::ScaleSet, false, _) => ("UpdateVMScaleSet", update, (1500.0, 500.0)),
        (Kind::Instance, false, _) => ("UpdateVMScaleSetVM", update, (1500.0, 500.0)),
        (Kind::Vm, true, false) => ("GetVM", get, (24_000.0, 8000.0)),
        (Kind::Vm, true, true) => ("ListVM", None, (900.0, 300.0)),
        (Kind::ScaleSet | Kind::Instance, true, false) => ("GetVMScaleSet", get, (2400.0, 800.0)),
        (Kind::ScaleSet, true, true) => ("ListVMScaleSet", None, (1080.0, 360.0)),
        (Kind::Instance, true, true) => ("HighCostGetVMScaleSet", Some((30.0, 10.0)), (1080.0, 360.0)),
        _ => return None,
    })
}

impl ComputeUsage {
    /// Takes a token of each policy. Returns the value of [`HEADER`], if any policy applies.
    pub fn spend(
        &mut self,
        request: &Request,
        kind: Option<Kind>,
        now: Duration,
    ) -> ArmResult<Option<String>> {
        let resource = Id::parse(request.path.to_ascii_lowercase().trim_end_matches("/instanceview"));
        let Some((name, own, shared)) = kind.and_then(|kind| policies(request, kind, resource.is_none()))
        else {
            return Ok(None);
        };
        // Each page of a list of instances is charged to their scale set.
        let resource = resource.or_else(|| Id::parse(request.path.rsplit_once('/')?.0));
        let own = own.map(|limit| (format!("{name}Resource"), resource, limit));
        let mut left = Vec::new();
        for (policy, scope, (size, refill)) in
            own.into_iter().chain([(format!("{name}Subscription"), None, shared)])
        {
            let bucket = Bucket { size, refill_per_second: refill / 60.0 };
            let level = self.0.entry((policy.clone(), scope)).or_default();
            let remaining = level.spend(bucket, now).map_err(|seconds| {
                Refusal::new(429, "OperationNotAllowed", "Too many requests have been received.")
                    .with_detail("TooManyRequests", json!({"operationGroup": policy}).to_string())
                    .with_retry_after(seconds)
            })?;
            left.push(format!("Microsoft.Compute/{policy};{remaining}"));
        }
        Ok(Some(left.join(",")))
    }
}
