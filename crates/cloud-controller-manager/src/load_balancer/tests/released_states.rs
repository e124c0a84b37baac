//! A state that an earlier release left opens with no write to Azure, even where the defaults have changed since.
//!
//! `released_states_v1.json` has the first format of what is stored in Azure and on Services. The planner wrote
//! it into this fixture before those defaults changed. Never write it again: a new format gets a new file.

use super::fixture::*;

#[test]
fn every_state_of_the_first_format_opens_with_no_write() {
    let states: Vec<Value> = serde_json::from_str(include_str!("released_states_v1.json")).unwrap();
    assert!(!states.is_empty());
    let mut changed = Vec::new();
    for state in &states {
        let mut env = TestEnv::new();
        for resource in state["resources"].as_array().unwrap() {
            env.azure.store(&resource["id"].as_str().unwrap().into(), resource.clone());
        }
        for service in state["services"].as_array().unwrap() {
            env.stage(Manifest::stored(service));
        }
        let mut writes = env.restart().writes().to_vec();
        writes.extend_from_slice(env.refresh().settle().writes());
        changed.extend(writes.iter().map(|write| format!("{}: {write}", state["about"].as_str().unwrap())));
    }
    // This one is a patch of the status, without which the IP would later look as if an operator had moved it.
    assert_eq!(changed, ["an IP with IP tags in another resource group: record web"]);
}
