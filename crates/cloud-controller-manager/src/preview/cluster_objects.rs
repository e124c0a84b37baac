//! Lists the Kubernetes objects that a forecast needs, once.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc};

use anyhow::Context as _;
use azure_cloud::config::CloudConfig;
use k8s_openapi::api::{core::v1 as core, discovery::v1::EndpointSlice};
use kube::{Api, Resource, api::ListParams};
use serde::de::DeserializeOwned;

use super::forecast::Inputs;
use crate::{
    cluster::call,
    context::Context,
    flags::Flags,
    load_balancer::{endpoint_slices::SliceNodes, intent::Service},
};

const PAGE_SIZE: u32 = 500;

pub struct ClusterObjects {
    pub services: Vec<core::Service>,
    slices: Vec<Arc<SliceNodes>>,
}

impl ClusterObjects {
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
    flags.load_balancers.drain_nodes || !config.load_balancer.entries.is_empty()
}

pub(super) async fn list<K, T>(
    client: &kube::Client,
    project: impl Fn(K) -> Option<T>,
) -> anyhow::Result<Vec<T>>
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
