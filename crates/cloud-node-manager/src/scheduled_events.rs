//! `--watch-scheduled-events`: polls IMDS, and keeps the Node's taint and condition in sync with what Azure
//! is about to do to this VM.

use std::{convert::Infallible, time::Duration};

use azure_cloud::{backoff::Backoff, process::describe};
use tokio::time::sleep;

use crate::node_syncer::NodeSyncer;

/// A Spot VM gets 30 seconds' notice.
const PERIOD: Duration = Duration::from_secs(1);
const BACKOFF: Backoff = Backoff::new(PERIOD, Duration::from_secs(5));

pub struct ScheduledEventsPoller<'a> {
    syncer: &'a NodeSyncer,
    node_name: &'a str,
    vm_name: Option<String>,
    has_answered: bool,
}

impl<'a> ScheduledEventsPoller<'a> {
    pub fn new(syncer: &'a NodeSyncer, node_name: &'a str) -> Self {
        Self { syncer, node_name, vm_name: None, has_answered: false }
    }

    pub async fn run(mut self) -> Infallible {
        let (mut backoff, mut last_failure) = (BACKOFF, String::new());
        loop {
            match self.poll().await {
                Ok(()) => {
                    (backoff, last_failure) = (BACKOFF, String::new());
                    sleep(PERIOD).await;
                }
                Err(error) => {
                    let error = describe(error.as_ref());
                    if error != last_failure {
                        tracing::warn!(error, "cannot follow Scheduled Events; retrying");
                        last_failure = error;
                    }
                    sleep(backoff.fail()).await;
                }
            }
        }
    }

    /// A failed or malformed answer leaves the Node as it is.
    async fn poll(&mut self) -> anyhow::Result<()> {
        let NodeSyncer { metadata, writer, latest, .. } = self.syncer;
        let vm_name = match &self.vm_name {
            Some(name) => name,
            None => self.vm_name.insert(metadata.local_vm_name(self.node_name).await?),
        };
        let event = metadata.imds.disruption(vm_name, !self.has_answered).await?;
        self.has_answered = true;
        let Some(node) = latest.borrow().clone() else { return Ok(()) };
        Ok(writer.set_disruption(&node, event.as_ref()).await?)
    }
}
