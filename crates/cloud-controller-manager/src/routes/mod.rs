//! One route for each pod CIDR. Whatever changes during a write rides in the next one.

mod apply;
mod batch;
mod conditions;
mod drift;
mod names;
mod next_hops;
mod plan;
pub(crate) mod preview;
mod table;
#[cfg(test)]
mod tests;

use std::time::Duration;

use ipnet::IpNet;
use kube::{Api, core::Selector};
use tokio::sync::watch;

pub(crate) use self::table::table_id;
use self::{apply::Reconciler, conditions::Conditions};
use crate::{cluster::Recorder, context::Context, nodes::visits::reporting};

#[derive(Clone, Debug)]
pub struct Settings {
    /// Routes to parts of these ranges are ours.
    pub cluster_cidrs: Vec<IpNet>,
    /// `--route-reconciliation-period`: how often the table is read for other people's changes.
    pub period: Duration,
    /// Nodes outside it are routed where possible, but never marked as unavailable: they may have no VM.
    pub filter: Selector,
}

pub async fn run(context: Context, settings: Settings) -> anyhow::Result<()> {
    if context.config.route_table_name.is_empty() {
        tracing::error!("no routes are written: set routeTableName, or pass --configure-cloud-routes=false");
        return reporting(&context.progress, std::future::pending()).await;
    }
    let (events, delivery) = Recorder::new(context.kube.clone(), "route_controller");
    let conditions =
        Conditions { api: Api::all(context.kube.clone()), events, filter: settings.filter.clone() };
    let hops = watch::Sender::default();
    tokio::select! {
        outcome = next_hops::follow(&context,  &hops) => outcome,
        outcome = Reconciler::new(&context, &settings, &hops, conditions).run() => outcome,
        () = delivery => Ok(()),
    }
}
