//! The pool's own list of its members, which has the last word on a VM whose write failed.
//!
//! Azure need not roll such a write back, and a broken VM extension fails one that did take effect.

use std::{cell::OnceCell, collections::HashSet};

use azure_cloud::{arm::ResourceId, compute::PoolMember, network::Pool};

use crate::load_balancer::{
    plan::observed::{Observed, Unread},
    snapshot::Query,
};

pub struct MemberList<'p> {
    pool: &'p Pool,
    /// Failed VMs are rare, so this is seldom needed.
    owners: OnceCell<HashSet<ResourceId>>,
}

impl<'p> MemberList<'p> {
    pub fn of(pool: &'p Pool) -> Self {
        Self { pool, owners: OnceCell::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.pool.interface_members.is_empty()
    }

    /// Whether the pool names an interface or instance, by a read that is newer than the member's own
    /// and shows the load balancer at rest.
    pub fn contains<'a>(&self, observed: &Observed<'a>, member: &PoolMember) -> Result<bool, Unread<'a>> {
        let (azure, load_balancer) = (observed.azure, self.pool.id.top());
        let member_read_at = azure.read_at(member.id());
        if azure.read_at(&load_balancer) <= member_read_at {
            azure.require(Query::Get(load_balancer), member_read_at)?;
            // The read met a write of the load balancer, whose end brings a newer one.
            return Err(Unread::Pending);
        }
        if azure.cached(&load_balancer).is_some_and(|item| item.resource().state.is_busy()) {
            azure.recheck(Query::Get(load_balancer));
            return Err(Unread::Pending);
        }
        let owners = || self.pool.interface_members.iter().map(PoolMember::owner_of).collect();
        Ok(self.owners.get_or_init(owners).contains(member.id()))
    }
}
