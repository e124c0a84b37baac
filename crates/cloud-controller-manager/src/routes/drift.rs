//! Tells the repair of a route from its first writing, and puts off repairs that another writer keeps undoing.

use std::{
    collections::HashMap,
    net::IpAddr,
    time::{Duration, Instant},
};

use azure_cloud::{network::Route, repair_backoff::RepairBackoff};
use ipnet::IpNet;

use super::plan::{Change, Plan};
use crate::{
    cluster::{Recorder, Severity},
    metrics,
};

const KIND: &str = "route";
/// Events expire after an hour, so a fight that goes on is told again.
const REMINDER: Duration = Duration::from_secs(20 * 60);

pub struct Drift {
    events: Recorder,
    /// The routes that have been in the table: each one's Node, by UID, and next hop.
    known: HashMap<IpNet, (String, Option<IpAddr>)>,
    repair_backoff: RepairBackoff<String>,
    told: HashMap<String, Instant>,
}

impl Drift {
    pub fn new(events: Recorder, period: Duration) -> Self {
        metrics::drift_repaired(KIND, 0);
        Self {
            events,
            known: HashMap::new(),
            repair_backoff: RepairBackoff::new(period),
            told: HashMap::new(),
        }
    }

    /// Notes the routes that work, and takes the changes that are put off out of the plan.
    pub fn review(&mut self, plan: &mut Plan, routes: &[Route], now: Instant) {
        let hops: HashMap<_, _> =
            routes.iter().filter_map(|route| Some((route.prefix?, route.next_hop))).collect();
        let mut earlier = std::mem::take(&mut self.known);
        for change in &plan.changes {
            self.known.extend(change.node.pod_blocks().filter_map(|block| earlier.remove_entry(&block)));
        }
        for node in &plan.routed {
            self.known.extend(
                node.pod_blocks().filter_map(|block| Some((block, (node.uid.clone(), *hops.get(&block)?)))),
            );
        }
        self.repair_backoff.expire(now);
        self.told.retain(|_, at| now < *at + REMINDER);
        let (count, mut told) = (plan.changes.len(), std::mem::take(&mut self.told));
        plan.changes.retain(|change| {
            let what = self
                .repair_backoff
                .put_off_until(&change.node.uid, now)
                .and_then(|_| self.undone_in(change, routes));
            let Some(what) = what else { return true };
            told.entry(change.node.uid.clone()).or_insert_with(|| {
                let message = format!(
                    "another writer keeps undoing this Node's routes, so repairs are spaced out: {what}"
                );
                self.events.record(change.node.reference(), Severity::Warning, "DriftContested", &message);
                now
            });
            false
        });
        self.told = told;
        metrics::set_contested(&[(KIND, usize::from(plan.changes.len() < count))]);
    }

    /// `routes` are those that the table had before the write.
    pub fn written(&mut self, batch: &[&Change], routes: &[Route], now: Instant) {
        let mut is_repair = false;
        for change in batch {
            if let Some(what) = self.undone_in(change, routes) {
                let message = format!("Put back what was changed in Azure: {what}");
                self.events.record(change.node.reference(), Severity::Warning, "DriftRepaired", &message);
                self.repair_backoff.repaired(change.node.uid.clone(), now);
                is_repair = true;
            }
            let put = change.routes.put.iter();
            self.known.extend(
                put.filter_map(|route| Some((route.prefix?, (change.node.uid.clone(), route.next_hop)))),
            );
        }
        metrics::drift_repaired(KIND, is_repair.into());
    }

    /// What has happened to the routes of a change, if it only puts back what the table has had.
    fn undone_in(&self, change: &Change, routes: &[Route]) -> Option<String> {
        let told = change.routes.put.iter().map(|route| {
            self.known
                .get(&route.prefix?)
                .filter(|(uid, hop)| *uid == change.node.uid && *hop == route.next_hop)?;
            let is_there = routes.iter().any(|held| held.prefix == route.prefix || held.name == route.name);
            Some(format!("route {} was {}", route.name, if is_there { "changed" } else { "deleted" }))
        });
        told.collect::<Option<Vec<_>>>().map(|told| told.join("; "))
    }
}
