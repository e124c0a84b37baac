//! Passes every resource in recorded ARM traffic through the product's reads and writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use e2e::json::Json;
use e2e::simulator::Id;
use serde_json::Value;

use super::rewrite::{Use, check_resource};

#[derive(Default)]
struct Tally {
    read: usize,
    rewritten: usize,
}

pub fn run(folder: &Path) -> Result<()> {
    let mut tallies: BTreeMap<String, Tally> = BTreeMap::new();
    let mut failures = 0;
    for file in super::files_in(folder, &["jsonl"])? {
        for (line, number) in fs::read_to_string(&file)?.lines().zip(1..) {
            let place = format!("{}:{number}", file.display());
            let call: Value = serde_json::from_str(line).with_context(|| place.clone())?;
            for (id, body) in resources(&call["response_body"]) {
                let tally = tallies
                    .entry(id.kind().map_or(id.arm_type(), |kind| kind.arm_type().into()))
                    .or_default();
                match check_resource(&id, body) {
                    Ok(usage) => {
                        tally.read += 1;
                        tally.rewritten += usize::from(usage == Use::Rewritten);
                    }
                    Err(error) => {
                        failures += 1;
                        eprintln!("{place}: {}: {error:#}", id.name());
                    }
                }
            }
        }
    }
    ensure!(!tallies.is_empty(), "{} holds no recorded resource", folder.display());
    println!("read  rewritten  type");
    tallies.iter().for_each(|(kind, tally)| println!("{:>4}  {:>9}  {kind}", tally.read, tally.rewritten));
    ensure!(failures == 0, "{failures} resources could not be read, or lost a field");
    println!("{} resources read, and no field lost", tallies.values().map(|tally| tally.read).sum::<usize>());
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
