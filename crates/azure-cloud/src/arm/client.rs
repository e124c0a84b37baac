//! Requests to ARM. A write that failed is not repeated here: its caller reads and decides again.

use std::{collections::HashSet, sync::Arc, time::Duration};

use azure_core::http::{Method, Pipeline, Request, Url};
use serde_json::Value;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep},
};

use super::{
    ArmError, Body, ErrorKind, Observer, Precondition, Resource, ResourceId, api_version,
    call::{MAX_QUEUE_TIME, Verb},
    conditional_write::HeaderSupport,
    network_quota::NetworkQuota,
    pace::Pace,
    reply::Reply,
    scale_set::{ListBucket, ScaleSetLimits},
    stack,
    throttle::Throttle,
};
use crate::process::WriteGate;

const CALLS_AT_ONCE: usize = 64;
const MAX_PAGES: usize = 10_000;
const MAX_BODY_BYTES: usize = 4_194_304;

pub struct ArmOptions {
    pub endpoint: Url,
    /// Authenticates requests. It must not retry them or follow redirects.
    pub pipeline: Pipeline,
    pub azure_stack: bool,
    /// The least time between two polls of an operation, whatever Azure asks for.
    pub min_poll_gap: Duration,
    pub observer: Option<Observer>,
    pub may_write: Option<WriteGate>,
}

#[derive(Clone)]
pub struct ArmClient(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub options: ArmOptions,
    pub throttle: Throttle,
    pub pace: Pace,
    pub network_quota: NetworkQuota,
    pub scale_sets: ScaleSetLimits,
    pub header_support: HeaderSupport,
    pub slots: Semaphore,
}

impl ArmClient {
    pub fn new(options: ArmOptions) -> Self {
        Self(Arc::new(Shared {
            options,
            throttle: Throttle::default(),
            pace: Pace::default(),
            network_quota: NetworkQuota::default(),
            scale_sets: ScaleSetLimits::default(),
            header_support: HeaderSupport::default(),
            slots: Semaphore::new(CALLS_AT_ONCE),
        }))
    }

    /// Reads a document that need not be a resource, such as an instance view.
    pub async fn get_json(&self, id: &ResourceId, query: &[(&str, &str)]) -> Result<Value, ArmError> {
        Ok(self.send(id, Verb::Get, self.request(Method::Get, self.url(id, query)?)).await?.body())
    }

