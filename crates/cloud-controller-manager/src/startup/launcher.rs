//! Gives each controller its `Context`, and runs them all.

use std::sync::Arc;

use anyhow::{Context as _, bail};
use azure_cloud::{arm::ArmClient, compute::Machines, config::CloudConfig, process::kube_client};
use futures::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use k8s_openapi::api::core::v1::Node;
use kube::Api;

use super::{Process, node_filter, service_accounts::client_as};
use crate::{
    cluster::{NodeInfo, node_labels, watch},
    context::Context,
    controllers,
    flags::Controller,
    preview::dry_run,
    progress::Progress,
};

pub struct Launcher<'a> {
    process: &'a Process,
    /// What every controller's `Context` starts from.
    common: Context,
    running: FuturesUnordered<LocalBoxFuture<'static, anyhow::Result<()>>>,
}

impl<'a> Launcher<'a> {
    pub(super) async fn run(
        process: &'a Process,
        config: Arc<CloudConfig>,
        arm: ArmClient,
    ) -> anyhow::Result<()> {
        let watch_kube = kube_client(process.kube.clone(), process.kube_options())?;
        let selectors = config.load_balancer.entries.iter().filter_map(|entry| entry.node_selector.as_ref());
        let labels =
            node_labels::Kept::for_selectors(selectors.chain(&process.flags.node_filter_requirements));
        let (nodes, follow_nodes) =
            watch(Api::<Node>::all(watch_kube.clone()), move |node| Some(labels.trim(NodeInfo::from(node))));
        tokio::spawn(follow_nodes);
        let common = Context {
            machines: Arc::new(Machines::new(arm.clone(), config.clone())),
            config,
            arm,
            cluster_name: process.flags.cluster_name.clone(),
            kube: watch_kube.clone(),
            provider_kube: client_as(process, "azure-cloud-provider", process.kube_options())?,
            watch_kube,
            nodes,
            progress: Progress::default(),
        };
        if process.flags.dry_run {
            tracing::info!("dry run: no controller is started, and nothing is written");
            let progress = process.health.follow(Controller::LoadBalancers);
            return dry_run::run(Context { progress, ..common }, process.flags.clone()).await;
        }
        let mut launcher = Self { process, common, running: FuturesUnordered::new() };
        controllers::add_all(&mut launcher, &process.flags);
        match launcher.running.next().await {
            Some(outcome) => outcome,
            None => std::future::pending().await,
        }
    }

    /// Does nothing if the flags turn the controller off.
    pub fn add<F>(&mut self, controller: Controller, run: impl FnOnce(Context) -> F)
    where
        F: Future<Output = anyhow::Result<()>> + 'static,
    {
        if !self.process.flags.runs(controller) {
            return;
        }
        tracing::info!(controller = controller.name(), "starting a controller");
        let work = self.context(controller).map(run);
        self.running.push(
            async move {
                work?.await.with_context(|| format!("the {} controller failed", controller.name()))?;
                bail!("the {} controller stopped", controller.name())
            }
            .boxed_local(),
        );
    }

    fn context(&self, controller: Controller) -> anyhow::Result<Context> {
        let account = match controller {
            Controller::Initialise | Controller::Lifecycle | Controller::PodCidrs => "node-controller",
            Controller::OutOfService => "azure-cloud-provider",
            Controller::Routes => "route-controller",
            Controller::LoadBalancers => "service-controller",
        };
        let filter = self.process.flags.node_filter_requirements.as_ref();
        Ok(Context {
            kube: client_as(self.process, account, self.process.kube_options())?,
            nodes: node_filter::view(controller, filter, self.common.nodes.clone()),
            progress: self.process.health.follow(controller),
            ..self.common.clone()
        })
    }
}
