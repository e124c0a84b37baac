//! Keeps the controllers running with the last good config.

use std::{future::pending, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use azure_cloud::{
    arm::ArmClient,
    backoff::Backoff,
    cloud::Hooks,
    config::Loaded,
    process::{KubeOptions, describe, kube_client},
};
use futures::{StreamExt, stream};
use tokio::time::sleep;

use super::{
    ConfigSource, Process, config_source::Reading, generation::Generation, service_accounts::client_as,
};
use crate::{cluster::refusal_status, metrics};

/// A new credential can take minutes to reach all of Entra.
const RETRY_PERIOD: Duration = Duration::from_secs(30);

pub(super) struct Reloader {
    process: Arc<Process>,
    source: ConfigSource,
    in_force: Loaded,
}

impl Reloader {
    pub async fn new(process: Arc<Process>) -> anyhow::Result<Self> {
        // A standby needs its token too, so this client has no gate.
        let options = KubeOptions { may_write: None, ..process.kube_options() };
        let client = async || client_as(&process, "cloud-provider-azure", options);
        let source = ConfigSource::new(&process.flags, client).await?;
        let in_force = source.parse(&read_patiently(&source).await?, &process.flags)?;
        Ok(Self { process, source, in_force })
    }

    pub async fn run(mut self) -> anyhow::Result<()> {
        let process = self.process.clone();
        // A standby may have waited for months.
        let fresh = self.source.read().await.and_then(|bytes| self.source.parse(&bytes, &process.flags));
        match fresh {
            Ok(config) => self.in_force = config,
            Err(error) => report(&error),
        }
        self.in_force.log_warnings();
        let arm = self.connect(&self.in_force).await?;
        let mut running = Some(Generation::start(&process, &self.in_force, arm)?);
        if self.in_force.disabled {
            tracing::warn!("disableCloudProvider counts only when a file is reloaded; the controllers run");
        }
        let (next_sender, mut next) = tokio::sync::mpsc::channel(1);
        let mut follow = std::pin::pin!(self.follow(next_sender));
        loop {
            let ended = async {
                match &mut running {
                    Some(generation) => generation.ended().await,
                    None => pending().await,
                }
            };
            let replacement = tokio::select! {
                error = ended => return Err(error),
                outcome = &mut follow => return outcome,
                Some(replacement) = next.recv() => replacement,
            };
            if let Some(generation) = running.take() {
                generation.stop().await?;
            }
            running =
                replacement.map(|(config, arm)| Generation::start(&process, &config, arm)).transpose()?;
        }
    }

    /// Sends each new config that proves good, or `None` for one that turns the controllers off.
    async fn follow(
        &self,
        next: tokio::sync::mpsc::Sender<Option<(Loaded, ArmClient)>>,
    ) -> anyhow::Result<()> {
        let process = &self.process;
        let mut readings = match process.flags.enable_dynamic_reloading {
            true => self.source.readings(kube_client(process.kube.clone(), process.kube_options())?),
            false => stream::pending().boxed_local(),
        };
        let (mut in_force, mut latest) = (self.in_force.clone(), None::<Reading>);
        let mut retry_at = None;
        loop {
            let retry = async {
                match retry_at {
                    Some(time) => tokio::time::sleep_until(time).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                reading = readings.next() => {
                    let reading = Some(reading.context("the watch of the cloud config ended")?);
                    if reading == latest {
                        continue;
                    }
                    latest = reading;
                }
                () = retry => {}
            }
            retry_at = None;
            let config = match &latest {
                Some(Ok(bytes)) => self.source.parse(bytes, &process.flags),
                Some(Err(reason)) => Err(anyhow!("{}: {reason}", self.source)),
                None => continue,
            };
            let config = match config {
                Ok(config) if config == in_force => {
                    metrics::config_read(true);
                    continue;
                }
                Ok(config) => config,
                Err(error) => {
                    report(&error);
                    continue;
                }
            };
            let replacement = if config.disabled && matches!(self.source, ConfigSource::File(_)) {
                tracing::warn!("disableCloudProvider is set; stopping the controllers");
                None
            } else {
                match self.connect(&config).await {
                    Ok(arm) => Some((config.clone(), arm)),
                    Err(error) => {
                        report(&error);
                        retry_at = Some(tokio::time::Instant::now() + RETRY_PERIOD);
                        continue;
                    }
                }
            };
            tracing::info!("reloaded the {}", self.source);
            config.log_warnings();
            metrics::config_read(true);
            in_force = config;
            next.send(replacement).await.ok().context("the controllers are gone")?;
        }
    }

    async fn connect(&self, config: &Loaded) -> anyhow::Result<ArmClient> {
        let may_write = Some(self.process.may_write.clone());
        let hooks = Hooks { observer: Some(metrics::azure_observer(&config.cloud)), may_write };
        super::connect(config, hooks).await.context(self.source.to_string())
    }
}

fn report(error: &anyhow::Error) {
    metrics::config_read(false);
    tracing::error!(
        error = describe(error.as_ref()),
        "the new config is not used; the last good one stays in force"
    );
}

/// Waits out an API server that is down, but not one that says no.
async fn read_patiently(source: &ConfigSource) -> anyhow::Result<Vec<u8>> {
    let is_outage =
        |error: &kube::Error| refusal_status(error).is_none_or(|status| status >= 500 || status == 429);
    let mut backoff = Backoff::new(Duration::from_secs(1), RETRY_PERIOD);
    loop {
        match source.read().await {
            Err(error) if error.downcast_ref().is_some_and(is_outage) => {
                tracing::warn!(error = describe(error.as_ref()), "cannot read the cloud config; retrying");
                sleep(backoff.fail()).await;
            }
            outcome => return outcome,
        }
    }
}
