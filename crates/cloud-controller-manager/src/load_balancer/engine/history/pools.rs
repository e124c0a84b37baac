//! The backend pools that we have just created, or asked Azure to migrate from interfaces to addresses.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::{Duration, Instant},
};

use azure_cloud::arm::ResourceId;

use crate::load_balancer::{
    plan::Migration,
    snapshot::{Snapshot, TypedResource},
};

const MIGRATION_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct PoolHistory {
    /// Created, and not filled yet.
    new_pools: BTreeSet<ResourceId>,
    migrations: BTreeMap<ResourceId, Migration>,
    /// When each running migration started.
    started_at: HashMap<ResourceId, Instant>,
}

impl PoolHistory {
    pub fn new_pools(&self) -> &BTreeSet<ResourceId> {
        &self.new_pools
    }

    pub fn migrations(&self) -> &BTreeMap<ResourceId, Migration> {
        &self.migrations
    }

    pub fn created(&mut self, pools: impl Iterator<Item = ResourceId>) {
        self.new_pools.extend(pools);
    }

    pub fn filled(&mut self, pools: &BTreeSet<ResourceId>) {
        self.new_pools.retain(|pool| !pools.contains(pool));
    }

    pub fn migration_started(&mut self, pool: &ResourceId, members: usize, now: Instant) {
        self.migrations.insert(pool.clone(), Migration::Running { members });
        self.started_at.insert(pool.clone(), now);
    }

    /// A migration ends when the pool has an address for each member, is gone, or has taken too long.
    pub fn end_migrations(&mut self, snapshot: &Snapshot, now: Instant) {
        self.started_at.retain(|pool, started_at| {
            let is_running = now < *started_at + MIGRATION_TIMEOUT
                && match (self.migrations.get(pool), address_count(snapshot, pool)) {
                    (Some(Migration::Running { members }), Some(addresses)) => addresses < *members,
                    _ => false,
                };
            if !is_running {
                self.migrations.insert(pool.clone(), Migration::Ended);
            }
            is_running
        });
    }
}

fn address_count(snapshot: &Snapshot, pool: &ResourceId) -> Option<usize> {
    let TypedResource::LoadBalancer(load_balancer) = snapshot.resource(&pool.top())? else { return None };
    Some(load_balancer.pool(pool)?.addresses.len())
}
