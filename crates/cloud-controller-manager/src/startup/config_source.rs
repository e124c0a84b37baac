//! Where the cloud config comes from: a file or a Secret, never both.

use std::{fmt, future::ready, time::Duration};

use anyhow::{Context, ensure};
use azure_cloud::{
    config::{Loaded, process_environment, read_file},
    process::{describe, flags::given},
};
use futures::{
    Stream, StreamExt,
    stream::{self, LocalBoxStream},
};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client,
    runtime::{WatchStreamExt, watcher},
};

use crate::{
    cluster::call,
    flags::{Controller, Flags},
};

/// Reading the path again follows a projected volume's swap of symlinks, which file events miss.
const FILE_POLL_PERIOD: Duration = Duration::from_secs(1);

/// The config's bytes, or why there are none.
pub type Reading = Result<Vec<u8>, String>;

#[derive(Clone)]
pub enum ConfigSource {
    File(String),
    Secret { client: Client, namespace: String, name: String, key: String },
}

impl fmt::Display for ConfigSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "cloud config {path}"),
            Self::Secret { namespace, name, key, .. } => {
                write!(f, "cloud config {key} in Secret {namespace}/{name}")
            }
        }
    }
}

impl ConfigSource {
    pub async fn new(
        flags: &Flags,
        client: impl AsyncFnOnce() -> anyhow::Result<Client>,
    ) -> anyhow::Result<Self> {
        Ok(match given(&flags.cloud_config) {
            Some(path) => Self::File(path.to_owned()),
            None => Self::Secret {
                client: client().await?,
                namespace: flags.cloud_config_secret_namespace.clone(),
                name: flags.cloud_config_secret_name.clone().unwrap_or_default(),
                key: flags.cloud_config_key.clone(),
            },
        })
    }

    pub async fn read(&self) -> anyhow::Result<Vec<u8>> {
        let read = async {
            match self {
                Self::File(path) => read_file(path),
                Self::Secret { client, namespace, name, key } => {
                    let secret = call(Api::namespaced(client.clone(), namespace).get(name)).await?;
                    value_of(secret, key).map_err(anyhow::Error::msg)
                }
            }
        };
        read.await.context(self.to_string())
    }

    /// Adds what only the controllers ask of a config.
    pub fn parse(&self, bytes: &[u8], flags: &Flags) -> anyhow::Result<Loaded> {
        let parse = || {
            let mut config = Loaded::from_bytes(bytes, &process_environment)?;
            ensure!(
                !config.cloud.subscription_id.is_empty(),
                "subscriptionId: expected the subscription of the VMs"
            );
            ensure!(!config.cloud.resource_group.is_empty(), "resourceGroup: expected the group of the VMs");
            config.warnings.extend(gaps(&config, flags).map(String::from));
            Ok(config)
        };
        parse().context(self.to_string())
    }

    /// `disableCloudProvider` counts only in a file, which then needs no other key.
    pub fn is_switched_off(&self, bytes: &[u8]) -> bool {
        matches!(self, Self::File(_))
            && Loaded::from_bytes(bytes, &process_environment).is_ok_and(|config| config.disabled)
    }

    /// What the source holds, now and whenever that may have changed.
    pub fn readings(&self, watch_client: Client) -> LocalBoxStream<'static, Reading> {
        match self.clone() {
            Self::File(path) => settled_contents(path).boxed_local(),
            Self::Secret { namespace, name, key, .. } => {
                secret_values(Api::namespaced(watch_client, &namespace), &name, key).boxed_local()
            }
        }
    }
}

/// Half of a YAML file can be valid, so content counts only when two reads in a row agree.
fn settled_contents(path: String) -> impl Stream<Item = Reading> {
    let reads = stream::repeat(path).then(async |path| {
        tokio::time::sleep(FILE_POLL_PERIOD).await;
        read_file(path).map_err(|error| describe(error.as_ref()))
    });
    let mut earlier = None;
    reads.filter(move |reading| ready(earlier.replace(reading.clone()).as_ref() == Some(reading)))
}

fn secret_values(secrets: Api<Secret>, name: &str, key: String) -> impl Stream<Item = Reading> + use<> {
    let only_ours = watcher::Config::default().fields(&format!("metadata.name={name}"));
    watcher(secrets, only_ours).default_backoff().filter_map(move |event| {
        ready(match event {
            Ok(watcher::Event::Apply(secret) | watcher::Event::InitApply(secret)) => {
                Some(value_of(secret, &key))
            }
            Ok(watcher::Event::Delete(_)) => Some(Err("the Secret was deleted".to_owned())),
            Ok(_) => None,
            Err(error) => {
                tracing::warn!(%error, "cannot watch the config's Secret; retrying");
                None
            }
        })
    })
}

fn value_of(secret: Secret, key: &str) -> Reading {
    let value = secret.data.and_then(|mut data| data.remove(key));
    value.map(|value| value.0).ok_or_else(|| "the Secret has no such key (--cloud-config-key)".to_owned())
}

/// Installers leave keys out on purpose, so these do not stop the other controllers.
fn gaps(config: &Loaded, flags: &Flags) -> impl Iterator<Item = &'static str> + use<> {
    let (cloud, services, routes) =
        (&config.cloud, flags.runs(Controller::LoadBalancers), flags.runs(Controller::Routes));
    let entries = &cloud.load_balancer.entries;
    let lacks_main_entry = !entries.is_empty()
        && !entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(&flags.cluster_name));
    [
        (
            config.access.credential.is_none(),
            "no credential is set here or in the environment, and the controllers need one",
        ),
        (
            (services || routes) && cloud.location.is_empty(),
            "location: not set, so nothing can be created in Azure",
        ),
        (
            services && cloud.security_group_name.is_empty(),
            "securityGroupName: not set, and Services need it",
        ),
        (
            routes && cloud.route_table_name.is_empty(),
            "routeTableName: not set, and --configure-cloud-routes needs it",
        ),
        (
            services && lacks_main_entry,
            "multipleStandardLoadBalancerConfigurations: Services need an item named as --cluster-name",
        ),
    ]
    .into_iter()
    .filter_map(|(applies, warning)| applies.then_some(warning))
}
