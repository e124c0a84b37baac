//! `cargo e2e recordings`: checks that the product can read and rewrite each resource in recorded ARM
//! traffic.

mod round_trip;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use e2e::json::Json;
use e2e::simulator::Id;
use serde_json::Value;

use self::round_trip::{Coverage, check_resource};
use super::files::files_in;

#[derive(Default)]
struct Counts {
    read: usize,
    rewritten: usize,
}

pub fn run(folder: &Path) -> Result<()> {
    let mut counts_by_type: BTreeMap<String, Counts> = BTreeMap::new();
    let mut failures = 0;
    for file in files_in(folder, &["jsonl"])? {
        for (line, number) in fs::read_to_string(&file)?.lines().zip(1..) {
            let place = format!("{}:{number}", file.display());
            let call: Value = serde_json::from_str(line).with_context(|| place.clone())?;
            for (id, body) in resources(&call["response_body"]) {
                let counts = counts_by_type
                    .entry(id.kind().map_or(id.arm_type(), |kind| kind.arm_type().into()))
                    .or_default();
                match check_resource(&id, body) {
                    Ok(coverage) => {
                        counts.read += 1;
                        counts.rewritten += usize::from(coverage == Coverage::Rewritten);
                    }
                    Err(error) => {
                        failures += 1;
                        eprintln!("{place}: {}: {error:#}", id.name());
                    }
                }
            }
        }
    }
    ensure!(!counts_by_type.is_empty(), "{} holds no recorded resource", folder.display());
    println!("read  rewritten  type");
    counts_by_type
        .iter()
        .for_each(|(kind, counts)| println!("{:>4}  {:>9}  {kind}", counts.read, counts.rewritten));
    ensure!(failures == 0, "{failures} resources could not be read, or lost a field");
    println!(
        "{} resources read, and no field lost",
        counts_by_type.values().map(|counts| counts.read).sum::<usize>()
    );
    Ok(())
}

/// The resource or the list's items in a reply, and the children that are also written by themselves.
fn resources(reply: &Value) -> Vec<(Id, &Value)> {
    let whole = reply.items("/value").iter().chain([reply]);
    let lists = ["/properties/subnets", "/properties/backendAddressPools"];
    // An NSG lists its subnets too, but as bare references.
    let children = whole.clone().flat_map(|parent| lists.iter().flat_map(|list| parent.items(list)));
    let bodies = whole.chain(children.filter(|child| child.has("/properties")));
    bodies.filter_map(|body| Some((Id::at(body, "")?, body))).collect()
}

#[cfg(test)]
mod tests {
    use e2e::simulator::{Azure, Kind, MachineSpec, Settings};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_folder_with_nothing_to_check_fails() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let record = |body: Value| {
            fs::write(folder.path().join("calls.jsonl"), json!({"response_body": body}).to_string())
        };
        record(json!({"status": "Succeeded"}))?;
        assert!(run(folder.path()).unwrap_err().to_string().contains("no recorded resource"));

        let mut azure = Azure::with_cluster_network(Settings::default());
        azure.add_machine(&MachineSpec::uniform("pool"))?;
        let kinds =
            [Kind::ScaleSet, Kind::Instance, Kind::SecurityGroup, Kind::RouteTable, Kind::VirtualNetwork];
        record(json!({"value": kinds.map(|kind| azure.resources(kind)).concat()}))?;
        run(folder.path())
    }
}
