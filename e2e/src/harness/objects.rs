//! Kubernetes objects as plain JSON, read and written by the administrator.

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Event, Node, Service};
use kube::Resource;
use kube::api::{Api, ApiResource, DynamicObject, Patch};
use serde_json::{Value, json};

use super::Cluster;
use crate::json::Json;

pub struct Objects {
    api: Api<DynamicObject>,
    resource: ApiResource,
}

impl Objects {
    pub async fn create(&self, mut object: Value) -> Result<Value> {
        object.fill(json!({"apiVersion": self.resource.api_version, "kind": self.resource.kind}));
        Ok(json!(self.api.create(&Default::default(), &serde_json::from_value(object)?).await?))
    }

    pub async fn get(&self, name: &str) -> Result<Value> {
        Ok(json!(self.api.get(name).await?))
    }

    pub async fn list(&self) -> Result<Vec<Value>> {
        Ok(self.api.list(&Default::default()).await?.iter().map(|object| json!(object)).collect())
    }

    /// A JSON merge patch: null removes a key, and a list replaces a list.
    pub async fn patch(&self, name: &str, patch: Value) -> Result<Value> {
        Ok(json!(self.api.patch(name, &Default::default(), &Patch::Merge(patch)).await?))
    }

    /// A strategic merge patch of `status`, so that conditions merge by type.
    pub async fn patch_status(&self, name: &str, status: Value) -> Result<Value> {
        let patch = Patch::Strategic(json!({"status": status}));
        Ok(json!(self.api.patch_status(name, &Default::default(), &patch).await?))
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        self.api.delete(name, &Default::default()).await?;
        Ok(())
    }

    pub async fn check_gone(&self, name: &str) -> Result<()> {
        ensure!(self.api.get_opt(name).await?.is_none(), "{} {name} still exists", self.resource.kind);
        Ok(())
    }
}

impl Cluster {
    /// Objects without a namespace, or those of all namespaces.
    pub fn objects<K: Resource<DynamicType = ()>>(&self) -> Objects {
        let resource = ApiResource::erase::<K>(&());
        Objects { api: Api::all_with(self.client(), &resource), resource }
    }

    pub fn objects_in<K: Resource<DynamicType = ()>>(&self, namespace: &str) -> Objects {
        let resource = ApiResource::erase::<K>(&());
        Objects { api: Api::namespaced_with(self.client(), namespace, &resource), resource }
    }

    pub fn nodes(&self) -> Objects {
        self.objects::<Node>()
    }

    pub fn services(&self) -> Objects {
        self.objects_in::<Service>("default")
    }

    pub fn leases(&self) -> Objects {
        self.objects_in::<Lease>("kube-system")
    }

    /// Waits for an event of this type (`Normal` or `Warning`) whose reason or message has every word.
    pub async fn event(&self, object: &str, event_type: &str, words: &[&str]) -> Result<String> {
        self.until(&format!("{object} has a {event_type} event with {words:?}"), async || {
            let events = self.objects::<Event>().list().await?;
            let texts: Vec<_> = (events.iter())
                .filter(|event| {
                    event.text("/involvedObject/name") == object && event.text("/type") == event_type
                })
                .map(|event| format!("{}: {}", event.text("/reason"), event.text("/message")))
                .collect();
            let found = texts.iter().find(|text| words.iter().all(|word| text.contains(word)));
            found.cloned().ok_or_else(|| anyhow::anyhow!("it has {texts:?}"))
        })
        .await
    }
}
