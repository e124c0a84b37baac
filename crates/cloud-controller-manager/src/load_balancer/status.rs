//! Finalizers and status. Both go by `services/status`, as the roles that clusters already have expect.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use azure_cloud::backoff::Backoff;
use k8s_openapi::api::core::v1 as core;
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{
    intent::{FINALIZER, Goal, Service, Uid},
    plan::{Cluster, State, is_published},
};
use crate::cluster::{call, refusal_status};

const RETRIES: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));

/// The patch that a Service needs. It applies only to the version that was planned for.
pub fn patch_for(service: &Service, state: &State) -> Option<Value> {
    let mut patch = match (&service.goal, state) {
        _ if service.version.is_empty() => return None,
        (Goal::Serve(_) | Goal::Invalid(_), _) if !service.has_finalizer => {
            json!({"metadata": {"finalizers": [FINALIZER]}})
        }
        (_, State::Ready(addresses)) if !is_published(addresses, &service.published) => {
            let ingress: Vec<_> = addresses.iter().map(|address| json!({"ip": address})).collect();
            json!({"status": {"loadBalancer": {"ingress": ingress}}})
        }
        (_, State::Removed) if service.has_finalizer || !service.published.is_empty() => json!({
            "metadata": {"$deleteFromPrimitiveList/finalizers": [FINALIZER]},
            "status": {"loadBalancer": {"ingress": null}},
        }),
        _ => return None,
    };
    patch["metadata"]["resourceVersion"] = service.version.clone().into();
    Some(patch)
}

struct Attempt {
    version: String,
    /// Unset while it runs, and once only a newer version can help.
    retry_at: Option<Instant>,
    backoff: Backoff,
}

pub struct Patched {
    uid: Uid,
    version: String,
    must_retry: bool,
}

pub struct Patcher {
    client: Client,
    attempts: HashMap<Uid, Attempt>,
}

impl Patcher {
    pub fn new(client: Client) -> Self {
        Self { client, attempts: HashMap::new() }
    }

    pub fn next_call(
        &mut self,
        service: &Service,
        state: &State,
        now: Instant,
    ) -> Option<impl Future<Output = Patched> + use<>> {
        let last = self.attempts.get(&service.uid).filter(|last| last.version == service.version);
        if last.is_some_and(|last| last.retry_at.is_none_or(|at| now < at)) {
            return None;
        }
        let patch = Patch::Strategic(patch_for(service, state)?);
        let (uid, name, version) = (service.uid.clone(), service.name.clone(), service.version.clone());
        let backoff = last.map_or(RETRIES, |last| last.backoff);
        self.attempts.insert(uid.clone(), Attempt { version: version.clone(), retry_at: None, backoff });
        let (api, key) =
            (Api::<core::Service>::namespaced(self.client.clone(), &service.namespace), service.key());
        Some(async move {
            let outcome = call(api.patch_status(&name, &PatchParams::default(), &patch)).await;
            // After a conflict or a deletion, the watch brings what happened.
            let failure = outcome.err().filter(|error| !matches!(refusal_status(error), Some(404 | 409)));
            failure.iter().for_each(
                |error| tracing::warn!(service = key, %error, "cannot patch a Service; trying again"),
            );
            Patched { uid, version, must_retry: failure.is_some() }
        })
    }

    pub fn finished(&mut self, patched: &Patched, now: Instant) {
        if let Some(attempt) = self
            .attempts
            .get_mut(&patched.uid)
            .filter(|attempt| patched.must_retry && attempt.version == patched.version)
        {
            attempt.retry_at = Some(now + attempt.backoff.fail());
        }
    }

    pub fn forget_stale(&mut self, cluster: &Cluster) {
        self.attempts.retain(|uid, attempt| {
            cluster.services.get(uid).is_some_and(|known| known.service.version == attempt.version)
        });
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.attempts.values().filter_map(|attempt| attempt.retry_at).filter(|at| *at > now).min()
    }
}
