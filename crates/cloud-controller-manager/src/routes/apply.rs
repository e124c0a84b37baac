//! The loop: read the table, plan, write once, and report to the Nodes.

use std::time::Duration;

use anyhow::Context as _;
use azure_cloud::{
    arm::{ArmError, ErrorKind, Precondition, ProvisioningState},
    backoff::Backoff,
    network::{RouteTable, RouteTableEdit, Site},
    node::RouteCondition,
    tags::{TagHistory, Tags},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Settings,
    batch::Batching,
    conditions::{Conditions, shows},
    drift::Drift,
    next_hops::NextHops,
    plan::{Change, Plan, plan},
    table::{Lag, TableCache, table_id, wanted_tags},
};
use crate::{
    context::Context,
    metrics,
    nodes::{
        burst,
        visits::{WATCH_ENDED, first_listing},
    },
};

const RETRIES: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(15));
/// Between the halves of a refused batch.
const PAUSE: Duration = Duration::from_millis(100);

pub struct Reconciler<'a> {
    context: &'a Context,
    settings: &'a Settings,
    hops: &'a watch::Sender<NextHops>,
    conditions: Conditions,
    cache: TableCache,
    batching: Batching,
    drift: Drift,
    retries: Backoff,
    /// The write just before this pass, if it succeeded.
    last_written: Option<RouteTableEdit>,
    tags: TagHistory,
}

/// When the next pass starts.
enum Then {
    AtOnce,
    OnChange,
    /// Changes do not cut this wait short.
    After(Duration),
}

fn read_period(settings: &Settings) -> Duration {
    settings.period.clamp(Duration::from_secs(1), Duration::from_secs(3600))
}

impl<'a> Reconciler<'a> {
    pub fn new(
        context: &'a Context,
        settings: &'a Settings,
        hops: &'a watch::Sender<NextHops>,
        conditions: Conditions,
    ) -> Self {
        Self {
            context,
            settings,
            hops,
            drift: Drift::new(conditions.events.clone(), read_period(settings)),
            conditions,
            cache: TableCache::new(table_id(&context.config), read_period(settings)),
            batching: Batching::default(),
            retries: RETRIES,
            last_written: None,
            tags: TagHistory::default(),
        }
    }

    pub async fn run(mut self) -> anyhow::Result<()> {
        first_listing(self.context).await?;
        let (mut nodes, mut hops) = (self.context.nodes.clone(), self.hops.subscribe());
        loop {
            nodes.mark_unchanged();
            hops.mark_unchanged();
            match self.pass().await {
                Then::AtOnce => {}
                Then::After(wait) => sleep(wait).await,
                Then::OnChange => {
                    let next_read = self.cache.next_read;
                    let due =
                        self.batching.next_release().map_or(next_read, |release| release.min(next_read));
                    tokio::select! {
                        changed = nodes.changed() => changed.context(WATCH_ENDED)?,
                        _ = hops.changed() => {}
                        () = sleep_until(due) => {}
                    }
                    burst::wait_out(&mut nodes).await;
                }
            }
        }
    }

    async fn pass(&mut self) -> Then {
        if let Err(error) = self.cache.refresh(&self.context.arm).await {
            tracing::warn!(table = self.cache.id.name(), %error, "cannot read the route table; retrying");
            return self.back_off(Some(&error));
        }
        let state =
            self.cache.table.as_ref().map_or(ProvisioningState::Succeeded, |table| table.resource.state);
        let lag = self.cache.lag(Instant::now());
        if state.is_busy() || lag == Some(Lag::Routes) {
            self.cache.table = None;
            return self.back_off(None);
        }
        let mut plan = self.plan();
        metrics::routes_checked();
        self.drift.review(&mut plan, self.cache.routes(), Instant::now().into_std());
        let needs_healing = state == ProvisioningState::Failed;
        if needs_healing {
            // A failed table can show routes that never took effect.
            plan.routed.clear();
        }
        let batch = self.batching.select(&plan.changes, Instant::now());
        let tags = if lag.is_none() { self.new_tags(!batch.is_empty()) } else { None };
        let edit = plan.edit(&batch, tags).or_else(|| needs_healing.then(RouteTableEdit::default));
        let last_written = self.last_written.take();
        let Some(edit) = edit else {
            if !self.report(&plan).await {
                return self.back_off(None);
            }
            if plan.changes.is_empty() {
                self.retries = RETRIES;
            }
            return Then::OnChange;
        };
        let (written, _) = tokio::join!(self.write(&edit), self.report(&plan));
        let now = Instant::now();
        if written.is_ok() {
            self.cache.written(&edit, now);
        }
        // Whatever the outcome, only a new read tells what the table holds now.
        let (routes, tags) =
            self.cache.table.take().map(|table| (table.routes, table.tags)).unwrap_or_default();
        match written {
            Ok(()) => {
                self.batching.accepted(&batch);
                self.drift.written(&batch, &routes, now.into_std());
                self.tags.succeeded(&tags, edit.tags.as_ref().unwrap_or(&tags));
                // The same write twice running means that something, such as a policy, undoes it.
                if last_written.as_ref() == Some(&*self.last_written.insert(edit)) {
                    return self.back_off(None);
                }
                self.retries = RETRIES;
                Then::AtOnce
            }
            Err(error) if self.are_tags_to_blame(&edit, &error) => {
                tracing::warn!(table = self.cache.id.name(), %error, "cannot write the route table; retrying without tags");
                Then::After(PAUSE)
            }
            Err(error) => self.failed(&plan, &batch, &error).await,
        }
    }

