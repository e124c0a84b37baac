//! One token, renewed early enough that an outage of the login service goes unnoticed.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use azure_core::{
    credentials::{AccessToken, Secret},
    time::OffsetDateTime,
};
use futures::future::BoxFuture;
use tokio::time::{Instant, timeout};

use super::SignInError;

const FETCH_TIMEOUT: Duration = Duration::from_secs(20);
/// However many calls wait, the login service is asked no more often than this.
const RETRY_GAP: Duration = Duration::from_secs(2);
const MIN_RENEWAL_GAP: Duration = Duration::from_secs(30);

type Fetch = Box<dyn Fn() -> BoxFuture<'static, Result<AccessToken, SignInError>> + Send + Sync>;

#[derive(Clone)]
struct Held {
    token: Secret,
    renew_at: OffsetDateTime,
    expires_at: OffsetDateTime,
}

pub(crate) struct Tokens {
    fetch: Fetch,
    held: Mutex<Option<Held>>,
    /// Locked while fetching.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Result<Secret, SignInError>)>>,
}

impl Tokens {
    pub fn new(
        fetch: impl Fn() -> BoxFuture<'static, Result<AccessToken, SignInError>> + Send + Sync + 'static,
    ) -> Self {
        Self { fetch: Box::new(fetch), held: Mutex::default(), last_fetch: Default::default() }
    }

    pub async fn get(&self) -> Result<Secret, SignInError> {
        let now = OffsetDateTime::now_utc();
        let valid = self.held().clone().filter(|held| now < held.expires_at);
        let Some(held) = valid else { return self.renew().await };
        if now < held.renew_at {
            return Ok(held.token);
        }
        // One caller renews; the others carry on with the old token.
        self.held().iter_mut().for_each(|held| held.renew_at = now + MIN_RENEWAL_GAP);
        self.renew().await.or_else(|error| {
            tracing::warn!(%error, "cannot renew the Azure token; the old one is still valid");
            Ok(held.token)
        })
    }

    /// Called when ARM rejects a token before its time.
    pub fn forget(&self, token: &Secret) {
        self.held().take_if(|held| held.token == *token);
    }

    async fn renew(&self) -> Result<Secret, SignInError> {
        let mut last_fetch = self.last_fetch.lock().await;
        if let Some((_, outcome)) = last_fetch.as_ref().filter(|(at, _)| at.elapsed() < RETRY_GAP) {
            return outcome.clone();
        }
        let fetched = timeout(FETCH_TIMEOUT, (self.fetch)()).await;
        let fetched =
            fetched.unwrap_or_else(|_| Err(SignInError::unavailable("no token came in 20 seconds")));
        let outcome = fetched.map(|AccessToken { token, expires_on }| {
            let now = OffsetDateTime::now_utc();
            let renew_at = now + (expires_on - now) / 2;
            *self.held() = Some(Held { token: token.clone(), renew_at, expires_at: expires_on });
            token
        });
        last_fetch.insert((Instant::now(), outcome)).1.clone()
    }

    fn held(&self) -> MutexGuard<'_, Option<Held>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
