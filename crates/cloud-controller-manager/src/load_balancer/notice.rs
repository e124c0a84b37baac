//! The text of an Event on a Service.

use crate::cluster::Severity;

/// Something worth an Event that does not stop the Service from being served.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    pub severity: Severity,
    pub reason: &'static str,
    pub message: String,
}

impl Notice {
    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, reason, message: message.into() }
    }

    pub fn normal(reason: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Normal, reason, message: message.into() }
    }
}

/// A user's text, shortened and escaped to sit inside a message.
pub fn quoted(text: &str) -> String {
    let shown = super::names::cut(text, 200);
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}
