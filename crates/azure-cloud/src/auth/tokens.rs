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

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// Gives the tokens `0`, `1` and so on, and fails after `good` of them.
    fn tokens(good: usize) -> Tokens {
        let count = AtomicUsize::new(0);
        Tokens::new(move || {
            let number = count.fetch_add(1, Ordering::Relaxed);
            let token =
                AccessToken::new(number.to_string(), OffsetDateTime::now_utc() + Duration::from_secs(3600));
            Box::pin(async move { (number < good).then_some(token).ok_or(SignInError::unavailable("down")) })
        })
    }

    async fn age(tokens: &Tokens, minutes: u64) {
        let passed = Duration::from_secs(minutes * 60);
        tokens.last_fetch.lock().await.take();
        tokens.held().iter_mut().for_each(|held| {
            (held.renew_at, held.expires_at) = (held.renew_at - passed, held.expires_at - passed);
        });
    }

    #[tokio::test]
    async fn a_token_is_renewed_at_half_its_life_and_kept_through_an_outage_until_it_expires() {
        let tokens = tokens(2);
        for (minutes, expected) in
            [(0, Some("0")), (20, Some("0")), (20, Some("1")), (40, Some("1")), (30, None)]
        {
            age(&tokens, minutes).await;
            assert_eq!(tokens.get().await.ok().as_ref().map(Secret::secret), expected);
        }
    }

    #[tokio::test]
    async fn a_rejected_token_is_replaced_once() {
        let tokens = tokens(9);
        let rejected = tokens.get().await.unwrap();
        for _ in 0..2 {
            age(&tokens, 1).await;
            tokens.forget(&rejected);
            assert_eq!(tokens.get().await.unwrap().secret(), "1");
        }
    }
}
