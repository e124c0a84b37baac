//! Acquires, renews and releases the leader Lease.

use std::time::Duration;

use anyhow::anyhow;
use azure_cloud::process::describe;
use k8s_openapi::{api::coordination::v1::Lease, jiff::Timestamp};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::time::{Instant, sleep, timeout};

use super::{
    lease_spec::{self, ObservedLease},
    write_permit::{ClockReading, WritePermit},
};
use crate::{cluster::refusal_status, flags::ElectionFlags, metrics};

/// Well within the time that a kubelet allows after SIGTERM.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Elector {
    leases: Api<Lease>,
    flags: ElectionFlags,
    identity: String,
    permit: WritePermit,
    observed: Option<ObservedLease>,
    /// Set before the first write, whose reply may be lost although it took effect.
    may_hold: bool,
}

enum Attempt {
    Leading,
    HeldBy(String),
    Failed,
}

impl Elector {
    pub fn new(client: Client, flags: &ElectionFlags, permit: WritePermit) -> Self {
        metrics::leading(&flags.lease_name, false);
        Self {
            leases: Api::namespaced(client, &flags.lease_namespace),
            flags: flags.clone(),
            identity: format!("{}_{}", gethostname::gethostname().to_string_lossy(), uuid::Uuid::new_v4()),
            permit,
            observed: None,
            may_hold: false,
        }
    }

    pub async fn acquire(&mut self) {
        let mut announced = None;
        loop {
            match self.attempt(self.flags.renew_deadline).await {
                Attempt::Leading => break,
                Attempt::HeldBy(leader) if announced.as_ref() != Some(&leader) => {
                    tracing::info!(leader, "standing by");
                    announced = Some(leader);
                }
                _ => {}
            }
            // Waking exactly when the leader's Lease expires saves up to one retry period.
            let left = self.observed.as_ref().map(|observed| observed.time_left(Instant::now()));
            sleep(left.filter(|left| !left.is_zero()).unwrap_or(Duration::MAX).min(self.flags.retry_period))
                .await;
        }
        tracing::info!(identity = self.identity, "became the leader");
        metrics::leading(&self.flags.lease_name, true);
    }

    /// Renews the Lease until it is lost, and says how that happened.
    pub async fn renew_until_lost(&mut self) -> anyhow::Error {
        let reason = loop {
            sleep(self.flags.retry_period.min(self.permit.time_left())).await;
            let left = self.permit.time_left();
            if left.is_zero() {
                break "it was not renewed within --leader-elect-renew-deadline".to_owned();
            }
            // One call that hangs must leave time for another.
            if let Attempt::HeldBy(leader) = self.attempt(left.min(self.flags.renew_deadline / 2)).await {
                break format!("{leader} holds it");
            }
        };
        self.permit.revoke();
        anyhow!("lost the Lease {}/{}: {reason}", self.flags.lease_namespace, self.flags.lease_name)
    }

    /// Lets a standby take over at once. No write may start after this.
    pub async fn release(&mut self) {
        self.permit.revoke();
        if !self.may_hold {
            return;
        }
        let release = async {
            loop {
                let mut lease = self.leases.get(&self.flags.lease_name).await?;
                let Some(spec) = lease.spec.as_mut().filter(|spec| lease_spec::holder(spec) == self.identity)
                else {
                    return anyhow::Ok(());
                };
                *spec = lease_spec::released(spec, Timestamp::now());
                match self.leases.replace(&self.flags.lease_name, &PostParams::default(), &lease).await {
                    // A renewal that was in flight has landed, so read the Lease again.
                    Err(error) if refusal_status(&error) == Some(409) => {}
                    outcome => return Ok(outcome.map(|_| tracing::info!("released the Lease"))?),
                }
            }
        };
        if let Err(error) = timeout(RELEASE_TIMEOUT, release).await.unwrap_or_else(|late| Err(late.into())) {
            tracing::warn!(error = describe(error.as_ref()), "cannot release the Lease; it will expire");
        }
    }

    async fn attempt(&mut self, limit: Duration) -> Attempt {
        match timeout(limit, self.take_or_renew()).await {
            Ok(Ok(attempt)) => return attempt,
            Ok(Err(error)) if refusal_status(&error) == Some(409) => {
                tracing::debug!("someone else wrote the Lease first")
            }
            Ok(Err(error)) => tracing::warn!(error = describe(&error), "cannot read or write the Lease"),
            Err(_) => tracing::warn!("the API server did not answer about the Lease in time"),
        }
        Attempt::Failed
    }

    async fn take_or_renew(&mut self) -> kube::Result<Attempt> {
        let (name, post) = (&self.flags.lease_name, PostParams::default());
        let existing = self.leases.get_opt(name).await?;
        if let Some(lease) = &existing {
            let spec = lease.spec.clone().unwrap_or_default();
            self.observed = Some(ObservedLease::update(self.observed.take(), spec, Instant::now()));
        }
        // Even a deleted Lease must expire first: its holder keeps writing until it notices.
        if let Some(leader) =
            self.observed.as_ref().and_then(|observed| observed.other_holder(&self.identity, Instant::now()))
        {
            return Ok(Attempt::HeldBy(leader.to_owned()));
        }
        let exists = existing.is_some();
        let metadata = ObjectMeta { name: Some(name.clone()), ..Default::default() };
        let mut lease = existing.unwrap_or(Lease { metadata, spec: None });
        lease.spec = Some(lease_spec::claimed(
            lease.spec,
            &self.identity,
            self.flags.lease_duration,
            Timestamp::now(),
        ));
        // Standbys count the Lease duration from when they see the write, which is no earlier than this.
        let sent = ClockReading::now();
        self.may_hold = true;
        match exists {
            true => self.leases.replace(name, &post, &lease).await?,
            false => self.leases.create(&post, &lease).await?,
        };
        self.permit.extend(sent, self.flags.renew_deadline);
        Ok(Attempt::Leading)
    }
}
