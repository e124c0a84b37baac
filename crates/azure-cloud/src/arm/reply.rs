//! What ARM answered.

use std::time::Duration;

use azure_core::http::headers::{HeaderName, Headers};
use serde_json::Value;

use super::ArmError;

const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub(super) struct Reply {
    pub status: u16,
    pub body: Value,
    pub headers: Headers,
}

impl Reply {
    pub fn header(&self, name: &'static str) -> Option<&str> {
        self.headers.get_optional_str(&HeaderName::from_static(name))
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = self.header("retry-after")?.trim().parse().ok()?;
        Some(Duration::from_secs(seconds).min(MAX_RETRY_AFTER))
    }

    pub fn error(&self, status: Option<u16>) -> ArmError {
        ArmError {
            request_id: self.header("x-ms-request-id").map(str::to_owned),
            retry_after: self.retry_after(),
            ..ArmError::from_body(status, &self.body)
        }
    }
}
