//! Each Node with its machine, and the resource by which that joins a pool of interfaces.

use std::collections::{HashMap, HashSet};

use azure_cloud::{
    arm::ResourceId,
    compute::{Machine, PoolMember},
};

use super::machines::{item, machine_of};
use crate::{
    cluster::node_labels,
    load_balancer::{
        plan::{KnownNode, azure::Unread, world::World},
        snapshot::Item,
    },
};

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub machine: &'a Machine,
    /// The instance itself, or the primary interface of any other VM.
    pub member: &'a PoolMember,
}

pub struct FleetNode<'a> {
    pub known: &'a KnownNode,
    /// Whether it must not be in a pool of interfaces.
    pub is_excluded: bool,
    /// Whether it is added to a pool. One that is neither this nor excluded stays as it is.
    pub may_join: bool,
    pub host: Result<Option<Host<'a>>, Unread<'a>>,
}

impl<'a> FleetNode<'a> {
    fn machine_id(&self) -> Option<&'a ResourceId> {
        self.host.as_ref().ok().copied().flatten().map(|host| &host.machine.id)
    }
}

pub struct Fleet<'a>(pub Vec<FleetNode<'a>>);

impl<'a> Fleet<'a> {
    pub fn of(world: &World<'a>) -> Self {
        let config = world.config;
        let pools = world.balancers.iter().flat_map(|balancer| &balancer.pools);
        let groups_with_members: HashSet<_> = pools
            .flat_map(|pool| &pool.interface_members)
            .map(|id| id.resource_group().to_lowercase())
            .collect();
        let is_cluster_group = |group: &str| group.eq_ignore_ascii_case(&config.resource_group);
        let is_excluded = |known: &KnownNode| {
            known.is_deleted
                || known.node.label(node_labels::EXCLUDED).is_some()
                || known.node.is_unmanaged()
                || known.node.labelled_group().is_some_and(|group| !is_cluster_group(group))
        };
        let other_group = |known: &KnownNode| {
            let group = known.vm.as_ref().map(ResourceId::resource_group);
            group.filter(|group| !is_cluster_group(group)).map(str::to_lowercase)
        };
        let is_candidate = |known: &KnownNode| !is_excluded(known) && !known.is_leaving();
        // Upstream never finds a VM of another group, so one is added only where no pool would have a member.
        let needs_other_groups = !world.cluster.nodes.values().any(|known| {
            is_candidate(known)
                && other_group(known).is_none()
                && !(config.load_balancer.exclude_control_plane && known.is_control_plane())
        });
        let locate = |known: &'a KnownNode| {
            let other_group = other_group(known);
            let may_join = is_candidate(known) && (other_group.is_none() || needs_other_groups);
            // Another group may be closed to us, so it is not read without need.
            let matters = may_join || other_group.is_none_or(|group| groups_with_members.contains(&group));
            let host = if matters { host_of(world, known) } else { Ok(None) };
            FleetNode { known, is_excluded: is_excluded(known), may_join, host }
        };
        let mut nodes: Vec<_> = world.cluster.nodes.values().map(locate).collect();
        // Of two Nodes for one machine, a live one speaks for it, and then one that names it by its id.
        let claim = |node: &FleetNode<'_>| (!node.known.is_deleted, node.known.vm.is_some());
        let mut strongest = HashMap::<_, (bool, bool)>::new();
        for (id, claim) in nodes.iter().filter_map(|node| Some((node.machine_id()?, claim(node)))) {
            strongest.entry(id).and_modify(|held| *held = claim.max(*held)).or_insert(claim);
        }
        nodes.retain(|node| {
            node.machine_id().map_or(!node.known.is_deleted, |id| strongest[id] == claim(node))
        });
        Self(nodes)
    }
}

fn host_of<'a>(world: &World<'a>, known: &KnownNode) -> Result<Option<Host<'a>>, Unread<'a>> {
    let vm = known.vm.as_ref();
    // An instance's set decides whether it may be written, and how many at once.
    let set = vm.filter(|vm| !vm.is_top_level()).map(|instance| item(world, &instance.top(), known.seen));
    let Some(machine) = machine_of(world, known)? else { return Ok(None) };
    if let Some(Err(Unread::Pending)) = set {
        return Err(Unread::Pending);
    }
    let member =
        if machine.id.is_top_level() { machine.primary_interface.as_ref() } else { Some(&machine.id) };
    let member = member.map(|id| item(world, id, known.seen)).transpose()?.flatten();
    Ok(member.and_then(Item::member).map(|member| Host { machine, member }))
}
