//! Which machines join, stay in and leave a pool of interfaces.

use std::{cell::OnceCell, collections::BTreeMap};

use azure_cloud::{
    arm::{ProvisioningState, ResourceId, ResourceType},
    compute::{MemberKind, PoolMember},
    config::{Sku, VmType},
    family::Family,
};

use super::{
    Report, Wanted,
    hosts::{Fleet, FleetNode, Host},
    machines,
    membership::Listing,
    other_balancers::{OtherBalancer, other_balancer},
};
use crate::load_balancer::{
    notice::Notice,
    plan::{azure::Unread, basic, world::World},
    snapshot::Item,
};

/// One pool, with what decides who may join it.
pub struct Gate<'g, 'a> {
    world: &'g World<'a>,
    pool: &'g ResourceId,
    listing: Option<Listing<'a>>,
    family: Family,
    pub sku: Sku,
    vm_set: Option<String>,
    fleet: &'g Fleet<'a>,
    admits_shared: OnceCell<bool>,
}

#[derive(Default)]
pub struct Moves<'a> {
    pub joining: Vec<&'a PoolMember>,
    pub leaving: Vec<&'a PoolMember>,
    pub models: BTreeMap<&'a ResourceId, &'a PoolMember>,
    pub ailing: Vec<&'a PoolMember>,
    /// A member whose write is still running, so that it may not be one yet.
    pub unproven: Option<&'a ResourceId>,
    pub has_stayer: bool,
    pub unread: Option<Unread<'a>>,
}

impl<'g, 'a> Gate<'g, 'a> {
    pub fn new(world: &'g World<'a>, wanted: &'g Wanted<'a>, fleet: &'g Fleet<'a>) -> Self {
        let (pool, balancer) = (&wanted.id, wanted.id.top());
        let sku = world.balancer(&balancer).map_or(world.config.load_balancer.sku, |balancer| balancer.sku);
        Self {
            world,
            pool,
            listing: wanted.existing.filter(|pool| pool.addresses.is_empty()).map(Listing::of),
            family: wanted.family,
            sku,
            vm_set: basic::vm_set_of(world, &balancer).filter(|_| sku == Sku::Basic),
            fleet,
            admits_shared: OnceCell::new(),
        }
    }

    /// Whether a machine may join although it is in somebody else's load balancer of the other kind.
    /// Upstream leaves such machines out, and a pool that it filled without them stays so.
    fn admits_shared(&self) -> bool {
        *self.admits_shared.get_or_init(|| {
            let ours = self.pool.top();
            let is_others = |pool: &ResourceId| {
                matches!(other_balancer(self.world, &ours, &pool.top()), Ok(OtherBalancer::OtherKind))
            };
            let is_shared_member =
                |host: Host<'_>| host.member.is_in(self.pool) && host.member.pools().any(is_others);
            self.world.engine.new_pools.contains(self.pool)
                || self.listing.as_ref().is_none_or(Listing::is_empty)
                || self.fleet.0.iter().filter_map(|node| *node.host.as_ref().ok()?).any(is_shared_member)
        })
    }