    /// If they are, the next writes go without them.
    fn are_tags_to_blame(&mut self, edit: &RouteTableEdit, error: &ArmError) -> bool {
        let (is_alone, now) = (edit.routes.is_empty(), Instant::now().into_std());
        edit.tags.as_ref().is_some_and(|sent| self.tags.failed(sent, error, is_alone, now))
    }

    async fn failed(&mut self, plan: &Plan, batch: &[&Change], error: &ArmError) -> Then {
        tracing::warn!(table = self.cache.id.name(), %error, "cannot write the route table; retrying");
        if !matches!(error.kind, ErrorKind::Conflict | ErrorKind::Busy) {
            let message = format!("Cannot write route table {}: {error}", self.cache.id.name());
            batch.iter().for_each(|change| self.conditions.explain(&change.node, &message));
            self.conditions
                .set(plan.changes.iter().map(|change| &*change.node), RouteCondition::Failed)
                .await;
        }
        if error.kind == ErrorKind::Refused {
            self.batching.refused(batch, Instant::now());
            if batch.len() > 1 {
                return Then::After(PAUSE);
            }
        }
        self.back_off(Some(error))
    }

    fn plan(&self) -> Plan {
        let nodes = self.context.nodes.borrow();
        let Some(nodes) = &*nodes else { return Plan::default() };
        self.hops.send_if_modified(|hops| {
            hops.retain(|name, _| nodes.contains_key(name));
            false
        });
        plan(nodes, &self.hops.borrow(), self.cache.routes(), self.settings)
    }

    /// No table is created for its tags alone.
    fn new_tags(&mut self, has_routes_to_write: bool) -> Option<Tags> {
        let current = match &self.cache.table {
            Some(table) => &table.tags,
            None if has_routes_to_write => &Tags::default(),
            None => return None,
        };
        self.tags.expire(Instant::now().into_std());
        let keys = self.tags.observe(current);
        if !keys.is_empty() {
            tracing::info!(
                table = self.cache.id.name(),
                ?keys,
                "Azure changed these tags of the route table; leaving them"
            );
        }
        self.tags.to_write(current, &wanted_tags(&self.context.config, current)?)
    }

    async fn write(&self, edit: &RouteTableEdit) -> Result<(), ArmError> {
        let resource = self.cache.table.as_ref().map(|table| &table.resource);
        let mut body = resource
            .map_or_else(|| RouteTable::new_body(&Site::of(&self.context.config)), |held| held.body());
        edit.apply(&mut body);
        tracing::info!("writing {}{edit}", self.cache.id.short());
        let started = Instant::now();
        let outcome = self.context.arm.put(&self.cache.id, &body, &Precondition::of(resource)).await;
        metrics::routes_written(
            edit.routes.put.len(),
            edit.routes.remove.len(),
            started.elapsed(),
            outcome.is_ok(),
        );
        outcome
    }

    async fn report(&self, plan: &Plan) -> bool {
        for (node, reason) in plan.stuck.iter().filter(|(node, _)| !shows(node, RouteCondition::Failed)) {
            self.conditions.explain(node, reason);
        }
        let (routed, stuck) = tokio::join!(
            self.conditions.set(plan.routed.iter().map(AsRef::as_ref), RouteCondition::Created),
            self.conditions.set(plan.stuck.iter().map(|(node, _)| &**node), RouteCondition::Failed),
        );
        routed && stuck
    }

    fn back_off(&mut self, error: Option<&ArmError>) -> Then {
        Then::After(self.retries.fail().max(error.and_then(|error| error.retry_after).unwrap_or_default()))
    }
}
