//! Filters repeated reads of the cloud config down to its changes, and schedules the retry of a config that
//! could not sign in.

use std::time::Duration;

use futures::{StreamExt, stream::LocalBoxStream};
use tokio::time::{Instant, timeout_at};

use super::source::ConfigContent;

/// A new credential can take minutes to reach all of Entra.
const RETRY_PERIOD: Duration = Duration::from_secs(30);

pub struct ConfigChanges {
    contents: LocalBoxStream<'static, ConfigContent>,
    latest: Option<ConfigContent>,
    retry_at: Option<Instant>,
}

impl ConfigChanges {
    pub fn new(contents: LocalBoxStream<'static, ConfigContent>) -> Self {
        Self { contents, latest: None, retry_at: None }
    }

    /// The next content that differs from the last, or the last again once its retry is due.
    pub async fn next(&mut self) -> ConfigContent {
        match self.retry_at.take().zip(self.latest.clone()) {
            Some((time, latest)) => timeout_at(time, self.next_different()).await.unwrap_or(latest),
            None => self.next_different().await,
        }
    }

    pub fn retry_later(&mut self) {
        self.retry_at = Some(Instant::now() + RETRY_PERIOD);
    }

    async fn next_different(&mut self) -> ConfigContent {
        while let Some(content) = self.contents.next().await {
            if self.latest.as_ref() != Some(&content) {
                return self.latest.insert(content).clone();
            }
        }
        std::future::pending().await
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, stream};

    use super::*;

    fn changes(contents: &'static [&str]) -> ConfigChanges {
        ConfigChanges::new(
            stream::iter(contents)
                .map(|text| Ok(text.as_bytes().into()))
                .chain(stream::pending())
                .boxed_local(),
        )
    }

    #[tokio::test]
    async fn a_repeated_reading_is_no_change() {
        let mut changes = changes(&["a", "a", "b", "b"]);
        assert_eq!([changes.next().await, changes.next().await], [Ok(b"a".into()), Ok(b"b".into())]);
        assert_eq!(changes.next().now_or_never(), None);
    }

    #[tokio::test]
    async fn a_retry_brings_the_last_reading_back_unless_a_newer_one_came() {
        let mut changes = changes(&["a", "b"]);
        assert_eq!(changes.next().await, Ok(b"a".into()));
        changes.retry_later();
        assert_eq!(changes.next().await, Ok(b"b".into()));
        changes.retry_at = Some(Instant::now());
        assert_eq!(changes.next().await, Ok(b"b".into()));
    }
}
