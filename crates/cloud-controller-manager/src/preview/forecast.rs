//! Runs the controller's engine to rest against a replica of Azure, on a clock of its own.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use azure_cloud::arm::{ArmError, ErrorKind, ResourceId, ResourceType};
use futures::{StreamExt, stream};
use serde_json::Value;
use tracing::subscriber::{NoSubscriber, with_default};

use super::{Forecast, Inputs, replica::Replica};
use crate::{
    cluster::Severity,
    load_balancer::{
        engine::{Engine, LockState, Read, Request, Step, WriteTask},
        intent::{Goal, Service, Uid},
        plan::Action,
        snapshot::{Query, QueryResult},
        status::patch_for,
    },
};

const READS_AT_ONCE: usize = 16;
/// Longer than the engine holds a write back to gather changes, or waits to look at something again.
const PATIENCE: Duration = Duration::from_secs(3);
/// Longer than the engine's slowest refresh. Some writes follow only from what a refresh shows.
const LEAP: Duration = Duration::from_secs(3601);
const MOST_LEAPS: usize = 8;
const MOST_STEPS: usize = 20_000;
const MOST_WRITES_OF_ONE_RESOURCE: usize = 100;

struct Run<R> {
    engine: Engine,
    read: R,
    now: Instant,
    replica: Replica,
    services: BTreeMap<Uid, Arc<Service>>,
    write_counts: BTreeMap<ResourceId, usize>,
    forecast: Forecast,
}

/// `read` is asked for each source at most once, and is all the I/O that there is.
pub async fn forecast(
    mut engine: Engine,
    inputs: Inputs,
    read: impl AsyncFn(&Query) -> Result<QueryResult, ArmError>,
) -> anyhow::Result<Forecast> {
    let now = Instant::now();
    engine.observe_nodes(&inputs.nodes, now);
    engine.observe_endpoints(inputs.endpoints);
    engine.observe_unready_endpoint_nodes(inputs.unready_endpoint_nodes);
    let services: BTreeMap<_, _> =
        inputs.services.into_iter().map(|service| (service.uid.clone(), service)).collect();
    let forecast =
        Forecast { services: services.clone(), stand_ins: inputs.stand_ins, ..Forecast::default() };
    let (replica, write_counts) = Default::default();
    let mut run = Run { engine, read, now, replica, services, write_counts, forecast };
    run.forecast.present = run.come_to_rest(&LockState::Pending).await?.outcomes;
    let mut last = run.converge().await?;
    // As for a running controller, which knows where each Service was before its edit.
    if !inputs.edits.is_empty() {
        inputs.edits.into_iter().for_each(|service| run.edit(service));
        last = run.converge().await?;
    }
    Ok(run.finish(last))
}

impl<R: AsyncFn(&Query) -> Result<QueryResult, ArmError>> Run<R> {
    async fn converge(&mut self) -> anyhow::Result<Step> {
        for leap in 0..MOST_LEAPS {
            let writes = self.replica.writes;
            let step = self.come_to_rest(&LockState::Held).await?;
            let awaits_deletion =
                leap == 0 && step.orphans.iter().any(|orphan| orphan.spared_because.is_none());
            if self.replica.writes == writes && !awaits_deletion {
                return Ok(step);
            }
            self.now += LEAP;
        }
        bail!("the planned writes never end")
    }

    async fn come_to_rest(&mut self, lock_state: &LockState) -> anyhow::Result<Step> {
        let mut deadline = self.now + PATIENCE;
        for _ in 0..MOST_STEPS {
            self.engine.observe_services(self.services.values());
            let step = silently(|| self.engine.step(self.now, lock_state));
            self.note_warnings(&step);
            let has_patched = *lock_state == LockState::Held && self.patch_services(&step);
            self.answer(&step.reads).await;
            step.tasks.iter().try_for_each(|task| self.carry_out(task))?;
            if has_patched || !step.tasks.is_empty() {
                deadline = self.now + PATIENCE;
            } else if step.reads.is_empty() {
                match step.wake_at.filter(|at| *at < deadline) {
                    Some(at) => self.now = self.now.max(at),
                    None => return Ok(step),
                }
            }
            tokio::task::yield_now().await;
        }
        bail!("the plan does not come to rest")
    }

    async fn answer(&mut self, reads: &[Read]) {
        let unknown = reads.iter().map(|read| &read.query).filter(|query| !self.replica.knows(query));
        let calls = stream::iter(unknown).map(async |query| (query.clone(), (self.read)(query).await));
        for (query, outcome) in calls.buffered(READS_AT_ONCE).collect::<Vec<_>>().await {
            self.replica.record(query, outcome);
        }
        for read in reads {
            silently(|| self.engine.read_finished(read, self.replica.answer(&read.query), self.now));
        }
    }

