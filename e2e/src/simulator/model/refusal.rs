//! ARM's error replies.

use std::fmt;

use serde_json::{Value, json};

use crate::simulator::{Id, Request, Response};

pub(in crate::simulator) type ArmResult<T = ()> = Result<T, Refusal>;

#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: u16,
    pub code: String,
    pub message: String,
    details: Vec<Value>,
    retry_after: Option<u64>,
}

/// Returns a 400 with this code unless the condition holds.
macro_rules! require {
    ($condition:expr, $code:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::simulator::Refusal::invalid($code, format!($($message)+)));
        }
    };
}
pub(in crate::simulator) use require;

impl Refusal {
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.into(), message: message.into(), details: Vec::new(), retry_after: None }
    }

    pub fn invalid(code: &str, message: impl Into<String>) -> Self {
        Self::new(400, code, message)
    }

    pub fn throttled(seconds: u64) -> Self {
        let message = format!(
            "Number of requests for the subscription exceeded the limit. Please try again after '{seconds}' \
             seconds."
        );
        Self::new(429, "SubscriptionRequestsThrottled", message).with_retry_after(seconds)
    }

    pub fn unavailable() -> Self {
        Self::new(503, "ServiceUnavailable", "The service is temporarily unavailable.")
    }

    pub(in crate::simulator) fn timed_out() -> Self {
        Self::new(
            504,
            "GatewayTimeout",
            "The gateway did not receive a response within the specified time period.",
        )
    }

    pub fn internal() -> Self {
        Self::new(500, "InternalServerError", "An error occurred.")
    }

    pub(in crate::simulator) fn extension_failed() -> Self {
        Self::new(
            500,
            "VMExtensionProvisioningError",
            "The VM reported a failure in the extension 'monitor'.",
        )
    }

    pub(in crate::simulator) fn dangling(target: impl fmt::Display, referrer: &Id) -> Self {
        Self::invalid(
            "InvalidResourceReference",
            format!(
                "Resource {target} referenced by resource {referrer} was not found. Please make sure that \
                 the referenced resource exists, and that both resources are in the same region."
            ),
        )
    }

    /// For a call that Azure might answer, but the simulator does not model.
    pub(in crate::simulator) fn not_simulated(request: &Request) -> Self {
        Self::invalid(
            "NotSimulated",
            format!("The simulator does not model {} {}.", request.method, request.path),
        )
    }

    pub fn with_detail(mut self, code: &str, message: impl Into<String>) -> Self {
        self.details.push(json!({"code": code, "message": message.into()}));
        self
    }

    pub fn with_retry_after(mut self, seconds: u64) -> Self {
        self.retry_after = Some(seconds);
        self
    }

    pub(in crate::simulator) fn to_json(&self) -> Value {
        let mut error = json!({"code": self.code, "message": self.message});
        if !self.details.is_empty() {
            error["details"] = json!(self.details);
        }
        error
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        let response = Response::new(refusal.status, json!({"error": refusal.to_json()}))
            .with_retry_after(refusal.retry_after);
        // A bare `NotFound` comes from the provider; every other 404 is ARM's own.
        if refusal.status == 404 && refusal.code != "NotFound" {
            return response.with_header("x-ms-failure-cause", "gateway");
        }
        response
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.status, self.code, self.message)
    }
}

impl std::error::Error for Refusal {}
