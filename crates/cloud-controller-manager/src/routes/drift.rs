//! Detects route drift: reports each write that restores a route, and backs off when another writer keeps
//! undoing it. A route that an operator has redirected is only reported.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
    time::{Duration, Instant},
};

use azure_cloud::{network::Route, repair_backoff::RepairBackoff};
use ipnet::IpNet;

use super::plan::{NodeChange, Plan};
use crate::{
    cluster::{Recorder, Severity},
    metrics,
};

const KIND: &str = "route";
/// Events expire after an hour, so the warning is repeated while the conflict lasts.
const REPEAT_PERIOD: Duration = Duration::from_secs(20 * 60);

pub struct Drift {
    events: Recorder,
    /// The routes that have been in the table: each one's Node, by UID, and next hop.
    known: HashMap<IpNet, (String, Option<IpAddr>)>,
    repair_backoff: RepairBackoff<String>,
    /// When each Node, by UID, last got a `DriftContested` Event.
    warned_at: HashMap<String, Instant>,
    /// The redirected routes that have had their Event.
    redirected: HashSet<String>,
}

impl Drift {
    pub fn new(events: Recorder, period: Duration) -> Self {
        metrics::drift_repaired(KIND, 0);
        Self {
            events,
            known: HashMap::new(),
            repair_backoff: RepairBackoff::new(period),
            warned_at: HashMap::new(),
            redirected: HashSet::new(),
        }
    }

    /// Remembers the routes that work, and removes the repairs that are in backoff from the plan.
    pub fn review(&mut self, plan: &mut Plan, routes: &[Route], now: Instant) {
        self.report_redirects(plan);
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
        self.warned_at.retain(|_, at| now < *at + REPEAT_PERIOD);
        let (count, mut warned_at) = (plan.changes.len(), std::mem::take(&mut self.warned_at));
        plan.changes.retain(|change| {
            let drift = self
                .repair_backoff
                .delayed_until(&change.node.uid, now)
                .and_then(|_| self.describe_drift(change, routes));
            let Some(drift) = drift else { return true };
            warned_at.entry(change.node.uid.clone()).or_insert_with(|| {
                let message = format!(
                    "another writer keeps undoing this Node's routes, so repairs are spaced out: {drift}"
                );
                self.events.record(change.node.reference(), Severity::Warning, "DriftContested", &message);
                now
            });
            false
        });
        self.warned_at = warned_at;
        metrics::set_contested(&[(KIND, usize::from(plan.changes.len() < count))]);
    }

    fn report_redirects(&mut self, plan: &Plan) {
        let reported = std::mem::take(&mut self.redirected);
        for (node, route) in &plan.redirected {
            let message = format!(
                "Route {route} leads out of the nodes' subnets, and is left as it is. Delete it to have it lead \
                 to this Node again"
            );
            if !reported.contains(&message) {
                self.events.record(node.reference(), Severity::Normal, "RouteRedirected", &message);
            }
            self.redirected.insert(message);
        }
    }

    /// `routes` are those that the table had before the write.
    pub fn written(&mut self, batch: &[&NodeChange], routes: &[Route], now: Instant) {
        let mut is_repair = false;
        for change in batch {
            if let Some(drift) = self.describe_drift(change, routes) {
                let message = format!("Put back what was changed in Azure: {drift}");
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

    /// Describes the drift that a change repairs. `None` if the change writes any route that the table has
    /// not had before.
    fn describe_drift(&self, change: &NodeChange, routes: &[Route]) -> Option<String> {
        let descriptions = change.routes.put.iter().map(|route| {
            self.known
                .get(&route.prefix?)
                .filter(|(uid, hop)| *uid == change.node.uid && *hop == route.next_hop)?;
            let is_there =
                routes.iter().any(|existing| existing.prefix == route.prefix || existing.name == route.name);
            Some(format!("route {} was {}", route.name, if is_there { "changed" } else { "deleted" }))
        });
        descriptions.collect::<Option<Vec<_>>>().map(|descriptions| descriptions.join("; "))
    }
}
