//! The pool's own list of its members, which has the last word on a machine whose write failed.
//!
//! Azure need not roll such a write back, and a broken VM extension fails one that did take effect.

use std::{cell::OnceCell, collections::HashSet};

use azure_cloud::{arm::ResourceId, compute::PoolMember, network::Pool};

use crate::load_balancer::{
    plan::{azure::Unread, world::World},
    snapshot::Query,
};

pub struct Listing<'p> {
    pool: &'p Pool,
    /// Failed machines are rare, so this is seldom needed.
    owners: OnceCell<HashSet<ResourceId>>,
}

impl<'p> Listing<'p> {
    pub fn of(pool: &'p Pool) -> Self {
        Self { pool, owners: OnceCell::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.pool.interface_members.is_empty()
    }

    /// Whether the pool names an interface or instance, by a read that is newer than the member's own
    /// and shows the load balancer at rest.
    pub fn names<'a>(&self, world: &World<'a>, member: &PoolMember) -> Result<bool, Unread<'a>> {
        let (snapshot, balancer) = (world.azure.snapshot, self.pool.id.top());
        let member_read_at = snapshot.tick_of(member.id());
        if snapshot.tick_of(&balancer) <= member_read_at {
            world.azure.require(Query::Get(balancer), member_read_at)?;
            // The read met a write of the load balancer, whose end brings a newer one.
            return Err(Unread::Pending);
        }
        if snapshot.item(&balancer).is_some_and(|item| item.resource().state.is_busy()) {
            world.azure.recheck(Query::Get(balancer));
            return Err(Unread::Pending);
        }
        let owners = || self.pool.interface_members.iter().map(PoolMember::owner_of).collect();
        Ok(self.owners.get_or_init(owners).contains(member.id()))
    }
}
