//! `--dry-run`: the plan, made again whenever the cluster changes and once in each refresh period.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context as _, bail};
use azure_cloud::process::describe;
use futures::future::{OptionFuture, join};
use k8s_openapi::api::{core::v1 as core, discovery::v1::EndpointSlice};
use kube::Api;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Inputs, Kind, Report, Survey, Verdict, inputs::needs_endpoints};
use crate::{
    cluster::{Listing, Watched, watch},
    context::Context,
    flags::Flags,
    load_balancer::{endpoint_slices::SliceNodes, intent::Service, plan::OrphanKind},
    metrics,
    nodes::visits::{WATCH_ENDED, reporting},
};

/// Every comparison reads Azure, on the quota of the controller that does the real work.
const SHORTEST_GAP: Duration = Duration::from_secs(10);
const MACHINE_MEMORY: Duration = Duration::from_secs(600);

pub async fn run(context: Context, flags: Flags) -> anyhow::Result<()> {
    let (config, client) = (context.config.clone(), &context.watch_kube);
    let needs_slices = needs_endpoints(&config, &flags);
    let (services, follow_services) = watch(Api::<core::Service>::all(client.clone()), move |service| {
        Some(Service::read(service, &config))
    });
    let (slices, follow_slices) =
        needs_slices.then(|| watch(Api::<EndpointSlice>::all(client.clone()), SliceNodes::read)).unzip();
    tokio::select! {
        outcome = reporting(&context.progress, compare(&context, &flags, services, slices)) => outcome,
        _ = join(follow_services, OptionFuture::from(follow_slices)) => bail!("a watch ended"),
    }
}

async fn compare(
    context: &Context,
    flags: &Flags,
    mut services: Watched<Service>,
    mut slices: Option<Watched<SliceNodes>>,
) -> anyhow::Result<()> {
    let (mut nodes, period) = (context.nodes.clone(), flags.upkeep.refresh_period);
    let (mut survey, mut surveyed_at, mut log) = (Survey::default(), Instant::now(), Log::default());
    loop {
        if nodes.has_changed()? || surveyed_at.elapsed() > MACHINE_MEMORY {
            (survey, surveyed_at) = (Survey::default(), Instant::now());
        }
        let mut inputs = Inputs {
            services: listing(&mut services).await?.into_values().collect(),
            nodes: listing(&mut nodes).await?.into_values().collect(),
            ..Inputs::default()
        };
        if let Some(slices) = &mut slices {
            let slices = listing(slices).await?;
            inputs.endpoints = SliceNodes::endpoints(slices.values());
            inputs.unready_endpoint_nodes = SliceNodes::unready_endpoint_nodes(slices.values());
        }
        match survey.forecast(context, flags, inputs).await.map(|forecast| Report::of(&forecast)) {
            Ok(report) => {
                export(&report);
                log.tell(&report);
                // The other controller may be about to write these machines.
                if report.changes().any(|change| change.kind == Kind::Member) {
                    survey = Survey::default();
                }
            }
            Err(error) => {
                metrics::set_dry_run_differences(&[("unread", 1)]);
                tracing::warn!(error = describe(error.as_ref()), "dry run: cannot plan");
                log = Log::default();
            }
        }
        let due = Instant::now() + period;
        sleep(period.min(SHORTEST_GAP)).await;
        // A clone waits, so that the change is still there for the next round to see.
        let mut node_changes = nodes.clone();
        tokio::select! {
            _ = services.changed() => {}
            _ = node_changes.changed() => {}
            Some(_) = OptionFuture::from(slices.as_mut().map(Watched::changed)) => {}
            () = sleep_until(due) => {}
        }
    }
}

async fn listing<T>(watched: &mut Watched<T>) -> anyhow::Result<Listing<T>> {
    Ok(watched.wait_for(Option::is_some).await.context(WATCH_ENDED)?.clone().unwrap_or_default())
}

/// The differences add up to zero exactly when `plan` would say "No changes".
fn export(report: &Report) {
    let changes = Kind::ALL
        .map(|(kind, label, _)| (label, report.changes().filter(|change| change.kind == kind).count()));
    metrics::set_dry_run_differences(&changes);
    metrics::set_dry_run_differences(&[("blocked", report.blocked.len()), ("unread", report.unread.len())]);
    let orphans =
        |kind: OrphanKind| report.orphans.iter().filter(|orphan| orphan.kind == kind.name()).count();
    metrics::set_orphans(&OrphanKind::ALL.map(|kind| (kind.name(), orphans(kind))));
}

/// The lines of the last comparison, so that each is logged once for as long as it holds.
#[derive(Default)]
struct Log(Option<BTreeSet<String>>);

impl Log {
    fn tell(&mut self, report: &Report) {
        let changes = report.groups.iter().flat_map(|group| {
            group.changes.iter().map(|change| {
                let risk = change.risk.as_ref().map(|risk| format!(" ! {risk}")).unwrap_or_default();
                format!("{}: {change}{risk}", group.subject)
            })
        });
        let blocked =
            report.blocked.iter().map(|remark| format!("{} is blocked: {}", remark.subject, remark.message));
        let unread = report.unread.iter().map(|what| format!("cannot read {what}"));
        let lines: Vec<_> = changes.chain(blocked).chain(unread).collect();
        let last = self.0.replace(lines.iter().cloned().collect());
        if last == self.0 {
            return;
        }
        for line in lines.iter().filter(|line| last.as_ref().is_none_or(|last| !last.contains(*line))) {
            tracing::info!("dry run: {line}");
        }
        match report.verdict {
            Verdict::Incomplete => tracing::warn!("dry run: {}", report.summary()),
            _ => tracing::info!("dry run: {}", report.summary()),
        }
    }
}
