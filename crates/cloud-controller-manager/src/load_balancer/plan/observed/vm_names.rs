//! An index of VMs by name, so that Nodes without an Azure provider ID do not each search a whole list.

use std::{cell::RefCell, collections::HashMap};

use azure_cloud::{
    arm::ResourceId,
    compute::{Vm, short_name},
};

use crate::load_balancer::snapshot::{Snapshot, TypedResource};

/// For each list that has been searched, its VMs by their names without a DNS suffix.
#[derive(Default)]
pub struct VmNames(RefCell<HashMap<ResourceId, HashMap<String, Vec<ResourceId>>>>);

impl VmNames {
    /// The VMs of a list that a Node of this name could run on.
    pub fn candidates<'a>(&self, snapshot: &'a Snapshot, list: &ResourceId, node: &str) -> Vec<&'a Vm> {
        let mut lists = self.0.borrow_mut();
        let index = lists.entry(list.clone()).or_insert_with(|| index_of(snapshot, list));
        let ids = index.get(&key(node)).into_iter().flatten();
        ids.filter_map(|id| snapshot.resource(id)?.vm()).collect()
    }
}

fn key(name: &str) -> String {
    short_name(name).to_lowercase()
}

fn index_of(snapshot: &Snapshot, list: &ResourceId) -> HashMap<String, Vec<ResourceId>> {
    let mut index = HashMap::<_, Vec<_>>::new();
    for vm in snapshot.resources(list).filter_map(TypedResource::vm) {
        let mut keys = vec![key(&vm.computer_name), key(vm.id.name())];
        keys.dedup();
        keys.into_iter().for_each(|key| index.entry(key).or_default().push(vm.id.clone()));
    }
    index
}
