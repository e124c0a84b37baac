//! Placement with the retired Basic SKU, which has one load balancer for each VM set.

use azure_cloud::arm::ResourceId;

use super::rule_counts::RuleCounts;
use crate::load_balancer::{
    intent::Intent,
    plan::{
        blocker::{Blocker, Failure},
        observed::{Observed, primary_set, sets_with_workers, vm_set_exists},
    },
};

const ANY_SET: &str = "__auto__";

pub fn place(
    observed: &Observed<'_>,
    rule_counts: &RuleCounts<'_, '_>,
    intent: &Intent,
    current: Option<ResourceId>,
) -> Result<ResourceId, Blocker> {
    let (config_key, primary) = primary_set(observed);
    let id_of = |set: &str| {
        observed.load_balancer_id(
            if set.eq_ignore_ascii_case(primary) { observed.default_base_name() } else { set },
            intent.internal,
        )
    };
    let is_auto = intent.vm_set.as_ref().is_some_and(|mode| mode.eq_ignore_ascii_case(ANY_SET));
    let named = intent.vm_set.as_deref().filter(|_| !is_auto);
    if let Some(current) = current.filter(|current| named.is_none_or(|set| id_of(set) == *current)) {
        return Ok(current);
    }
    let sets = sets_with_workers(observed)?;
    let known = || sets.iter().cloned().collect();
    let candidates = match named {
        Some(set) if sets.contains(&set.to_lowercase()) => vec![id_of(&set.to_lowercase())],
        Some(set) => return Err(Failure::UnknownVmSet { name: set.into(), known: known() }.into()),
        None if is_auto => sets.iter().map(|set| id_of(set)).collect(),
        None if primary.is_empty() || vm_set_exists(observed, primary)? => vec![id_of(primary)],
        None => {
            return Err(
                Failure::PrimaryVmSetMissing { config_key, name: primary.into(), known: known() }.into()
            );
        }
    };
    let emptiest = candidates.into_iter().min_by_key(|id| rule_counts.of(id));
    let chosen = emptiest.ok_or(Failure::NoVmSetWithWorkers)?;
    let limit = observed.config.load_balancer.maximum_rule_count;
    if rule_counts.of(&chosen).is_some_and(|count| count >= limit) {
        return Err(Failure::RuleLimitReached { load_balancer: chosen, limit }.into());
    }
    Ok(chosen)
}
