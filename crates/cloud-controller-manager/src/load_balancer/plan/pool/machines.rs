//! Finds the machine behind a Node in the snapshot, and asks for the reads that this takes.

use azure_cloud::{
    arm::{ResourceId, ResourceType},
    compute::{Machine, PoolMember, best_match, short_name, split_instance_name},
    config::VmType,
};

use crate::load_balancer::{
    plan::{KnownNode, azure::Unread, world::World},
    snapshot::{Item, Query, Tick, is_instance},
};

pub fn compute_list(world: &World<'_>, resource_type: ResourceType) -> ResourceId {
    resource_type.in_group(&world.config.subscription_id, &world.config.resource_group)
}

pub fn instance_list(scale_set: &ResourceId) -> ResourceId {
    scale_set.join("virtualMachines")
}

/// Succeeds if the source was read after `since`, whether or not it exists.
fn read_after<'a>(world: &World<'a>, query: Query, since: Tick) -> Result<(), Unread<'a>> {
    world.azure.require(query, since).or_else(|unread| if unread.is_missing() { Ok(()) } else { Err(unread) })
}

/// A list that was read after `since`. That of a deleted scale set or group is empty.
pub fn items<'a>(
    world: &World<'a>,
    list: &ResourceId,
    since: Tick,
) -> Result<impl Iterator<Item = &'a Item> + use<'a>, Unread<'a>> {
    read_after(world, Query::List(list.clone()), since).map(|()| world.azure.snapshot.items(list))
}

/// A resource as it was read after `since`.
pub fn item<'a>(world: &World<'a>, id: &ResourceId, since: Tick) -> Result<Option<&'a Item>, Unread<'a>> {
    if is_instance(id) {
        // A scale set allows ten lists a minute, so the list is only the start: news is read by instance.
        instances_were_listed(world, &id.collection())?;
        if world.azure.snapshot.tick_of(id) <= since {
            read_after(world, Query::Get(id.clone()), since)?;
        }
    } else {
        read_after(world, Query::List(id.collection()), since)?;
    }
    Ok(world.azure.snapshot.item(id))
}

/// A throttled list is not waited for, since instances can be read without it.
fn instances_were_listed<'a>(world: &World<'a>, list: &ResourceId) -> Result<(), Unread<'a>> {
    read_after(world, Query::List(list.clone()), 0)
        .or_else(|unread| if unread.is_throttled() { Ok(()) } else { Err(unread) })
}

pub fn scale_sets<'a>(world: &World<'a>, since: Tick) -> Result<Vec<&'a PoolMember>, Unread<'a>> {
    if world.config.vm_type == VmType::Standard {
        return Ok(Vec::new());
    }
    Ok(items(world, &compute_list(world, ResourceType::ScaleSet), since)?.filter_map(Item::member).collect())
}

pub fn machine_of<'a>(world: &World<'a>, known: &KnownNode) -> Result<Option<&'a Machine>, Unread<'a>> {
    let Some(id) = &known.vm else { return machine_named(world, known) };
    let mut machine = item(world, id, known.seen)?.and_then(Item::machine);
    // Some installers build the id from the host name, which for a scale set's VM is not its name in Azure.
    if machine.is_none() && !is_instance(id) {
        machine = match machine_named(world, known) {
            Err(Unread::Failed(..)) => None,
            found => found?,
        };
    }
    // Reads can lag behind a new VM, and one whose Node is Ready must exist.
    if machine.is_none() && known.node.ready && !known.is_deleted {
        let query = if is_instance(id) { Query::Get(id.clone()) } else { Query::List(id.collection()) };
        world.azure.recheck(query);
    }
    Ok(machine)
}

/// For a Node with no provider ID yet, or with one that its distribution wrote, such as `k3s://NAME`.
fn machine_named<'a>(world: &World<'a>, known: &KnownNode) -> Result<Option<&'a Machine>, Unread<'a>> {
    let (name, seen) = (known.node.name.to_lowercase(), known.seen);
    let among = |list: &ResourceId| {
        let candidates = world.azure.machines_named(list, &name).into_iter();
        best_match(candidates.filter_map(|machine| Some((machine, machine.name_match(&name)?))))
    };
    for model in scale_sets(world, seen)? {
        let uniform = model.scale_set().filter(|set| !set.flexible);
        let Some(set) = uniform.filter(|set| name.starts_with(&set.computer_name_prefix)) else { continue };
        let list = instance_list(model.id());
        instances_were_listed(world, &list)?;
        // One that is newer than the list is found by the instance id that its name spells.
        let spelt = split_instance_name(short_name(&name))
            .filter(|(prefix, _)| *prefix == set.computer_name_prefix)
            .map(|(_, number)| list.join(&number.to_string()));
        let Some(id) = among(&list).map(|machine| machine.id.clone()).or(spelt) else { continue };
        let machine = item(world, &id, seen)?.and_then(Item::machine);
        if let Some(machine) = machine.filter(|machine| machine.name_match(&name).is_some()) {
            return Ok(Some(machine));
        }
    }
    let vms = compute_list(world, ResourceType::VirtualMachine);
    read_after(world, Query::List(vms.clone()), seen).map(|()| among(&vms))
}

/// The name, in lower case, of a Node's scale set or availability set.
pub fn vm_set_of_node<'a>(world: &World<'a>, known: &KnownNode) -> Result<Option<String>, Unread<'a>> {
    let instance = known.vm.as_ref().filter(|id| !id.is_top_level());
    let set = match instance {
        Some(instance) => Some(instance.top()),
        None if known.node.is_unmanaged() => None,
        None => machine_of(world, known)?.and_then(|machine| machine.vm_set.clone()),
    };
    Ok(set.map(|set| set.name().to_lowercase()))
}

/// Only a scale set can be known to be missing: availability sets are not read.
pub fn vm_set_exists<'a>(world: &World<'a>, name: &str) -> Result<bool, Unread<'a>> {
    let since = world.cluster.nodes.values().map(|known| known.seen).max().unwrap_or_default();
    Ok(world.config.vm_type == VmType::Standard
        || scale_sets(world, since)?.iter().any(|set| set.id().name().eq_ignore_ascii_case(name)))
}
