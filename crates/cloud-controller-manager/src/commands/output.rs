//! How commands print: for a person, or as JSON.

use std::io::{self, IsTerminal, Write};

use azure_cloud::process::{printable, printable_json};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    Text,
    Json,
}

impl OutputFormat {
    pub fn print<T: Serialize>(self, value: &T, lines: impl FnOnce(&T) -> Vec<String>) -> anyhow::Result<()> {
        let text = match self {
            Self::Text => lines(value).join("\n"),
            Self::Json => printable_json(&serde_json::to_string_pretty(value)?),
        };
        match writeln!(io::stdout().lock(), "{text}") {
            // The reader has seen enough, as `head` does.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}

/// Each value is the ANSI code of the style.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Style {
    /// Escapes control characters, and adds colour only on a terminal.
    pub fn paint(self, text: &str) -> String {
        let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        match printable(text) {
            text if self == Self::Plain || is_declined || !io::stdout().is_terminal() => text,
            text => format!("\x1b[{}m{text}\x1b[0m", self as u8),
        }
    }
}
