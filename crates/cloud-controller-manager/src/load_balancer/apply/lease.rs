//! The Lease that AKS and the provider both take before they change load balancers or VMs.

use std::time::{Duration, Instant};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::{SignedDuration, Timestamp},
};
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, PostParams},
};

use crate::{
    cluster::{call, refusal_status},
    load_balancer::engine::LockState,
};

const NAMESPACE: &str = "kube-system";
const NAME: &str = "aks-managed-resource-locker";
const HOLDER: &str = "cloud-controller-manager";
const PREVIOUS_HOLDER: &str = "aks-managed-resource-locker-previous-holder";
const DURATION_SECONDS: i32 = 900;
const RENEW_PERIOD: Duration = Duration::from_secs(300);
/// The roles allow no watch of Leases.
const POLL_PERIOD: Duration = Duration::from_secs(2);

pub enum LockEvent {
    Acquired { after_someone_else: bool },
    Refused { why: String, is_taken: bool },
    Released,
    ReleaseFailed,
}

pub struct ResourceLock {
    api: Api<Lease>,
    lock_state: LockState,
    /// True at first, since a process that was killed may have left it held.
    may_be_held: bool,
    /// Someone else was seen to hold it since this process last did.
    was_taken: bool,
    is_calling: bool,
    /// When to renew it, or to try again.
    next_call_at: Option<Instant>,
}

impl ResourceLock {
    pub fn new(client: Client) -> Self {
        Self {
            api: Api::namespaced(client, NAMESPACE),
            lock_state: LockState::Pending,
            may_be_held: true,
            was_taken: false,
            is_calling: false,
            next_call_at: None,
        }
    }

    pub fn lock_state(&self) -> &LockState {
        &self.lock_state
    }

    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        self.next_call_at.filter(|at| *at > now)
    }

    /// The call to make so that the lock is held exactly while it is needed.
    pub fn next_call(
        &mut self,
        is_needed: bool,
        now: Instant,
    ) -> Option<impl Future<Output = LockEvent> + use<>> {
        let is_due = self.next_call_at.is_none_or(|at| at <= now);
        let has_work = if is_needed {
            is_due
        } else {
            self.may_be_held && (is_due || self.lock_state == LockState::Held)
        };
        if self.is_calling || !has_work {
            return None;
        }
        (self.is_calling, self.may_be_held) = (true, true);
        if !is_needed {
            self.lock_state = LockState::Pending;
        }
        let api = self.api.clone();
        Some(async move { if is_needed { acquire(&api).await } else { release(&api).await } })
    }

    /// Returns whether someone else has had the lock since this process last did.
    pub fn finished(&mut self, event: LockEvent, now: Instant) -> bool {
        self.is_calling = false;
        match event {
            LockEvent::Acquired { after_someone_else } => {
                (self.lock_state, self.next_call_at) = (LockState::Held, Some(now + RENEW_PERIOD));
                return std::mem::take(&mut self.was_taken) || after_someone_else;
            }
            LockEvent::Refused { why, is_taken } => {
                (self.lock_state, self.next_call_at) = (LockState::Refused(why), Some(now + POLL_PERIOD));
                self.was_taken |= is_taken;
            }
            LockEvent::Released => (self.may_be_held, self.next_call_at) = (false, None),
            LockEvent::ReleaseFailed => self.next_call_at = Some(now + POLL_PERIOD),
        }
        false
    }
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}

fn has_expired(spec: &LeaseSpec) -> bool {
    let duration = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or(DURATION_SECONDS).into());
    spec.renew_time.as_ref().is_none_or(|renewed| Timestamp::now().duration_since(renewed.0) > duration)
}

async fn acquire(api: &Api<Lease>) -> LockEvent {
    let attempt = async {
        let current = call(api.get_opt(NAME)).await?;
        let exists = current.is_some();
        let mut lease = current.unwrap_or(Lease {
            metadata: ObjectMeta { name: Some(NAME.into()), ..Default::default() },
            spec: None,
        });
        let other = Some(holder(&lease).to_owned()).filter(|holder| !["", HOLDER].contains(&holder.as_str()));
        let is_renewal = holder(&lease) == HOLDER;
        let spec = lease.spec.get_or_insert_default();
        if let Some(other) = other.as_ref().filter(|_| !has_expired(spec)) {
            return Ok(LockEvent::Refused {
                why: format!(
                    "{other:?} holds the Lease {NAMESPACE}/{NAME}, without which Azure is not changed"
                ),
                is_taken: true,
            });
        }
        let now = Some(MicroTime(Timestamp::now()));
        (spec.holder_identity, spec.acquire_time, spec.renew_time) = (Some(HOLDER.into()), now.clone(), now);
        spec.lease_duration_seconds = Some(DURATION_SECONDS);
        let params = PostParams::default();
        if exists {
            call(api.replace(NAME, &params, &lease)).await?
        } else {
            call(api.create(&params, &lease)).await?
        };
        let annotations = lease.annotations();
        let names_another = !annotations.is_empty()
            && annotations.get(PREVIOUS_HOLDER).is_none_or(|previous| previous != HOLDER);
        Ok::<_, kube::Error>(LockEvent::Acquired {
            after_someone_else: other.is_some() || (names_another && !is_renewal),
        })
    };
    attempt.await.unwrap_or_else(|error| LockEvent::Refused {
        why: format!("cannot take the Lease {NAMESPACE}/{NAME}: {error}"),
        is_taken: false,
    })
}

async fn release(api: &Api<Lease>) -> LockEvent {
    let attempt = async {
        if let Some(mut lease) = call(api.get_opt(NAME)).await?.filter(|lease| holder(lease) == HOLDER) {
            lease.spec.get_or_insert_default().holder_identity = Some(String::new());
            lease.annotations_mut().insert(PREVIOUS_HOLDER.into(), HOLDER.into());
            call(api.replace(NAME, &PostParams::default(), &lease)).await?;
        }
        Ok(())
    };
    match attempt.await {
        // Without a role for it, it cannot have been taken either.
        Err(error) if refusal_status(&error) != Some(403) => {
            tracing::warn!(%error, "cannot release the resource lock; trying again");
            LockEvent::ReleaseFailed
        }
        _ => LockEvent::Released,
    }
}