    fn carry_out(&mut self, task: &WriteTask) -> anyhow::Result<()> {
        let (write, forecast) = (&task.write, &mut self.forecast);
        let count = self.write_counts.entry(write.id.clone()).or_default();
        *count += 1;
        ensure!(
            *count <= MOST_WRITES_OF_ONE_RESOURCE,
            "the planned writes of {} never end",
            write.id.short()
        );
        forecast.written.entry(write.subject()).or_default().extend(write.services.iter().cloned());
        forecast.deleted.extend(matches!(task.request, Request::Delete).then(|| write.id.clone()));
        forecast
            .migrated
            .extend(matches!(write.action, Action::MigratePool { .. }).then(|| write.id.clone()));
        let completion = self.replica.carry_out(task, &mut forecast.stand_ins);
        silently(|| self.engine.write_finished(task, completion, self.now));
        Ok(())
    }

    /// Returns whether any finalizer or status has changed.
    fn patch_services(&mut self, step: &Step) -> bool {
        let mut has_patched = false;
        for (uid, outcome) in &step.outcomes {
            let Some(known) = self.engine.cluster().services.get(uid) else { continue };
            let Some(patch) = patch_for(&known.service, &outcome.state) else { continue };
            match patched(&known.service, &patch) {
                Some(next) if next == *known.service => continue,
                Some(next) => self.services.insert(uid.clone(), Arc::new(next)),
                None => self.services.remove(uid),
            };
            has_patched = true;
        }
        has_patched
    }

    fn edit(&mut self, mut service: Service) {
        let is_served = matches!(service.goal, Goal::Serve(_) | Goal::Invalid(_));
        if let Some(last) = self.services.get(&service.uid).filter(|_| is_served) {
            (service.has_finalizer, service.published) = (last.has_finalizer, last.published.clone());
        }
        let (uid, service) = (service.uid.clone(), Arc::new(service));
        self.forecast.warnings.remove(&uid);
        self.forecast.services.entry(uid.clone()).or_insert_with(|| service.clone());
        self.services.insert(uid, service);
    }

    fn note_warnings(&mut self, step: &Step) {
        for (uid, outcome) in &step.outcomes {
            let own = self.services.get(uid).into_iter().flat_map(|service| &service.notices);
            for notice in own.chain(&outcome.notices).filter(|notice| notice.severity == Severity::Warning) {
                let warnings = self.forecast.warnings.entry(uid.clone()).or_default();
                if !warnings.contains(notice) {
                    warnings.push(notice.clone());
                }
            }
        }
    }

    /// A missing group that an annotation names blocks that Service, and hides nothing from the others.
    fn is_a_services_typo(&self, query: &Query, error: &ArmError) -> bool {
        let (Query::List(id) | Query::Get(id)) = query else { return false };
        let names_it = |service: &Arc<Service>| {
            let group = match id.resource_type() {
                Some(ResourceType::PublicIp) => service.lenient.ip_resource_group.as_ref(),
                Some(ResourceType::PrivateLinkService) => {
                    service.lenient.private_link_resource_group.as_ref()
                }
                _ => None,
            };
            group.is_some_and(|group| group.eq_ignore_ascii_case(id.resource_group()))
        };
        error.kind == ErrorKind::ScopeNotFound
            && self.services.values().chain(self.forecast.services.values()).any(names_it)
    }

    /// A cloud can lack Private Link, and an identity needs no right to it while no Service asks for a link.
    fn is_about_unused_links(&self, query: &Query, error: &ArmError) -> bool {
        let mut services = self.services.values().chain(self.forecast.services.values());
        matches!(query, Query::List(id) if id.resource_type() == Some(ResourceType::PrivateLinkService))
            && (error.is_unsupported_type()
                || (error.status == Some(403) && !services.any(|service| service.lenient.wants_private_link)))
    }

    fn finish(self, last: Step) -> Forecast {
        let failures = self.replica.failures().filter(|(query, error)| {
            !self.is_a_services_typo(query, error) && !self.is_about_unused_links(query, error)
        });
        let unread = failures.map(|(query, error)| super::read_failure(query, error)).collect();
        let published = self.services.into_iter().map(|(uid, service)| (uid, service.published.clone()));
        Forecast {
            after: self.replica.resources(),
            before: self.replica.read,
            busy: self.replica.busy,
            published: published.collect(),
            outcomes: last.outcomes,
            orphans: last.orphans,
            unread,
            ..self.forecast
        }
    }
}

/// `None` once its finalizer has let it go.
fn patched(service: &Service, patch: &Value) -> Option<Service> {
    let mut next = service.clone();
    next.has_finalizer |= patch["metadata"]["finalizers"].is_array();
    if let Some(ingress) = patch.pointer("/status/loadBalancer/ingress") {
        next.published =
            ingress.as_array()?.iter().filter_map(|entry| entry["ip"].as_str()?.parse().ok()).collect();
    }
    Some(next)
}

/// What the engine logs would read as if it had happened.
fn silently<T>(work: impl FnOnce() -> T) -> T {
    with_default(NoSubscriber::default(), work)
}
