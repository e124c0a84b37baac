//! The cluster as a forecast takes it, and clients that cannot write.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc};

use anyhow::Context as _;
use azure_cloud::{
    cloud::Hooks,
    compute::Machines,
    config::CloudConfig,
    process::{KubeOptions, WriteGate, kube_client},
};
use k8s_openapi::api::{core::v1 as core, discovery::v1::EndpointSlice};
use kube::{Api, Resource, api::ListParams};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::StandIns;
use crate::{
    cluster::{NodeInfo, call},
    context::Context,
    flags::Flags,
    load_balancer::{endpoint_slices::SliceNodes, intent::Service, plan::EndpointNodes},
    progress::Progress,
    startup::{self, ConfigSource},
};

const PAGE_SIZE: u32 = 500;

#[derive(Default)]
pub struct Inputs {
    pub services: Vec<Arc<Service>>,
    pub nodes: Vec<Arc<NodeInfo>>,
    pub endpoints: EndpointNodes,
    pub unready_endpoint_nodes: EndpointNodes,
    /// Services as a manifest would leave them.
    pub edits: Vec<Service>,
    pub stand_ins: StandIns,
}

/// Acts as the caller throughout: the token of a service account would take a write.
pub async fn connect(flags: &Flags) -> anyhow::Result<Context> {
    let closed: WriteGate = Arc::new(|| false);
    let options = KubeOptions { may_write: Some(closed.clone()), ..flags.kube.options() };
    let kube = kube_client(flags.kube.config().await?, options)?;
    let source = ConfigSource::new(flags, async || Ok(kube.clone())).await?;
    let config = source.parse(&source.read().await?, flags)?;
    config.log_warnings();
    let hooks = Hooks { may_write: Some(closed), must_sign_in: true, ..Hooks::default() };
    let arm = startup::connect(&config, hooks).await.context(source.to_string())?;
    let nodes = list(&kube, |node: core::Node| Some(NodeInfo::from(&node))).await?;
    let nodes = nodes.into_iter().map(|node| (node.name.clone(), Arc::new(node))).collect();
    let config = Arc::new(config.cloud);
    Ok(Context {
        machines: Arc::new(Machines::new(arm.clone(), config.clone())),
        config,
        arm,
        cluster_name: flags.cluster_name.clone(),
        provider_kube: kube.clone(),
        watch_kube: kube.clone(),
        kube,
        nodes: watch::channel(Some(nodes)).1,
        progress: Progress::default(),
    })
}

/// What one list of each kind shows.
pub struct Objects {
    pub services: Vec<core::Service>,
    slices: Vec<Arc<SliceNodes>>,
}

impl Objects {
    pub async fn list(context: &Context, flags: &Flags) -> anyhow::Result<Self> {
        let slim = |mut service: core::Service| {
            service.metadata.managed_fields = None;
            Some(service)
        };
        let slices = match needs_endpoints(&context.config, flags) {
            false => Vec::new(),
            true => {
                list(&context.kube, |slice: EndpointSlice| SliceNodes::read(&slice).map(Arc::new)).await?
            }
        };
        Ok(Self { services: list(&context.kube, slim).await?, slices })
    }

    pub fn inputs(&self, context: &Context) -> Inputs {
        Inputs {
            services: self
                .services
                .iter()
                .map(|service| Arc::new(Service::read(service, &context.config)))
                .collect(),
            nodes: context.nodes.borrow().iter().flat_map(BTreeMap::values).cloned().collect(),
            endpoints: SliceNodes::endpoints(&self.slices),
            unready_endpoint_nodes: SliceNodes::unready_endpoint_nodes(&self.slices),
            ..Inputs::default()
        }
    }
}

pub(super) fn needs_endpoints(config: &CloudConfig, flags: &Flags) -> bool {
    flags.upkeep.drain_nodes || !config.load_balancer.entries.is_empty()
}

async fn list<K, T>(client: &kube::Client, project: impl Fn(K) -> Option<T>) -> anyhow::Result<Vec<T>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
{
    let (api, mut page) = (Api::<K>::all(client.clone()), ListParams::default().limit(PAGE_SIZE));
    let mut items = Vec::new();
    loop {
        let listed =
            call(api.list(&page)).await.with_context(|| format!("cannot list {}", K::plural(&())))?;
        items.extend(listed.items.into_iter().filter_map(&project));
        match listed.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => page = page.continue_token(&token),
            None => return Ok(items),
        }
    }
}
