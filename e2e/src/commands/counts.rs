//! `cargo e2e counts`: checks the numbers of Azure calls in the conformance rig's benchmark, but no times.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use e2e::json::Json;
use serde_json::Value;

/// The most reads and writes. The batches of `burst` and `nodes` depend on the machine's speed, so they have
/// slack.
const LIMITS: [(&str, Option<i64>, i64); 5] = [
    ("single", Some(3), 3),
    ("restart", Some(30), 3),
    ("idle", Some(20), 0),
    ("burst", None, 60),
    ("nodes", None, 20),
];

pub fn run(file: &Path) -> Result<()> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let figures: Value = serde_json::from_slice(&bytes)?;
    for (workload, reads, writes) in LIMITS {
        for (calls, limit) in [("reads", reads), ("writes", Some(writes))] {
            let Some(limit) = limit else { continue };
            let count = figures.number(&format!("/workloads/{workload}/subject/arm_{calls}"));
            let count = count.with_context(|| format!("the figures lack the {calls} of {workload}"))?;
            ensure!(count <= limit, "{workload} made {count} {calls}, and may make {limit}");
            println!("{workload}: {count} {calls}, of at most {limit}");
        }
    }
    Ok(())
}