    /// Reads a resource. `None` is ARM's definite word that it does not exist.
    pub async fn get(&self, id: &ResourceId, query: &[(&str, &str)]) -> Result<Option<Resource>, ArmError> {
        match self.send(id, Verb::Get, self.request(Method::Get, self.url(id, query)?)).await {
            Ok(reply) => {
                let mut resource = self.adapted(id, Resource::from_json(&reply.body())?);
                resource.etag = resource.etag.or_else(|| reply.header("etag").map(str::to_owned));
                Ok(Some(resource))
            }
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Reads every page of a collection, or fails: a partial list looks like missing resources.
    pub async fn list(
        &self,
        collection: &ResourceId,
        query: &[(&str, &str)],
    ) -> Result<Vec<Resource>, ArmError> {
        let (mut resources, mut visited) = (Vec::new(), HashSet::new());
        let mut url = self.url(collection, query)?;
        let mut bucket = self.0.scale_sets.start_list(collection, Instant::now() + MAX_QUEUE_TIME).await?;
        while visited.insert(url.clone()) && visited.len() <= MAX_PAGES {
            let page = match self.get_page(collection, url, bucket.as_deref_mut()).await {
                Ok(reply) => reply.page()?,
                // Only the first page can say that the collection is missing.
                Err(error)
                    if visited.len() > 1
                        && matches!(error.kind, ErrorKind::NotFound | ErrorKind::ScopeNotFound) =>
                {
                    return Err(ArmError { kind: ErrorKind::Unavailable, ..error });
                }
                Err(error) => return Err(error),
            };
            resources.extend(page.value.into_iter().map(|listed| self.adapted(collection, listed.0)));
            match page.next_link.as_deref().filter(|link| !link.is_empty()) {
                Some(link) => url = self.own_url(link)?,
                None => {
                    bucket.iter_mut().for_each(|bucket| bucket.pages = visited.len() as u32);
                    return Ok(resources);
                }
            }
        }
        Err(ArmError::malformed(format!("the pages of {collection} never end")))
    }

    async fn get_page(
        &self,
        collection: &ResourceId,
        url: Url,
        bucket: Option<&mut ListBucket>,
    ) -> Result<Reply, ArmError> {
        if let Some(bucket) = &bucket {
            sleep(bucket.wait_for_page(Instant::now())).await;
        }
        let reply = self.send_for_any_status(collection, Verb::List, self.request(Method::Get, url)).await?;
        if let Some(bucket) = bucket {
            bucket.note(&reply, Instant::now());
        }
        reply.successful(collection)
    }

    fn adapted(&self, id: &ResourceId, resource: Resource) -> Resource {
        if self.0.options.azure_stack { stack::adapt_reply(id, &resource) } else { resource }
    }

    /// Writes a resource and waits for the operation. The reply's ETag is stale by then: read again.
    pub async fn put(
        &self,
        id: &ResourceId,
        body: &Value,
        precondition: &Precondition,
    ) -> Result<(), ArmError> {
        self.put_body(id, &body.into(), precondition).await
    }

    pub async fn put_body(
        &self,
        id: &ResourceId,
        body: &Body,
        precondition: &Precondition,
    ) -> Result<(), ArmError> {
        let request = self.json_request(Method::Put, id, body)?;
        let accepted = self.send_if(id, Verb::Put, request, precondition).await?;
        self.finish(id, Verb::Put, precondition, accepted).await
    }

    /// Deletes a resource and waits for the operation. One that is already gone counts as deleted.
    pub async fn delete(&self, id: &ResourceId, precondition: &Precondition) -> Result<(), ArmError> {
        let request = self.request(Method::Delete, self.url(id, &[])?);
        match self.send_if(id, Verb::Delete, request, precondition).await {
            Ok(accepted) => self.finish(id, Verb::Delete, precondition, accepted).await,
            Err(error) if error.kind == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Runs an action on a resource and waits for the operation.
    pub async fn post(&self, id: &ResourceId, action: &str, body: &Value) -> Result<(), ArmError> {
        let request = self.json_request(Method::Post, &id.join(action), &body.into())?;
        let accepted = self.send(id, Verb::Post, request).await?;
        self.finish(id, Verb::Post, &Precondition::Unchanged(None), accepted).await
    }

    /// Each segment is percent-encoded, so a name cannot add a query or leave its place.
    pub(super) fn url(&self, id: &ResourceId, query: &[(&str, &str)]) -> Result<Url, ArmError> {
        let invalid = || ArmError::new(ErrorKind::Refused, format!("{id:?} is not a valid resource id"));
        // URLs drop tabs and line ends, which could turn one name into another.
        let is_unsafe = |part: &str| matches!(part, "" | "." | "..") || part.contains(char::is_control);
        if !id.as_str().starts_with('/') || id.segments().any(is_unsafe) {
            return Err(invalid());
        }
        let mut url = self.0.options.endpoint.clone();
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(id.segments());
        url.query_pairs_mut()
            .append_pair("api-version", api_version::for_id(id, self.0.options.azure_stack))
            .extend_pairs(query);
        Ok(url)
    }

    /// A link from a reply. The token goes with every request, so it must stay on ARM's host.
    pub(super) fn own_url(&self, link: &str) -> Result<Url, ArmError> {
        let url =
            Url::parse(link).map_err(|error| ArmError::malformed(format!("a link is no URL: {error}")))?;
        if url.origin() != self.0.options.endpoint.origin() {
            let origin = url.origin().ascii_serialization();
            return Err(ArmError::malformed(format!("a link leads to another host, {origin}")));
        }
        Ok(url)
    }

    pub(super) fn min_poll_gap(&self) -> Duration {
        self.0.options.min_poll_gap
    }

    pub(super) fn request(&self, method: Method, url: Url) -> Request {
        let mut request = Request::new(url, method);
        request.insert_header("accept", "application/json");
        request
    }

    fn json_request(&self, method: Method, id: &ResourceId, body: &Body) -> Result<Request, ArmError> {
        let text =
            if self.0.options.azure_stack { stack::adapt_request(id, body).text() } else { body.text() };
        if text.len() > MAX_BODY_BYTES {
            let message =
                format!("the request has {} bytes, and ARM takes at most {MAX_BODY_BYTES}", text.len());
            return Err(ArmError::new(ErrorKind::Refused, message));
        }
        let mut request = self.request(method, self.url(id, &[])?);
        request.insert_header("content-type", "application/json");
        request.set_body(text);
        Ok(request)
    }
}