    pub fn sort(&self, is_managed: bool, report: &mut Report) -> Moves<'a> {
        let mut moves = Moves::default();
        for node in &self.fleet.0 {
            match self.sort_node(node, is_managed, &mut moves, report) {
                Ok(is_member) => {
                    report.addresses.extend(node.known.internal_ips.iter().filter(|_| is_member))
                }
                Err(unread) => {
                    report.doubtful.extend(&node.known.internal_ips);
                    moves.unread = Some(unread);
                }
            }
        }
        moves
    }

    /// Returns whether the node is a member, or is about to be.
    fn sort_node(
        &self,
        node: &FleetNode<'a>,
        is_managed: bool,
        moves: &mut Moves<'a>,
        report: &mut Report,
    ) -> Result<bool, Unread<'a>> {
        let Some(host) = node.host.clone()? else { return Ok(false) };
        let member = host.member;
        let is_welcome = is_managed && node.may_join && self.admits(node, host);
        if is_welcome {
            self.sort_model(node, host, moves);
        }
        let names_pool = member.is_in(self.pool);
        // A failed write may have taken effect or not, and only the pool's own list tells.
        let is_member = match &self.listing {
            Some(listing)
                if member.resource.state == ProvisioningState::Failed && (names_pool || node.is_excluded) =>
            {
                listing.names(self.world, member)?
            }
            _ => names_pool,
        };
        if !names_pool && !is_member {
            let joins = is_welcome && self.is_writable(host, report) && self.can_join(member, report)?;
            moves.joining.extend(joins.then_some(member));
            return Ok(joins);
        }
        if node.is_excluded && is_managed {
            moves.leaving.push(member);
        } else if !is_member || (member.kind == MemberKind::Interface && self.needs_healing(member)) {
            moves.ailing.push(member);
        } else if member.resource.state.is_busy() {
            moves.unproven = Some(member.id());
        } else {
            moves.has_stayer = true;
        }
        Ok(true)
    }

    /// Either our own write failed, or Azure refuses the load balancer's because of a failed member.
    fn needs_healing(&self, member: &PoolMember) -> bool {
        let is_in_the_way = member.kind == MemberKind::Interface
            && self.world.engine.refused_for_failed_reference.contains(&self.pool.top());
        member.resource.state == ProvisioningState::Failed
            && (is_in_the_way || self.world.azure.snapshot.was_left_failed(member.id()))
    }

    fn admits(&self, node: &FleetNode<'_>, host: Host<'_>) -> bool {
        let config = self.world.config;
        if self.sku == Sku::Standard {
            return !(config.load_balancer.exclude_control_plane && node.known.is_control_plane());
        }
        let set = host.machine.vm_set.as_ref();
        let is_of_configured_kind = match config.vm_type {
            VmType::Standard => set.is_none_or(|set| set.resource_type() != Some(ResourceType::ScaleSet)),
            _ => host.member.kind == MemberKind::Instance,
        };
        is_of_configured_kind
            && self
                .vm_set
                .as_ref()
                .is_none_or(|name| set.is_some_and(|set| set.name().eq_ignore_ascii_case(name)))
    }

    /// An interface can serve one public and one internal Standard load balancer.
    fn can_join(&self, member: &PoolMember, report: &mut Report) -> Result<bool, Unread<'a>> {
        if member.pools_of(self.family).is_none() {
            return Ok(false);
        }
        let ours = self.pool.top();
        for other in
            member.pools().map(ResourceId::top).filter(|other| self.sku == Sku::Standard && *other != ours)
        {
            let why = match other_balancer(self.world, &ours, &other)? {
                OtherBalancer::Sibling => continue,
                OtherBalancer::OtherKind if self.admits_shared() => continue,
                OtherBalancer::OtherKind => {
                    "the pool was filled without such machines: add one, and the others follow"
                }
                OtherBalancer::SameKind => "Azure allows it one public and one internal load balancer",
                OtherBalancer::Unknown => "it cannot be told whether that one is public or internal",
            };
            if report.notices.is_empty() {
                let (member, ours, other) = (member.id().short(), ours.name(), other.name());
                let message =
                    format!("{member} stays out of {ours}, as it is in load balancer {other} and {why}");
                report.notices.push(Notice::warning("CreateOrUpdateInterface", message));
            }
            return Ok(false);
        }
        Ok(true)
    }

    fn is_writable(&self, host: Host<'_>, report: &mut Report) -> bool {
        let state = host.member.resource.state;
        if host.member.kind == MemberKind::Interface {
            let is_broken = state == ProvisioningState::Failed && !self.needs_healing(host.member);
            if is_broken && report.notices.is_empty() {
                let message = format!(
                    "network interface {} is in state Failed, and cannot join the backend pool",
                    host.member.id().name()
                );
                report.notices.push(Notice::warning("CreateOrUpdateInterface", message));
            }
            return !is_broken;
        }
        let is_off = match host.machine.power.as_deref() {
            Some(power) => ["stopped", "stopping", "deallocated", "deallocating", "unknown"].contains(&power),
            // One that is still being created has no power state yet. Its write waits until it is at rest.
            None => !state.is_busy() && !self.world.config.list_vmss_virtual_machines_without_instance_view,
        };
        let set = self.world.azure.snapshot.item(&host.machine.id.top());
        !is_off
            && state != ProvisioningState::Deleting
            && set.is_none_or(|set| set.resource().state != ProvisioningState::Deleting)
    }

    /// The model joins too, so that new instances are members from birth.
    fn sort_model(&self, node: &FleetNode<'a>, host: Host<'a>, moves: &mut Moves<'a>) {
        let sets = machines::compute_list(self.world, ResourceType::ScaleSet);
        let is_ours = |id: &&ResourceId| id.is_within(&sets) && self.world.config.vm_type != VmType::Standard;
        let Some(id) = host.machine.vm_set.as_ref().filter(is_ours) else { return };
        let joining = machines::item(self.world, id, node.known.seen).and_then(|item| {
            let Some(model) = item.and_then(Item::member) else { return Ok(None) };
            let lacks_family =
                self.family == Family::V6 && model.scale_set().is_some_and(|set| set.lacks_ipv6_pools);
            let joins = !lacks_family
                && (!model.is_in(self.pool) || self.needs_healing(model))
                && model.resource.state != ProvisioningState::Deleting
                && self.can_join(model, &mut Report::default())?;
            Ok(joins.then_some(model))
        });
        match joining {
            Ok(model) => moves.models.extend(model.map(|model| (model.id(), model))),
            Err(unread) => moves.unread = moves.unread.take().or(Some(unread)),
        }
    }
}
