//! A watch that keeps a small projection of each object instead of the object.

use std::{collections::BTreeMap, fmt::Debug, pin::pin, sync::Arc};

use futures::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

/// A page is parsed whole before it is projected, so its size sets the peak of memory.
const PAGE_SIZE: u32 = 100;

pub const NODE_WATCH_ENDED: &str = "the Node watch has ended";

/// Projections by `namespace/name`, or by name for cluster-wide objects.
pub type Listing<T> = BTreeMap<String, Arc<T>>;

/// `None` until the first list is complete, so that a partial view is never acted on.
pub type Watched<T> = watch::Receiver<Option<Listing<T>>>;

/// Returns the view and the future that keeps it current. Readers wake only when a projection
/// changes, and objects that project to `None` are left out.
pub fn watch<K, T, P>(api: Api<K>, project: P) -> (Watched<T>, impl Future<Output = ()> + Send)
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    T: PartialEq + Send + Sync,
    P: Fn(&K) -> Option<T> + Send,
{
    watch_with_deletions(api, project, |_| {})
}

/// Also reports each deletion that is seen, before the view shows it. An object that is merely
/// missing from a new list is not reported: it may be one that a restore has yet to bring back.
pub fn watch_with_deletions<K, T, P, D>(
    api: Api<K>,
    project: P,
    on_deletion: D,
) -> (Watched<T>, impl Future<Output = ()> + Send)
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    T: PartialEq + Send + Sync,
    P: Fn(&K) -> Option<T> + Send,
    D: Fn(&K) + Send,
{
    let (sender, receiver) = watch::channel(None::<Listing<T>>);
    let keep_current = async move {
        let mut events =
            pin!(watcher(api, watcher::Config::default().page_size(PAGE_SIZE)).default_backoff());
        let mut relisted = Listing::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(watcher::Event::Init) => relisted.clear(),
                Ok(watcher::Event::InitApply(object)) => {
                    relisted.extend(project(&object).map(|item| (key(&object), Arc::new(item))));
                }
                Ok(watcher::Event::InitDone) => {
                    drop(sender.send_replace(Some(std::mem::take(&mut relisted))))
                }
                Ok(watcher::Event::Apply(object)) => update(&sender, key(&object), project(&object)),
                Ok(watcher::Event::Delete(object)) => {
                    on_deletion(&object);
                    update(&sender, key(&object), None);
                }
                Err(error) => {
                    tracing::warn!(kind = %K::kind(&()), %error, "watch failed; retrying")
                }
            }
        }
    };
    (receiver, keep_current)
}

fn key(object: &impl Resource) -> String {
    match object.namespace() {
        Some(namespace) => format!("{namespace}/{}", object.name_any()),
        None => object.name_any(),
    }
}

fn update<T: PartialEq>(sender: &watch::Sender<Option<Listing<T>>>, key: String, item: Option<T>) {
    sender.send_if_modified(|listing| match (listing, item) {
        (Some(listing), Some(item)) if listing.get(&key).is_none_or(|current| **current != item) => {
            listing.insert(key, Arc::new(item));
            true
        }
        (Some(listing), None) => listing.remove(&key).is_some(),
        _ => false,
    });
}
